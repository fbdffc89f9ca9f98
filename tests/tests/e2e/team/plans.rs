//! A plan is saved on one runner, and applied on another that has no template.

use serde_json::{Value, json};

use super::{Team, producer, setting, text};
use crate::stacks::{changes, parameter, resource, template, value_of, with};

async fn saved(team: &Team, stack: &Value, flags: &[&str]) -> String {
    let source = team.checkout(stack);
    let plan = format!("{source}.plan");
    team.ci(&[&["plan", &source, "--out", &plan], flags].concat()).await.succeeds();
    std::fs::remove_file(source).unwrap();
    plan
}

#[tokio::test]
async fn a_plan_is_applied_once_and_only_to_the_state_that_it_was_made_from() {
    let team = Team::new().await;
    let resources = json!({
        "Jobs": resource("SQS::Queue", json!({})),
        "Setting": parameter("setting", json!({"Fn::Sub": "${Size} ${Jobs.QueueName}"})),
    });
    let stack = with(template(resources), "Parameters", json!({"Size": {"Type": "String"}}));
    let first = saved(&team, &stack, &["-pSize=1", "--tag", "team=a"]).await;
    team.ci(&["deploy", "--plan", &first, "--stack-name", "other"]).await.exits(1).says("for the stack lab");
    team.ci(&["deploy", "--plan", &first, "-pSize=2"]).await.exits(1).says("-p Size");
    changes(&team.ci(&["deploy", "--plan", &first]).await.succeeds(), &[("Jobs", "create"), ("Setting", "create")]);
    team.ci(&["deploy", "--plan", &first]).await.exits(1).says("the state has changed");

    let (second, rival) = (saved(&team, &stack, &["-pSize=2"]).await, saved(&team, &setting("rival"), &[]).await);
    team.ci(&["deploy", "--plan", &rival]).await.exits(1).says("--allow-data-loss");
    team.ci(&["deploy", "--plan", &second]).await.succeeds();
    team.ci(&["deploy", "--plan", &rival, "--allow-data-loss"]).await.exits(1).says("the state has changed");
    assert!(value_of(&team, "setting").await.as_str().unwrap().starts_with("2 lab-Jobs"));

    team.write("other.json", "{}");
    team.ci(&["deploy", "--plan", text(&team.dir().join("other.json"))]).await.exits(1).says("not a saved plan");
}

#[tokio::test]
async fn a_plan_that_would_now_do_more_than_it_showed_is_refused() {
    let team = Team::new().await;
    let put = async |value| {
        let source = json!({"Name": "source", "Type": "String", "Value": value, "Overwrite": true});
        team.aws("ssm", "PutParameter", source).await
    };
    let stack =
        |own| template(json!({"Own": parameter("own", own), "Copy": parameter("copy", "{{resolve:ssm:source}}")}));
    put("before").await;
    team.ship(&stack("1"), &[]).await.succeeds();
    let plan = saved(&team, &stack("2"), &[]).await;
    put("after").await;
    team.ci(&["deploy", "--plan", &plan]).await.exits(1).says("more than it showed, to Copy");

    let plan = saved(&team, &stack("2"), &[]).await;
    put("later").await;
    team.ci(&["deploy", "--plan", &plan]).await.exits(1).says("more than it showed, to Copy");
    assert_eq!([value_of(&team, "own").await, value_of(&team, "copy").await], ["1", "before"]);
}

async fn put(team: &Team, name: &str, value: &str) {
    team.aws("ssm", "PutParameter", json!({"Name": name, "Type": "String", "Value": value, "Overwrite": true})).await;
}

#[tokio::test]
async fn a_plan_is_refused_once_an_import_or_a_stack_output_has_another_value() {
    let team = Team::new().await;
    let output = json!({"Fn::GetStackOutput": {"StackName": "base", "OutputName": "Shared"}});
    for (value, named) in [(json!({"Fn::ImportValue": "shared"}), "export `shared`"), (output, "output `Shared`")] {
        team.ship(&producer("one"), &["--stack-name", "base"]).await.succeeds();
        let plan = saved(&team, &setting(value), &[]).await;
        team.ship(&producer("two"), &["--stack-name", "base"]).await.succeeds();
        team.ci(&["deploy", "--plan", &plan]).await.exits(1).says(named);
    }
    let plan = saved(&team, &setting(json!({"Fn::ImportValue": "shared"})), &[]).await;
    team.ci(&["deploy", "--plan", &plan]).await.succeeds();
    assert_eq!(value_of(&team, "setting").await, "two");
}

#[tokio::test]
async fn a_plan_reads_its_ssm_valued_parameters_again_and_keeps_a_secret_one_sealed() {
    let team = Team::new().await;
    let declared =
        json!({"Source": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "source", "NoEcho": true}});
    team.write("template.json", with(setting(json!({"Ref": "Source"})), "Parameters", declared));
    put(&team, "source", "hunter22").await;
    team.stack(&["plan", "--out", "saved.plan"]).await.succeeds();
    assert!(!std::fs::read_to_string(team.dir().join("saved.plan")).unwrap().contains("hunter22"));
    put(&team, "source", "rotated").await;
    team.stack(&["deploy", "--plan", "saved.plan"]).await.exits(1).says("the SSM parameter").says("changed since");
    put(&team, "source", "hunter22").await;
    team.stack(&["deploy", "--plan", "saved.plan"]).await.succeeds();
}

#[tokio::test]
async fn a_plan_overwrites_only_the_hand_edit_that_it_showed() {
    let team = Team::new().await;
    team.ship(&setting("1"), &[]).await.succeeds();
    for hotfix in ["first", "second"] {
        let plan = saved(&team, &setting("2"), &[]).await;
        put(&team, "setting", hotfix).await;
        team.ci(&["deploy", "--plan", &plan]).await.exits(1).says("changed by hand in Setting");
        assert_eq!(value_of(&team, "setting").await, hotfix);
    }
    team.ci(&["deploy", "--plan", &saved(&team, &setting("2"), &[]).await]).await.succeeds();
    assert_eq!(value_of(&team, "setting").await, "2");
}

#[tokio::test]
async fn a_first_plan_keeps_to_its_state_and_one_of_an_earlier_format_is_refused() {
    let team = Team::new().await;
    let plan = saved(&team, &setting("1"), &[]).await;
    team.stack(&["deploy", "--plan", &plan]).await.exits(1).says(&team.state());
    team.write("old.plan", json!({"backstayPlan": 1}));
    team.stack(&["deploy", "--plan", "old.plan"]).await.exits(1).says("earlier backstay");
    team.holds(&[]).await;
}

#[tokio::test]
async fn a_plan_keeps_a_cdk_apps_termination_protection() {
    let team = Team::new().await;
    let properties = json!({"templateFile": "lab.json", "terminationProtection": true});
    let stack = json!({"type": "aws:cloudformation:stack", "environment": "aws://unknown-account/unknown-region", "properties": properties});
    team.write("cdk.out/manifest.json", json!({"version": "36.0.0", "artifacts": {"lab": stack}}));
    team.write("cdk.out/lab.json", setting("1"));
    team.run(&["plan", "cdk.out", "--out", "saved.plan"]).await.succeeds();
    team.run(&["deploy", "--plan", "saved.plan"]).await.succeeds();
    team.stack(&["destroy", "--yes"]).await.exits(1).says("protected");
}
