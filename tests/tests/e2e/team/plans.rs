//! A plan is saved on one runner, and applied on another that has no template.

use serde_json::{Value, json};

use super::{Team, setting, text};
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
