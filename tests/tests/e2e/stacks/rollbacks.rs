//! A failed deploy leaves the cloud as it was.

use backstay_tests::Lab;
use backstay_tests::http::Response;
use backstay_tests::inventory::Inventory;
use serde_json::{Value, json};

use super::{
    changes, failing, has_log, holds, journal, log_group, parameter, queue, queue_url, resource, template, value_of,
    with, write_log, writes,
};

/// A stack with data, and a template that renames its log group, edits its parameter, removes its queue and fails.
async fn stack_with_data() -> (Lab, Inventory, Value) {
    let lab = Lab::new().await;
    let first = json!({"Logs": log_group("old"), "Where": parameter("where", json!({"Ref": "Logs"})),
        "Colour": parameter("colour", "red"), "Jobs": queue("jobs")});
    lab.deploy(template(first), &[]).await.succeeds();
    write_log(&lab, "old").await;
    lab.aws("sqs", "SendMessage", json!({"QueueUrl": queue_url(&lab, "jobs").await, "MessageBody": "job"})).await;
    let second = json!({"Logs": log_group("new"), "Where": parameter("where", json!({"Ref": "Logs"})),
        "Colour": parameter("colour", "blue")});
    let before = lab.inventory().await;
    (lab, before, template(second))
}

async fn is_as_it_was(lab: &Lab, before: &Inventory) {
    lab.inventory().await.is(before);
    assert!(has_log(lab, "old").await);
    let received = lab.aws("sqs", "ReceiveMessage", json!({"QueueUrl": queue_url(lab, "jobs").await})).await;
    assert_eq!(received["Messages"][0]["Body"], "job");
    lab.stack(&["drift"]).await.succeeds();
}

#[tokio::test]
async fn a_deploy_that_renames_edits_removes_and_fails_is_undone_with_all_data() {
    let (lab, before, second) = stack_with_data().await;
    let run = lab.deploy(failing(&lab, &second), &["--allow-data-loss"]).await.exits(1).says("template.yaml:1:");
    assert_eq!(run.json()["rolledBack"], true);
    assert_eq!(run.stderr.matches("this one is refused").count(), 1, "{run}");
    assert_eq!(lab.proxy.calls("logs:CreateLogGroup").len(), 2);
    is_as_it_was(&lab, &before).await;
}

#[tokio::test]
async fn the_same_deploy_left_as_it_is_can_be_previewed_and_undone_later() {
    let (lab, before, second) = stack_with_data().await;
    lab.deploy(failing(&lab, &second), &["--allow-data-loss", "--no-rollback"])
        .await
        .exits(4)
        .says("backstay rollback");
    assert_eq!(value_of(&lab, "where").await, "new");

    let (recorded, calls) = (journal(&lab), writes(&lab));
    let undoing = [("Colour", "update"), ("Logs", "replace"), ("Where", "update")];
    let preview = lab.stack(&["rollback", "--dry-run"]).await.succeeds();
    changes(&preview, &undoing);
    assert_eq!(preview.json()["steps"].as_array().unwrap().len(), 4, "{preview}");
    lab.run(&["rollback", "--dry-run"]).await.succeeds().says("Journaled steps");
    assert_eq!((journal(&lab), writes(&lab)), (recorded.clone(), calls));

    changes(&lab.stack(&["rollback"]).await.succeeds(), &undoing);
    assert!(journal(&lab).starts_with(&recorded), "a rollback only appends");
    changes(&lab.stack(&["rollback"]).await.succeeds(), &[]);
    is_as_it_was(&lab, &before).await;
}

#[tokio::test]
async fn a_run_left_as_it_is_is_finished_by_a_mended_template_and_then_never_undone() {
    let (lab, _, second) = stack_with_data().await;
    lab.deploy(failing(&lab, &second), &["--allow-data-loss", "--no-rollback"]).await.exits(4);
    lab.deploy(&second, &[]).await.exits(1).says("--allow-data-loss");
    assert!(has_log(&lab, "old").await);
    lab.deploy(&second, &["--allow-data-loss"]).await.succeeds();
    changes(&lab.stack(&["rollback"]).await.succeeds().says("nothing to undo"), &[]);
    holds(&lab, &["log-group new", "parameter colour", "parameter where"]).await;
}

#[tokio::test]
async fn a_second_failure_goes_back_to_the_last_good_deploy() {
    let (lab, before, mut second) = stack_with_data().await;
    lab.deploy(failing(&lab, &second), &["--allow-data-loss", "--no-rollback"]).await.exits(4);
    second["Resources"]["Logs"] = log_group("newer");
    lab.deploy(failing(&lab, &second), &["--allow-data-loss"]).await.exits(1);
    is_as_it_was(&lab, &before).await;
}

#[tokio::test]
async fn a_rollback_that_is_stuck_on_one_resource_goes_on_without_it() {
    let (lab, _, second) = stack_with_data().await;
    let denied = Response::json_error(400, "AccessDeniedException", "not yours to change");
    lab.proxy.on("ssm:PutParameter").containing("red").always().answer(denied);
    lab.deploy(failing(&lab, &second), &["--allow-data-loss"]).await.exits(4).says("--orphan");
    lab.stack(&["rollback"]).await.exits(4).says("not yours to change");
    lab.stack(&["rollback", "--orphan", "Color"]).await.exits(1).says("`Colour`");
    lab.stack(&["rollback", "--orphan", "Colour"]).await.succeeds();
    holds(&lab, &["log-group old", "parameter colour", "parameter where", "queue jobs"]).await;
    assert_eq!([value_of(&lab, "colour").await, value_of(&lab, "where").await], ["blue", "old"]);
}

#[tokio::test]
async fn a_property_returns_to_its_default_when_it_is_removed_or_rolled_back() {
    let lab = Lab::new().await;
    let plain = template(json!({"Jobs": queue("jobs"), "Logs": log_group("logs")}));
    let tuned = template(json!({
        "Jobs": resource("SQS::Queue", json!({"QueueName": "jobs", "VisibilityTimeout": 99, "DelaySeconds": 9})),
        "Logs": resource("Logs::LogGroup", json!({"LogGroupName": "logs", "RetentionInDays": 7})),
    }));
    lab.deploy(&plain, &[]).await.succeeds();
    let defaults = lab.inventory().await;
    lab.deploy(failing(&lab, &tuned), &[]).await.exits(1);
    lab.inventory().await.is(&defaults);

    lab.deploy(&tuned, &[]).await.succeeds();
    let settings = lab.inventory().await;
    assert_ne!(settings.departures_from(&defaults), "");
    lab.deploy(failing(&lab, &plain), &[]).await.exits(1);
    lab.inventory().await.is(&settings);
    lab.deploy(&plain, &[]).await.succeeds();
    lab.inventory().await.is(&defaults);
}

#[tokio::test]
async fn what_a_rollback_retains_is_taken_back_by_the_next_deploy() {
    let lab = Lab::new().await;
    let wanted = template(json!({
        "Kept": with(log_group("kept"), "DeletionPolicy", "Retain"),
        "Fresh": with(log_group("fresh"), "DeletionPolicy", "RetainExceptOnCreate"),
    }));
    lab.deploy(failing(&lab, &wanted), &[]).await.exits(1);
    holds(&lab, &["log-group kept"]).await;
    write_log(&lab, "kept").await;

    lab.deploy(&wanted, &[]).await.succeeds();
    assert!(has_log(&lab, "kept").await);
    assert_eq!(lab.stack(&["drift"]).await.succeeds().statuses().len(), 2);
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    holds(&lab, &["log-group fresh", "log-group kept"]).await;
}
