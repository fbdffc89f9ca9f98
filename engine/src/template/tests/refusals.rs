//! What is valid passes `validate`, and `compile` refuses it by name.

use serde_json::json;

use super::*;

const SWITCH: &str = "Parameters: {P: {Type: String}}\nConditions: {Wanted: !Equals [!Ref P, y]}\n";

#[track_caller]
fn assert_refused(text: &str, given: &[(&str, &str)], line: usize, name: &str) {
    assert_eq!(errors(text), "");
    let error = compile(text, given).unwrap_err();
    assert!(error.starts_with(&format!("t.yaml:{line}:")), "{error}");
    assert_says(&error, &format!("does not support {name}"));
}

#[test]
fn transforms_and_loops_are_refused_whatever_the_conditions() {
    let looping = "Resources:\n  Fn::ForEach::Queues: [N, [A, B], {'Queue${N}': {Type: AWS::SQS::Queue}}]
Outputs: {O: {Value: !Ref QueueA}}";
    let include = "Fn::Transform: {Name: AWS::Include, Parameters: {Location: 's3://a/b'}}";
    for (text, line, name) in [
        (
            format!("{A_QUEUE}Transform: AWS::Serverless-2016-10-31"),
            2,
            "the transform `AWS::Serverless-2016-10-31` (SAM)",
        ),
        (format!("{A_QUEUE}Transform: [{{Name: Mine}}]"), 2, "the transform `Mine`"),
        (format!("Transform: AWS::LanguageExtensions\n{looping}"), 1, "the transform `AWS::LanguageExtensions`"),
        (looping.to_owned(), 2, "Fn::ForEach"),
        (format!("Resources:\n  {include}"), 2, "Fn::Transform (the macro `AWS::Include`)"),
        (format!("Resources:\n  A:\n    {include}"), 3, "Fn::Transform"),
        (format!("{A_QUEUE}Mappings:\n  M:\n    {include}"), 4, "Fn::Transform"),
    ] {
        assert_refused(&text, &[], line, name);
    }
}

#[test]
fn resources_are_refused_only_if_their_condition_holds() {
    for (body, name) in [
        ("Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: child.yaml}", "nested stacks"),
        ("Type: Custom::Seed, Properties: {ServiceToken: arn, Rows: 3}", "custom resources"),
        ("Type: AWS::CloudFormation::CustomResource, Properties: {ServiceToken: arn, Rows: 3}", "custom resources"),
        ("Type: AWS::CloudFormation::WaitCondition", "wait conditions"),
        ("Type: AWS::CloudFormation::WaitConditionHandle", "wait conditions"),
        ("Type: My::Own::Thing::MODULE", "modules"),
        ("Type: AWS::EC2::Instance, CreationPolicy: {ResourceSignal: {Count: 1}}", "CreationPolicy"),
        ("Type: AWS::EC2::Instance, UpdatePolicy: {EnableVersionUpgrade: true}", "UpdatePolicy"),
    ] {
        let text = format!("{SWITCH}Resources:\n  A: {{Condition: Wanted, {body}}}");
        assert_refused(&text, &[("P", "y")], 4, name);
        assert!(compile(&text, &[("P", "n")]).unwrap().resources.is_empty());
    }
}

#[test]
fn values_are_refused_only_in_the_branch_that_is_taken() {
    for (written, name) in [
        ("!ImportValue shared", "Fn::ImportValue"),
        ("!GetStackOutput {StackName: a, OutputName: b}", "Fn::GetStackOutput"),
        ("!Transform {Name: Upper}", "Fn::Transform (the macro `Upper`)"),
        ("!Length [a]", "Fn::Length"),
        ("!ToJsonString {a: b}", "Fn::ToJsonString"),
        ("'{{resolve:unheard-of:x}}'", "a dynamic reference names one of"),
        ("!Join ['', ['{{res', 'olve:ssm:a']]", "a dynamic reference is not closed"),
    ] {
        let text = holding(&format!("!If [Wanted, {written}, plain]"), SWITCH);
        assert_refused(&text, &[("P", "y")], 2, name);
        compile(&text, &[("P", "n")]).unwrap();
    }
}

#[test]
fn dynamic_references_are_found_however_they_are_put_together() {
    let found = |node: &crate::template::Node| -> Vec<String> {
        node.dynamic_references(&vault()).unwrap().into_iter().map(|(reference, _)| reference).collect()
    };
    for written in ["'{{resolve:ssm:a}}'", "!Join ['', ['{{res', 'olve:ssm:a}}']]", "!Base64 'a {{resolve:ssm:a}}'"] {
        assert_eq!(found(&folded(written, "").unwrap()), ["ssm:a"], "{written}");
    }
    for no_echo in [false, true] {
        let text = holding("!Ref P", &format!("Parameters: {{P: {{Type: String, NoEcho: {no_echo}}}}}"));
        let blueprint = compile(&text, &[("P", "{{resolve:ssm:a}}")]).unwrap();
        assert_eq!(
            blueprint.resources.values().flat_map(|each| found(&each.properties)).collect::<Vec<_>>(),
            ["ssm:a"]
        );
    }
    let waiting = folded("!Sub '{{resolve:ssm:${Queue}}}'", "").unwrap();
    assert!(found(&waiting).is_empty());
    assert_eq!(found(&waiting.resolve(&|_, _| Some(json!("a")), &vault()).unwrap()), ["ssm:a"]);
}

#[test]
fn any_attribute_of_a_custom_resource_and_any_output_of_a_nested_stack_is_valid() {
    let text = "Resources:
  Seed: {Type: Custom::Seed, Properties: {ServiceToken: !GetAtt Child.Outputs.Handler}}
  Child: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: child.yaml}}
Outputs: {O: {Value: !GetAtt Seed.Anything}}";
    assert_eq!(errors(text), "");
}

#[test]
fn metadata_is_ignored() {
    let text = "Resources: {A: {Type: AWS::SQS::Queue, Metadata: {a: !ImportValue b, c: '{{resolve:ssm:d}}'}}}";
    assert_eq!(compile(text, &[]).unwrap().resources.len(), 1);
}
