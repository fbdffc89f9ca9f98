//! After any way back, whatever reads an attribute has the live one.

use backstay_tests::Lab;
use serde_json::{Value, json};

use super::{changes, failing, function, parameter, resource, template, value_of, with};

fn stream() -> Value {
    json!({"Fn::GetAtt": ["Table", "StreamArn"]})
}

fn table(view: &str) -> Value {
    resource(
        "DynamoDB::Table",
        json!({
            "TableName": "orders", "BillingMode": "PAY_PER_REQUEST", "StreamSpecification": {"StreamViewType": view},
            "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
            "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
        }),
    )
}

/// The stream is read by a mapping, by a parameter, through that by two more, and by an export.
fn streaming(lab: &Lab, view: &str) -> Value {
    let child = template(json!({"Copy": parameter("nested", json!({"Ref": "Arn"}))}));
    lab.write("child.json", with(child, "Parameters", json!({"Arn": {"Type": "String"}})));
    let mapping = json!({"FunctionName": {"Ref": "Worker"}, "EventSourceArn": stream(), "StartingPosition": "LATEST"});
    let passed = json!({"TemplateURL": "child.json", "Parameters": {"Arn": {"Fn::GetAtt": ["Pointer", "Value"]}}});
    let resources = json!({
        "Table": table(view),
        "Worker": function("worker", "arn:aws:iam::123456789012:role/worker"),
        "Mapping": resource("Lambda::EventSourceMapping", mapping),
        "Pointer": parameter("pointer", stream()),
        "Referrer": with(parameter("referrer", "{{resolve:ssm:pointer}}"), "DependsOn", "Pointer"),
        "Child": resource("CloudFormation::Stack", passed),
    });
    with(template(resources), "Outputs", json!({"Stream": {"Value": stream(), "Export": {"Name": "stream"}}}))
}

async fn live_stream(lab: &Lab) -> Value {
    lab.aws("dynamodb", "DescribeTable", json!({"TableName": "orders"})).await["Table"]["LatestStreamArn"].take()
}

async fn deployed() -> (Lab, Value) {
    let lab = Lab::new().await;
    lab.deploy(streaming(&lab, "NEW_IMAGE"), &[]).await.succeeds();
    let first = live_stream(&lab).await;
    (lab, first)
}

async fn all_follow(lab: &Lab, first: &Value) {
    let live = live_stream(lab).await;
    assert_ne!(live, *first);
    let mappings = lab.aws("lambda", "ListEventSourceMappings", json!({})).await;
    let sources: Vec<_> =
        mappings["EventSourceMappings"].as_array().unwrap().iter().map(|it| &it["EventSourceArn"]).collect();
    assert_eq!(sources, [&live]);
    assert_eq!(value_of(lab, "pointer").await, live);
    assert_eq!(value_of(lab, "nested").await, live);
    assert_eq!(value_of(lab, "referrer").await, live);
    assert_eq!(lab.stack(&["outputs"]).await.succeeds().output("Stream"), live);
    lab.stack(&["drift"]).await.succeeds();
    changes(&lab.deploy(streaming(lab, "NEW_IMAGE"), &[]).await.succeeds(), &[]);
}

#[tokio::test]
async fn readers_follow_a_failed_deploy_back() {
    let (lab, first) = deployed().await;
    lab.deploy(failing(&lab, &streaming(&lab, "KEYS_ONLY")), &[]).await.exits(1);
    all_follow(&lab, &first).await;
}

#[tokio::test]
async fn readers_that_the_failed_run_never_reached_follow_too() {
    let (lab, first) = deployed().await;
    lab.deploy(failing(&lab, &template(json!({"Table": table("KEYS_ONLY")}))), &["--no-rollback"]).await.exits(4);
    assert_eq!(value_of(&lab, "pointer").await, first);
    lab.run(&["rollback", "--dry-run"]).await.succeeds().says("gives Table.StreamArn a new value, Mapping follows");
    let rollback = lab.stack(&["rollback"]).await.succeeds();
    changes(
        &rollback,
        &[
            ("Child/Copy", "update"),
            ("Mapping", "replace"),
            ("Pointer", "update"),
            ("Referrer", "update"),
            ("Table", "update"),
        ],
    );
    all_follow(&lab, &first).await;
}

#[tokio::test]
async fn readers_follow_out_of_a_commit_window_and_back_to_a_revision() {
    let (lab, first) = deployed().await;
    lab.deploy(streaming(&lab, "KEYS_ONLY"), &["--no-commit"]).await.succeeds();
    lab.stack(&["rollback", "--uncommitted"]).await.succeeds();
    all_follow(&lab, &first).await;
    let second = live_stream(&lab).await;
    lab.deploy(streaming(&lab, "KEYS_ONLY"), &[]).await.succeeds();
    lab.stack(&["rollback", "--to", "previous"]).await.succeeds();
    all_follow(&lab, &second).await;
}

#[tokio::test]
async fn readers_follow_reverted_drift() {
    let (lab, first) = deployed().await;
    for stream in [json!({"StreamEnabled": false}), json!({"StreamEnabled": true, "StreamViewType": "KEYS_ONLY"})] {
        lab.aws("dynamodb", "UpdateTable", json!({"TableName": "orders", "StreamSpecification": stream})).await;
    }
    lab.stack(&["drift", "--revert"]).await.succeeds();
    all_follow(&lab, &first).await;
}

#[tokio::test]
async fn a_rollback_that_changes_an_imported_export_names_the_importer() {
    let (lab, _) = deployed().await;
    lab.write("user.json", template(json!({"Copy": parameter("imported", json!({"Fn::ImportValue": "stream"}))})));
    let deploy_user = ["deploy", "user.json", "--stack-name", "user"];
    let doomed = failing(&lab, &streaming(&lab, "KEYS_ONLY"));
    // An importer that was there before would have had the plan refused.
    lab.deploy(doomed, &["--no-rollback"]).await.exits(4);
    lab.run(&deploy_user).await.succeeds();
    lab.stack(&["rollback"]).await.exits(4).says("the stack `user` still has the old value of the export `stream`");
    lab.run(&deploy_user).await.succeeds();
    assert_eq!(value_of(&lab, "imported").await, live_stream(&lab).await);
}
