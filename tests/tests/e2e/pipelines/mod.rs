//! What backstay tells a pipeline, and the GitHub Action.

mod action;
mod reports;
mod traces;

use backstay_tests::http::Response;
use backstay_tests::{Lab, Run, Spawned};
use serde_json::Value;

const SECRET: &str = "correct-horse-battery";

/// `Second` is made after `First`, and holds the secret.
const TEMPLATE: &str = "
Parameters:
  Text: {Type: String, Default: one}
  Secret: {Type: String, NoEcho: true, Default: unset-secret}
Resources:
  First:
    Type: AWS::SSM::Parameter
    Properties: {Name: first, Type: String, Value: !Ref Text}
  Second:
    Type: AWS::SSM::Parameter
    DependsOn: First
    Properties: {Name: second, Type: String, Value: !Ref Secret}
Outputs:
  Text: {Value: !Ref Text}
";

async fn lab() -> Lab {
    let lab = Lab::new().await;
    lab.write("template.yaml", TEMPLATE);
    lab
}

/// The service refuses `Second`, and echoes its secret.
fn refuse_second(lab: &Lab) {
    let refusal = Response::json_error(400, "ValidationException", &format!("{SECRET} will not do"));
    lab.proxy.on("ssm:PutParameter").containing(SECRET).always().answer(refusal);
}

async fn run_with(lab: &Lab, args: &[&str], variables: &[(&str, &str)]) -> Run {
    Spawned::start(lab.command(args).args(["--stack-name", "lab"]).envs(variables.iter().copied())).wait().await
}

fn read(lab: &Lab, file: &str) -> String {
    std::fs::read_to_string(lab.dir().join(file)).unwrap()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}
