//! Outputs, in each place that shows them.

use backstay_tests::{Lab, Spawned};
use serde_json::{Value, json};

use crate::stacks::{changes, journal_file, parameter, template, value_of, with};

fn giving(resources: Value, outputs: &Value) -> Value {
    let outputs = outputs.as_object().unwrap().iter().map(|(name, value)| (name.clone(), json!({"Value": value})));
    with(template(resources), "Outputs", outputs.collect::<Value>())
}

fn read(lab: &Lab, file: &str) -> String {
    std::fs::read_to_string(lab.dir().join(file)).unwrap()
}

#[tokio::test]
async fn what_comes_from_a_plain_parameter_is_shown_and_what_has_a_secret_in_it_is_not() {
    let lab = Lab::new().await;
    lab.aws("ssm", "PutParameter", json!({"Name": "host", "Type": "String", "Value": "example.org"})).await;
    lab.aws("ssm", "PutParameter", json!({"Name": "pin", "Type": "SecureString", "Value": "hunter2"})).await;
    let outputs = json!({
        "Direct": "{{resolve:ssm:host}}",
        "Echoed": {"Fn::GetAtt": ["Url", "Value"]},
        "Derived": {"Fn::Sub": "${Url.Value}/health"},
        "WithNoEcho": {"Fn::Sub": "${Url.Value}?${Token}"},
        "WithSecure": "{{resolve:ssm:host}}:{{resolve:ssm-secure:pin}}",
    });
    let stack = giving(json!({"Url": parameter("url", "https://{{resolve:ssm:host}}")}), &outputs);
    let mut stack = with(stack, "Parameters", json!({"Token": {"Type": "String", "NoEcho": true}}));
    stack["Outputs"]["Echoed"]["Export"] = json!({"Name": "url"});
    let files = ["-pToken=hunter3", "-O", "out.json", "--events", "events", "--summary", "summary"];
    let run = lab.deploy(&stack, &[&files[..], &["--verify", "echo saw $Derived $WithNoEcho"]].concat()).await;
    let run = run.succeeds().says("saw https://example.org/health ****");
    let expected = json!({
        "Direct": "example.org",
        "Echoed": "https://example.org",
        "Derived": "https://example.org/health",
        "WithNoEcho": "****",
        "WithSecure": "****",
    });
    assert_eq!(run.json()["outputs"], expected);
    assert_eq!(lab.stack(&["outputs"]).await.json()["outputs"], expected);
    assert_eq!(serde_json::from_str::<Value>(&read(&lab, "out.json")).unwrap()["lab"], expected);
    lab.stack(&["report", "--out", "report"]).await.succeeds();
    for text in ["events", "summary", "report"].map(|file| read(&lab, file)) {
        assert!(text.contains("https://example.org/health") && !text.contains("hunter"), "{text}");
    }
    assert!(!std::fs::read_to_string(journal_file(&lab)).unwrap().contains("hunter"));
    let again = lab.stack(&["deploy"]).await.succeeds();
    changes(&again, &[]);
    assert_eq!(again.json()["revision"], 1);

    let import = json!({"Fn::ImportValue": "url"});
    lab.write("reader.json", giving(json!({"Copy": parameter("copy", import.clone())}), &json!({"Url": import})));
    let reader = lab.run(&["deploy", "reader.json", "--stack-name", "reader", "--json"]).await.succeeds();
    assert_eq!(reader.output("Url"), "https://example.org");
    assert_eq!(value_of(&lab, "copy").await, "https://example.org");
}

#[tokio::test]
async fn in_a_check_an_output_beats_a_variable_unless_that_steers_programs() {
    let lab = Lab::new().await;
    let outputs = json!({"URL": "new", "PATH": "/nowhere", "HOME": "/elsewhere"});
    lab.write("template.yaml", giving(json!({"Any": parameter("any", "1")}), &outputs));
    let check = "echo $URL $HOME $BACKSTAY_OUTPUT_PATH | cat > seen";
    let mut deploy = lab.command(&["deploy", "--stack-name", "lab", "--verify", check]);
    Spawned::start(deploy.env("URL", "old").env("HOME", "/home")).wait().await.succeeds().says("$PATH stays as it is");
    assert_eq!(read(&lab, "seen"), "new /home /nowhere\n");
}

#[tokio::test]
async fn each_stack_has_its_heading_even_if_a_value_holds_its_name() {
    let lab = Lab::new().await;
    for name in ["api", "web"] {
        let outputs = json!({"Host": {"Fn::Sub": "${AWS::StackName}.${ !domain}"}});
        lab.write("template.yaml", giving(json!({"Any": parameter(name, "1")}), &outputs));
        lab.run(&["deploy", "--stack-name", name]).await.succeeds();
    }
    let listed = lab.run(&["outputs", "--all"]).await.succeeds();
    assert_eq!(listed.stdout, "api\nHost  api.${ domain}\nweb\nHost  web.${ domain}\n");
}
