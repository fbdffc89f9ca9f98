//! What scripts depend on: exit codes, JSON, stack names and the lock.

use backstay_tests::{Lab, Run};
use serde_json::{Value, json};

use super::{changes, journal, parameter, queue, template, with, writes};

fn colour(value: &str) -> Value {
    let outputs = json!({"Colour": {"Value": {"Fn::GetAtt": "Colour.Value"}}});
    with(template(json!({"Colour": parameter("colour", value)})), "Outputs", outputs)
}

#[track_caller]
fn reports(run: &Run, revision: u64, action: &str, outputs: &Value) {
    let json = run.json();
    assert_eq!(
        [&json["stack"], &json["revision"], &json["outputs"]],
        [&json!("lab"), &json!(revision), outputs],
        "{run}"
    );
    assert_eq!(json["changes"][0]["type"], "AWS::SSM::Parameter", "{run}");
    assert!(json.get("error").is_none(), "{run}");
    changes(run, &[("Colour", action)]);
}

#[tokio::test]
async fn each_command_prints_its_document() {
    let (lab, red) = (Lab::new().await, json!({"Colour": "red"}));
    reports(&lab.deploy(colour("red"), &[]).await.succeeds(), 1, "create", &red);
    assert_eq!(lab.stack(&["validate"]).await.succeeds().json()["valid"], true);
    assert_eq!(lab.stack(&["outputs"]).await.succeeds().json()["outputs"], red);
    let listed = &lab.stack(&["resources"]).await.succeeds().json()["resources"][0];
    assert_eq!([&listed["id"], &listed["type"], &listed["physicalId"]], ["Colour", "AWS::SSM::Parameter", "colour"]);
    lab.stack(&["plan", "--exit-code"]).await.succeeds();

    lab.write("template.yaml", colour("blue"));
    let plan = lab.stack(&["plan", "--exit-code"]).await.exits(3);
    changes(&plan, &[("Colour", "update")]);
    for same in [&["plan"][..], &["diff"], &["deploy", "--dry-run"]] {
        assert_eq!(lab.stack(same).await.succeeds().json(), plan.json());
    }
    lab.deploy(super::failing(&lab, &colour("blue")), &["--no-rollback"]).await.exits(4);
    reports(&lab.stack(&["rollback"]).await.succeeds(), 1, "update", &red);
    reports(&lab.stack(&["destroy", "--yes"]).await.succeeds(), 2, "delete", &json!({}));
    changes(&lab.stack(&["destroy", "--yes"]).await.succeeds(), &[]);
    changes(&lab.deploy(colour("red"), &[]).await.succeeds(), &[("Colour", "create")]);
}

#[tokio::test]
async fn a_failure_is_one_document_too() {
    let lab = Lab::new().await;
    lab.write("template.yaml", super::failing(&lab, &colour("red")));
    let cases: [(&[&str], i32); 9] = [
        (&["deploy", "--no-such-flag"], 2),
        (&["deploy", "-p", "novalue"], 2),
        (&["deploy", "--region", "../up"], 2),
        (&["deploy", "absent.yaml"], 1),
        (&["outputs"], 1),
        (&["resources"], 1),
        (&["drift"], 1),
        (&["deploy"], 1),
        (&["deploy", "--no-rollback"], 4),
    ];
    for (args, code) in cases {
        let run = lab.stack(args).await.exits(code);
        assert!(run.json()["error"].as_str().is_some_and(|error| !error.is_empty()), "{run}");
        if args == ["deploy"] || code == 4 {
            let json = run.json();
            assert!(json["stack"] == "lab" && json["changes"].is_array(), "{run}");
        }
    }
}

#[tokio::test]
async fn a_change_that_hangs_on_an_unknown_value_is_uncertain() {
    let lab = Lab::new().await;
    let stack = |name| {
        let reader = super::resource("Logs::LogGroup", json!({"LogGroupName": {"Fn::GetAtt": "Jobs.QueueName"}}));
        template(json!({"Jobs": queue(name), "Logs": reader}))
    };
    lab.deploy(stack("one"), &[]).await.succeeds();
    let plan = lab.deploy(stack("two"), &["--dry-run"]).await.succeeds();
    changes(&plan, &[("Jobs", "replace"), ("Logs", "replace")]);
    let listed = &plan.json()["changes"];
    assert_eq!([&listed[0]["certain"], &listed[1]["certain"]], [true, false]);
    assert_eq!(listed[0]["causes"], json!(["QueueName"]));
}

#[tokio::test]
async fn a_second_writer_is_turned_away_while_readers_go_on_and_write_nothing() {
    let lab = Lab::new().await;
    lab.write("template.yaml", colour("red"));
    lab.stack(&["plan"]).await.succeeds();
    assert!(!lab.dir().join(".backstay").exists());
    lab.stack(&["deploy"]).await.succeeds();

    lab.write("template.yaml", colour("blue"));
    let held = lab.proxy.on("ssm:PutParameter").hold_request();
    let first = lab.spawn_stack(&["deploy"]);
    held.reached().await;
    let before = (journal(&lab), writes(&lab));
    for writer in [&["deploy"][..], &["rollback"], &["destroy", "--yes"], &["protect"], &["state", "move", "A", "B"]] {
        let run = lab.stack(writer).await.exits(5);
        assert!(run.json()["error"].to_string().contains(&format!("process {}", first.pid())), "{run}");
    }
    for reader in [&["plan"][..], &["drift"], &["outputs"], &["resources"], &["rollback", "--dry-run"]] {
        lab.stack(reader).await.succeeds();
    }
    changes(&lab.stack(&["destroy", "--dry-run"]).await.succeeds(), &[("Colour", "delete")]);
    assert_eq!((journal(&lab), writes(&lab)), before);
    held.release();
    assert_eq!(first.wait().await.succeeds().output("Colour"), "blue");
}

#[tokio::test]
async fn the_stack_is_named_after_the_folder_or_is_the_only_one_in_the_state() {
    let lab = Lab::new().await;
    lab.write("my_shop/template.yml", colour("red"));
    lab.write("2nd/template.json", template(json!({"Jobs": queue("jobs")})));
    assert_eq!(lab.run(&["deploy", "my_shop", "--json"]).await.succeeds().json()["stack"], "my-shop");
    assert_eq!(lab.run(&["outputs"]).await.succeeds().stdout, "Colour  red\n");

    assert_eq!(lab.run(&["deploy", "2nd/template.json", "--json"]).await.succeeds().json()["stack"], "stack-2nd");
    lab.run(&["destroy", "--yes"]).await.exits(2).says("my-shop").says("stack-2nd");
    lab.run(&["outputs", "--stack-name", "my-shop", "--region", "eu-west-1"]).await.exits(1).says("--region us-east-1");
    lab.run(&["outputs", "--state", "elsewhere"]).await.exits(1).says("no stack in").says("elsewhere");
    lab.run(&["destroy", "--yes", "--stack-name", "stack-2nd"]).await.succeeds();
    assert_eq!(lab.run(&["outputs", "--json"]).await.succeeds().output("Colour"), "red");
}
