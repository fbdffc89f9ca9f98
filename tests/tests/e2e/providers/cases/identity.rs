use backstay_tests::Lab;
use serde_json::json;

use super::{Case, case, first_tags, second_tags};
use crate::providers::{fixture, policy, role, trust};

async fn principals(lab: &Lab) {
    role(lab, "one").await;
    role(lab, "two").await;
    lab.aws("iam", "CreateUser", json!({"UserName": "ann"})).await;
    lab.aws("iam", "CreateGroup", json!({"GroupName": "staff"})).await;
}

#[tokio::test]
async fn iam_role() {
    let lab = Lab::new().await;
    let allow = |action| policy(action, &json!({}));
    for name in ["one", "two"] {
        fixture(&lab, "IAM::ManagedPolicy", json!({"ManagedPolicyName": name, "PolicyDocument": allow("s3:*")})).await;
    }
    let arn = |name| format!("arn:aws:iam::<account>:policy/{name}");
    let inline = |name, action| json!({"PolicyName": name, "PolicyDocument": allow(action)});
    let least =
        json!({"RoleName": "worker", "Path": "/app/", "AssumeRolePolicyDocument": trust("lambda.amazonaws.com")});
    let first = json!({
        "Description": "first", "MaxSessionDuration": 7200, "PermissionsBoundary": arn("one"), "Tags": first_tags(),
        "ManagedPolicyArns": [arn("one")], "Policies": [inline("kept", "s3:Get*"), inline("gone", "sqs:*")],
    });
    let second = json!({
        "Description": "second", "PermissionsBoundary": arn("two"), "Tags": second_tags(),
        "AssumeRolePolicyDocument": trust("ec2.amazonaws.com"),
        "ManagedPolicyArns": [arn("two")], "Policies": [inline("kept", "s3:Put*"), inline("new", "sns:*")],
    });
    let returns = json!({"Ref": "worker", "Arn": "arn:aws:iam::<account>:role/app/worker"});
    // The emulator ignores the empty description that clears one.
    Case { returns, emulator_differs: &["Description"], ..case("IAM::Role", least, first, second) }.run(&lab).await;
}

#[tokio::test]
async fn iam_managed_policy() {
    let lab = Lab::new().await;
    principals(&lab).await;
    let least = json!({
        "ManagedPolicyName": "reader",
        "Path": "/app/",
        "Description": "reads",
        "PolicyDocument": policy("s3:List*", &json!({})),
    });
    let first = json!({"Roles": ["one"], "Users": ["ann"], "PolicyDocument": policy("s3:Get*", &json!({}))});
    let second = json!({"Roles": ["two"], "Groups": ["staff"], "PolicyDocument": policy("s3:Put*", &json!({}))});
    let returns = json!({"Ref": "arn:aws:iam::<account>:policy/app/reader", "AttachmentCount": 2});
    Case { returns, ..case("IAM::ManagedPolicy", least, first, second) }.run(&lab).await;
}

#[tokio::test]
async fn iam_policy() {
    let lab = Lab::new().await;
    principals(&lab).await;
    let least = json!({"PolicyName": "access", "Roles": ["one"], "PolicyDocument": policy("s3:List*", &json!({}))});
    let first = json!({"Roles": ["one", "two"], "Users": ["ann"]});
    let second = json!({"PolicyName": "renamed", "Groups": ["staff"], "PolicyDocument": policy("s3:Put*", &json!({}))});
    case("IAM::Policy", least, first, second).run(&lab).await;
    assert_eq!(lab.aws("iam", "ListRolePolicies", json!({"RoleName": "one"})).await["PolicyNames"], json!([]));
}
