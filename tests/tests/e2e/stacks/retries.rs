//! What AWS does and the emulator does not: throttling, slow IAM, cooling names and lost replies.

use backstay_tests::Lab;
use backstay_tests::http::Response;
use serde_json::json;

use super::{function, holds, parameter, queue, resource, template, trust};

async fn throttled() {
    let lab = Lab::new().await;
    lab.proxy.on("ssm:PutParameter").times(4).answer(Response::json_error(400, "ThrottlingException", "Rate exceeded"));
    lab.deploy(template(json!({"Colour": parameter("colour", "red")})), &[]).await.succeeds();
    assert_eq!(lab.proxy.calls("ssm:PutParameter").len(), 5);
    lab.proxy.on("ssm:*").times(4).answer(Response::json_error(400, "ThrottlingException", "Rate exceeded"));
    lab.stack(&["drift"]).await.succeeds();
}

async fn role_not_visible(new_role: bool) {
    let (lab, create) = (Lab::new().await, "lambda:POST /2015-03-31/functions");
    let unseen = "The role defined for the function cannot be assumed by Lambda.";
    lab.proxy.on(create).times(2).answer(Response::json_error(400, "InvalidParameterValueException", unseen));
    if new_role {
        let role = resource("IAM::Role", json!({"AssumeRolePolicyDocument": trust()}));
        let resources = json!({"Role": role, "Worker": function("worker", json!({"Fn::GetAtt": "Role.Arn"}))});
        lab.deploy(template(resources), &[]).await.succeeds().says("retrying Worker");
    } else {
        let resources = json!({"Worker": function("worker", format!("arn:aws:iam::{}:role/absent", lab.account))});
        lab.deploy(template(resources), &[]).await.exits(1).says(unseen);
    }
    assert_eq!(lab.proxy.calls(create).len(), if new_role { 3 } else { 1 });
}

async fn name_cools_down() {
    let (lab, wait) = (Lab::new().await, "You must wait 60 seconds after deleting a queue");
    let cooling = Response::json_error(400, "AWS.SimpleQueueService.QueueDeletedRecently", wait);
    lab.proxy.on("sqs:CreateQueue").times(3).answer(cooling);
    lab.deploy(template(json!({"Jobs": queue("jobs")})), &[]).await.succeeds().says(wait);
    holds(&lab, &["queue jobs"]).await;
}

async fn reply_is_lost() {
    let lab = Lab::new().await;
    lab.proxy.on("ssm:PutParameter").drop_reply();
    lab.proxy.on("logs:CreateLogGroup").replace_reply(Response::json_error(500, "InternalFailure", "try again"));
    let resources = json!({"Colour": parameter("colour", "red"), "Logs": resource("Logs::LogGroup", json!({}))});
    lab.deploy(template(resources), &[]).await.succeeds();
    assert_eq!(lab.inventory().await.names().len(), 2);
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    holds(&lab, &[]).await;
}

#[tokio::test]
async fn passing_faults_are_waited_out_and_a_wrong_role_is_not() {
    tokio::join!(throttled(), role_not_visible(true), role_not_visible(false), name_cools_down(), reply_is_lost());
}
