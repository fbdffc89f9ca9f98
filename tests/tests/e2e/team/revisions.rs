//! Going back after a deploy has succeeded, with nothing but the journal.

use serde_json::{Value, json};

use super::{Team, column, finish, setting};
use crate::stacks::{
    changes, failing, has_log, log_group, parameter, queue, resource, template, value_of, with, write_log,
};

fn version(value: &str, jobs: &str, shifter: Value) -> Value {
    let reader = parameter("reader", json!({"Fn::Sub": "${Jobs.QueueName} ${Shifter}"}));
    let mut stack = template(json!({"Setting": parameter("setting", value), "Jobs": queue(jobs), "Reader": reader}));
    stack["Resources"]["Shifter"] = shifter;
    with(stack, "Outputs", json!({"Queue": {"Value": {"Fn::GetAtt": "Jobs.QueueName"}}}))
}

#[tokio::test]
async fn from_an_empty_folder_it_crosses_an_update_a_replacement_and_a_type_change() {
    let team = Team::new().await;
    team.ship(&version("1", "old", parameter("shifter", "1")), &[]).await.succeeds();
    let first = team.inventory().await;
    team.ci(&["rollback", "--to", "previous"]).await.exits(1).says("no revision before");
    team.ship(&version("2", "old", parameter("shifter", "1")), &[]).await.succeeds();
    let topic = resource("SNS::Topic", json!({"TopicName": "shifter"}));
    team.ship(&version("2", "new", topic), &["--allow-data-loss"]).await.succeeds();
    let (third, stored) = (team.inventory().await, team.stored().await);

    let crossed = [("Jobs", "replace"), ("Reader", "update"), ("Setting", "update"), ("Shifter", "replace")];
    changes(&team.ci(&["rollback", "--to", "1", "--dry-run"]).await.succeeds(), &crossed);
    assert_eq!(team.stored().await, stored);
    team.ci(&["rollback", "--to", "1"]).await.exits(1).says("--allow-data-loss=Jobs");
    team.ci(&["rollback", "--to", "9"]).await.exits(1).says("no revision 9");
    let back = team.ci(&["rollback", "--to", "1", "--allow-data-loss=Jobs"]).await.succeeds();
    changes(&back, &crossed);
    assert_eq!((back.output("Queue").as_str(), &back.json()["revision"]), ("old", &json!(4)));
    team.inventory().await.is(&first);
    team.ci(&["drift"]).await.succeeds();

    team.ci(&["rollback", "--to", "previous", "--allow-data-loss"]).await.succeeds();
    team.inventory().await.is(&third);
}

#[tokio::test]
async fn a_retained_original_is_taken_back_with_its_data() {
    let team = Team::new().await;
    let stack = |name| template(json!({"Logs": with(log_group(name), "UpdateReplacePolicy", "Retain")}));
    team.ship(&stack("original"), &[]).await.succeeds();
    write_log(&team, "original").await;
    let mut second = stack("successor");
    second["Resources"]["Jobs"] = queue("jobs");
    team.ship(&second, &[]).await.succeeds();

    team.ci(&["rollback", "--to", "previous"]).await.exits(1).says("--allow-data-loss=Jobs");
    assert_eq!(team.ci(&["resources"]).await.json()["leftovers"], json!([]));
    team.ci(&["rollback", "--to", "previous", "--allow-data-loss=Jobs"]).await.succeeds();
    assert!(has_log(&team, "original").await);
    assert_eq!(column(&team.ci(&["resources"]).await.json()["resources"], "physicalId"), json!(["original"]));
    changes(&team.ship(&stack("original"), &[]).await.succeeds(), &[]);
}

#[tokio::test]
async fn a_destroy_can_be_gone_back_on_and_a_protected_stack_does_not_go_back_to_one() {
    let team = Team::new().await;
    team.ship(&setting("1"), &[]).await.succeeds();
    team.ci(&["destroy", "--yes"]).await.succeeds();
    changes(&team.ci(&["rollback", "--to", "previous"]).await.succeeds(), &[("Setting", "create")]);
    team.ci(&["protect"]).await.succeeds();
    team.ci(&["rollback", "--to", "previous"]).await.exits(1).says("protected");
    team.holds(&["parameter setting"]).await;
}

#[tokio::test]
async fn history_and_events_say_who_did_what_and_how_it_ended_until_gc_discards_it() {
    let team = Team::new().await;
    let job = [("GITHUB_ACTOR", "ada"), ("GITHUB_RUN_ID", "42"), ("GITHUB_SHA", "0123abcd99")];
    finish(team.deploying(&setting("1"), &[]).envs(job)).await.succeeds();
    team.ship(&failing(&team, &setting("2")), &[]).await.exits(1);
    team.ci(&["events"]).await.succeeds().says("create-rejected").says("rolled-back");
    for value in ["2", "3", "4", "5"] {
        team.ship(&setting(value), &[]).await.succeeds();
    }

    let history = team.ci(&["history"]).await.succeeds().json()["history"].take();
    assert_eq!(column(&history, "revision"), json!([1, null, 2, 3, 4, 5]));
    assert_eq!([&history[0]["gitCommit"], &history[0]["ciJob"]], ["0123abcd99", "GitHub Actions run 42"]);
    assert_eq!(history[0]["changes"], json!([{"id": "Setting", "action": "create"}]));
    assert_eq!(history[1]["outcome"], "rolled-back");
    assert!(history[1]["error"].as_str().unwrap().contains("this one is refused"));
    finish(&mut team.runner(&["history"])).await.succeeds().says("ada").says("0123abcd").says("update Setting");
    let events = team.ci(&["events", "--revision", "2"]).await.succeeds().json()["events"].take();
    assert_eq!(column(&events, "event"), json!(["deploy-began", "update-started", "update-done", "committed"]));

    assert_eq!(team.ci(&["gc"]).await.succeeds().json()["discarded"], 0);
    team.write("keep.toml", "keep_revisions = 2");
    team.ci(&["gc", "--config", super::text(&team.dir().join("keep.toml"))]).await.succeeds();
    assert_eq!(column(&team.ci(&["history"]).await.json()["history"], "revision"), json!([4, 5]));
    team.ci(&["rollback", "--to", "1"]).await.exits(1).says("no longer kept");
    team.ci(&["rollback", "--to", "4"]).await.succeeds();
    assert_eq!(value_of(&team, "setting").await, "4");
    team.ci(&["state", "verify"]).await.succeeds();
}
