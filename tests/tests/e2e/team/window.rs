//! The time between apply and commit, and the checks that end it.

use backstay_tests::Spawned;
use serde_json::{Value, json};

use super::{Team, setting};
use crate::stacks::{has_log, log_group, parameter, template, value_of, with, write_log};

/// `second` replaces one log group and removes another.
fn stack(name: &str) -> Value {
    let mut resources = json!({"Logs": log_group(name), "Setting": parameter("setting", json!({"Ref": "Logs"}))});
    if name == "first" {
        resources["Removed"] = log_group("removed");
    }
    with(template(resources), "Outputs", json!({"Group": {"Value": {"Ref": "Logs"}}}))
}

async fn team_with_data() -> Team {
    let team = Team::new().await;
    team.ship(&stack("first"), &[]).await.succeeds();
    write_log(&team, "first").await;
    write_log(&team, "removed").await;
    team
}

async fn is_as_before(team: &Team) {
    team.holds(&["log-group first", "log-group removed", "parameter setting"]).await;
    assert!(has_log(team, "first").await && has_log(team, "removed").await);
    assert_eq!(value_of(team, "setting").await, "first");
}

#[tokio::test]
async fn an_open_window_keeps_all_old_data_and_another_runner_undoes_or_commits_it() {
    let (team, open) = (team_with_data().await, ["--no-commit", "--allow-data-loss"]);
    assert_eq!(team.ship(&stack("second"), &open).await.succeeds().json()["committed"], false);
    assert_eq!(team.ci(&["outputs"]).await.output("Group"), "second");
    team.ship(&stack("third"), &open).await.exits(5).says("backstay commit");
    team.ci(&["rollback", "--to", "1"]).await.exits(5);
    team.ci(&["rollback"]).await.succeeds().says("--uncommitted");
    assert_eq!(value_of(&team, "setting").await, "second");
    team.ci(&["rollback", "--uncommitted"]).await.succeeds();
    is_as_before(&team).await;

    team.ship(&stack("second"), &open).await.succeeds();
    assert_eq!(team.ci(&["commit"]).await.succeeds().json()["revision"], 2);
    team.ci(&["commit"]).await.succeeds();
    team.ci(&["rollback", "--uncommitted"]).await.succeeds();
    team.holds(&["log-group second", "parameter setting"]).await;
}

#[tokio::test]
async fn the_verify_command_sees_the_new_outputs_and_decides() {
    let team = team_with_data().await;
    let verified = async |command| team.ship(&stack("second"), &["--allow-data-loss", "--verify", command]).await;
    let refused = verified("echo looked at $Group; exit 7").await.exits(1).says("looked at second").says("7");
    assert!(!refused.json()["error"].is_null());
    is_as_before(&team).await;
    verified("test $BACKSTAY_OUTPUT_Group = second").await.succeeds();
    team.holds(&["log-group second", "parameter setting"]).await;
}

#[tokio::test]
async fn a_bake_commits_only_if_its_alarms_exist_and_stay_quiet() {
    let team = Team::new().await;
    let alarm = json!({
        "AlarmName": "errors", "Namespace": "app", "MetricName": "errors", "Statistic": "Sum", "Period": 60,
        "EvaluationPeriods": 1, "Threshold": 1, "ComparisonOperator": "GreaterThanThreshold",
    });
    team.aws("cloudwatch", "PutMetricAlarm", alarm).await;
    team.ship(&setting("1"), &["--bake", "1s", "--alarm", "errors"]).await.succeeds();
    team.ship(&setting("2"), &["--bake", "1s", "--alarm", "errors", "--alarm", "typo"]).await.exits(1).says("typo");

    let mut baking = Spawned::start(&mut team.deploying(&setting("3"), &["--bake", "4m", "--alarm", "errors"]));
    baking.until_it_says("Baking").await;
    assert_eq!(value_of(&team, "setting").await, "3");
    let ringing = json!({"AlarmName": "errors", "StateValue": "ALARM", "StateReason": "too many"});
    team.aws("cloudwatch", "SetAlarmState", ringing).await;
    baking.wait().await.exits(1).says("too many");
    assert_eq!(value_of(&team, "setting").await, "1");
}
