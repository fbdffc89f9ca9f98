//! `drift --owned` against resources that have the stack's tags.

use backstay_tests::Lab;
use backstay_tests::http::Response;
use serde_json::json;

use super::{queue, template, trust};

#[tokio::test]
async fn a_whole_stack_has_nothing_outside_its_state_and_an_unread_listing_is_unknown() {
    let lab = Lab::new().await;
    lab.deploy(include_str!("everything.yaml"), &["-pNamed=no", "-pVersion=1", "-pFail=no"]).await.succeeds();
    assert_eq!(lab.stack(&["drift", "--owned"]).await.succeeds().json()["owned"], json!([]));

    lab.proxy.on("iam:ListRoles").always().answer(Response::query_error(403, "AccessDenied", "not for you"));
    let blind = lab.stack(&["drift", "--owned"]).await.exits(4).says("not for you");
    assert_eq!(blind.json()["owned"][0]["status"], "unknown", "{blind}");
}

#[tokio::test]
async fn retained_and_untracked_resources_are_listed_and_those_of_other_stacks_are_not() {
    let lab = Lab::new().await;
    let mut kept = queue("kept");
    kept["DeletionPolicy"] = "Retain".into();
    lab.deploy(template(json!({"Jobs": queue("jobs"), "Kept": kept})), &[]).await.succeeds();
    lab.deploy(template(json!({"Jobs": queue("jobs")})), &[]).await.succeeds();
    let stack = lab.stack(&["drift"]).await.succeeds().json()["stack"].clone();
    for (name, owner) in [("stray", stack), ("foreign", json!("another"))] {
        let tags = json!([{"Key": "backstay:stack", "Value": owner}]);
        let role = json!({"RoleName": name, "AssumeRolePolicyDocument": trust().to_string(), "Tags": tags});
        lab.aws("iam", "CreateRole", role).await;
    }
    let drift = lab.stack(&["drift", "--owned"]).await.exits(3);
    let owned = drift.json()["owned"].as_array().unwrap().clone();
    let seen: Vec<_> = owned.iter().map(|each| json!([each["logicalId"], each["status"]])).collect();
    assert_eq!(json!(seen), json!([[null, "untracked"], ["Kept", "retained"]]), "{drift}");
}

#[tokio::test]
async fn a_deleted_resource_that_the_search_still_lists_is_not_reported() {
    let lab = Lab::new().await;
    lab.deploy(template(json!({"Jobs": queue("jobs")})), &[]).await.succeeds();
    let arn = format!("arn:aws:sqs:us-east-1:{}:gone", lab.account);
    let listed = json!({"ResourceARN": arn, "Tags": [{"Key": "backstay:stack", "Value": "lab"}]});
    lab.proxy.on("*:GetResources").always().answer(Response::json(200, &json!({"ResourceTagMappingList": [listed]})));
    assert_eq!(lab.stack(&["drift", "--owned"]).await.succeeds().json()["owned"], json!([]));
    lab.aws("sqs", "CreateQueue", json!({"QueueName": "gone"})).await;
    lab.stack(&["drift", "--owned"]).await.exits(3);
}
