//! Type changes, replacements that need the old name, and renamed logical ids.

use backstay_tests::Lab;
use serde_json::{Value, json};

use super::{changes, failing, function, has_log, holds, log_group, queue, resource, template, write_log, writes};

fn thing(resource: Value) -> Value {
    template(Value::from_iter([("Thing", resource)]))
}

fn function_named(lab: &Lab, name: &str) -> Value {
    thing(function(name, format!("arn:aws:iam::{}:role/worker", lab.account)))
}

#[tokio::test]
async fn a_log_group_and_a_function_of_one_name_are_two_resources() {
    let lab = Lab::new().await;
    lab.deploy(thing(log_group("same")), &[]).await.succeeds();
    write_log(&lab, "same").await;
    let changed = function_named(&lab, "same");
    lab.deploy(&changed, &[]).await.exits(1).says("--allow-data-loss=Thing");
    lab.deploy(failing(&lab, &changed), &["--allow-data-loss"]).await.exits(1).says("this one is refused");
    holds(&lab, &["log-group same"]).await;
    assert!(has_log(&lab, "same").await);

    let run = lab.deploy(&changed, &["--allow-data-loss"]).await.succeeds();
    changes(&run, &[("Thing", "replace")]);
    assert_eq!(run.json()["changes"][0]["previousType"], "AWS::Logs::LogGroup");
    holds(&lab, &["function same"]).await;
    // It is the old type that says whether data is lost.
    lab.deploy(thing(log_group("same")), &[]).await.succeeds();
    holds(&lab, &["log-group same"]).await;
}

#[tokio::test]
async fn a_type_change_retains_the_old_resource_by_policy() {
    let lab = Lab::new().await;
    let retained = |mut template: Value| {
        template["Resources"]["Thing"]["UpdateReplacePolicy"] = json!("Retain");
        template
    };
    lab.deploy(retained(thing(log_group("same"))), &[]).await.succeeds();
    write_log(&lab, "same").await;
    lab.deploy(retained(function_named(&lab, "same")), &[]).await.succeeds();
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    holds(&lab, &["log-group same"]).await;
    assert!(has_log(&lab, "same").await);
}

/// Stating `FifoQueue` forces a replacement, and leaves the name as it is.
fn queue_and_reader(restated: bool) -> Value {
    let jobs =
        if restated { resource("SQS::Queue", json!({"QueueName": "jobs", "FifoQueue": false})) } else { queue("jobs") };
    let document = super::policy(json!({"Action": "sqs:SendMessage", "Principal": "*"}));
    let access = resource("SQS::QueuePolicy", json!({"Queues": [{"Ref": "Jobs"}], "PolicyDocument": document}));
    template(json!({"Jobs": jobs, "Access": access}))
}

#[tokio::test]
async fn a_replacement_that_needs_the_old_name_is_refused_until_it_may_delete_first() {
    let lab = Lab::new().await;
    lab.deploy(queue_and_reader(false), &[]).await.succeeds();
    let before = lab.inventory().await;
    lab.proxy.clear();
    let mut replaced = queue_and_reader(true);
    lab.deploy(&replaced, &["--allow-data-loss"]).await.exits(1).says("--replace=Jobs");
    lab.deploy(&replaced, &["--replace=Jobs"]).await.exits(1).says("--allow-data-loss=Jobs");
    lab.run(&["plan", "--replace", "--stack-name", "lab"]).await.succeeds().says("not losslessly reversible");
    assert_eq!(writes(&lab), [""; 0]);

    let both = ["--replace=Jobs", "--allow-data-loss=Jobs"];
    lab.deploy(failing(&lab, &replaced), &both).await.exits(1);
    lab.inventory().await.is(&before);
    lab.deploy(failing(&lab, &replaced), &[both[0], both[1], "--no-rollback"]).await.exits(4);
    lab.stack(&["rollback", "--dry-run"]).await.succeeds().says("empty");
    lab.stack(&["rollback"]).await.succeeds();
    lab.inventory().await.is(&before);

    lab.deploy(&replaced, &both).await.succeeds();
    lab.inventory().await.is(&before);
    lab.stack(&["drift"]).await.succeeds();

    replaced = queue_and_reader(false);
    replaced["Resources"]["Jobs"]["UpdateReplacePolicy"] = json!("Retain");
    lab.deploy(&replaced, &both).await.exits(1).says("Retain");
}
