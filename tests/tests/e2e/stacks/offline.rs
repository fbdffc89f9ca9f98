//! `plan --offline`.

use backstay_tests::{Lab, Run, Spawned};
use serde_json::{Value, json};

use super::{changes, parameter, queue, resource, template, with};

/// With no credentials and no region. A call would still go to the lab's proxy.
async fn offline(lab: &Lab, stack: &Value, flags: &[&str]) -> Run {
    lab.write("template.yaml", stack);
    let args = [&["plan", "template.yaml", "--offline", "--stack-name", "lab", "--json"], flags].concat();
    let mut command = lab.command(&args);
    command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY").env_remove("AWS_REGION");
    Spawned::start(&mut command).wait().await
}

fn notes(run: &Run) -> String {
    run.json()["notes"].to_string()
}

#[tokio::test]
async fn an_offline_plan_compares_with_the_local_state() {
    let lab = Lab::new().await;
    let stack = |value, name| {
        let home = parameter("home", json!({"Fn::Sub": "${AWS::AccountId} ${AWS::Region}"}));
        template(json!({"Setting": parameter("setting", value), "Jobs": queue(name), "Home": home}))
    };
    let first = offline(&lab, &stack("1", "jobs"), &[]).await.succeeds();
    changes(&first, &[("Home", "create"), ("Jobs", "create"), ("Setting", "create")]);
    assert!(notes(&first).contains("000000000000 stands in") && !lab.dir().join(".backstay").exists());

    lab.deploy(stack("1", "jobs"), &[]).await.succeeds();
    let same = offline(&lab, &stack("1", "jobs"), &["--exit-code"]).await.succeeds();
    assert!(notes(&same).contains("not checked: changes made by hand") && !notes(&same).contains("stands in"));
    let edited = offline(&lab, &stack("2", "other"), &["--exit-code"]).await.exits(3);
    changes(&edited, &[("Jobs", "replace"), ("Setting", "update")]);
}

#[tokio::test]
async fn what_only_aws_knows_is_unknown_and_is_named() {
    let lab = Lab::new().await;
    let resources = json!({
        "Zone": parameter("zone", json!({"Fn::Select": [0, {"Fn::GetAZs": ""}]})),
        "Copy": parameter("copy", "{{resolve:ssm:source}}"),
        "Image": parameter("image", json!({"Fn::Sub": "is ${Ami}"})),
        "Host": parameter("host", json!({"Fn::Select": [1, {"Ref": "Hosts"}]})),
        "Shared": parameter("shared", json!({"Fn::ImportValue": "network"})),
    });
    let in_ssm = |kind| json!({"Type": format!("AWS::SSM::Parameter::Value<{kind}>"), "Default": "source"});
    let stack =
        with(template(resources), "Parameters", json!({"Ami": in_ssm("String"), "Hosts": in_ssm("List<String>")}));
    let is_set = json!({"Fn::Not": [{"Fn::Contains": [["none"], {"Ref": "Ami"}]}]});
    let stack = with(stack, "Rules", json!({"IsSet": {"Assertions": [{"Assert": is_set}]}}));
    let plan = offline(&lab, &stack, &[]).await.succeeds();
    assert_eq!(plan.actions().len(), 5);
    for subject in ["zones of us-east-1", "resolve:ssm:source", "`Ami`", "`Hosts`", "export `network`", "`IsSet`"] {
        assert!(notes(&plan).contains(subject), "{subject}: {}", notes(&plan));
    }
    let undecided = with(stack, "Conditions", json!({"IsOld": {"Fn::Equals": [{"Ref": "Ami"}, "old"]}}));
    offline(&lab, &undecided, &[]).await.exits(1).says("not known offline");
}

#[tokio::test]
async fn what_cannot_be_planned_offline_is_refused() {
    let lab = Lab::new().await;
    let stack = template(json!({"Jobs": queue("jobs")}));
    offline(&lab, &stack, &["--state", "s3://bucket/prefix"]).await.exits(2).says("give a folder with --state");
    offline(&lab, &stack, &["--refresh"]).await.exits(2);
    let nested = resource("CloudFormation::Stack", json!({"TemplateURL": "s3://bucket/child.yaml"}));
    for needs_aws in [nested, json!({"Type": "Acme::Private::Thing"})] {
        offline(&lab, &template(json!({"Thing": needs_aws})), &[]).await.exits(1).says("leave out --offline");
    }
}
