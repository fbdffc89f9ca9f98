//! Awkward files, oversized input, a hostile machine, and paths that lead where they should not.

mod files;
mod limits;
mod machine;
mod paths;

use backstay_tests::{Lab, Run};

/// A plan that needs no emulator.
async fn plan(lab: &Lab, args: &[&str]) -> Run {
    lab.run(&[&["plan", "--offline", "--json"], args].concat()).await
}

fn nesting(child: &str) -> String {
    format!("Resources:\n  Child: {{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: '{child}'}}}}\n")
}

/// Of a parameter's value.
fn including(file: &str) -> String {
    let call = format!("{{Fn::Transform: {{Name: AWS::Include, Parameters: {{Location: '{file}'}}}}}}");
    format!(
        "Resources:\n  Note: {{Type: AWS::SSM::Parameter, Properties: {{Name: note, Type: String, Value: {call}}}}}\n"
    )
}
