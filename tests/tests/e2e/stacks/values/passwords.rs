use backstay_tests::Lab;
use serde_json::{Value, json};

use super::super::{resource, template, with};
use super::{fail, lose_state, only};

const PASSWORD: &str = "Tr0ub4dor-and-3";

fn sent(lab: &Lab) -> Vec<String> {
    let calls = lab.proxy.calls("*").into_iter();
    calls
        .filter(|call| String::from_utf8_lossy(&call.request.body).contains(PASSWORD))
        .map(|call| call.name())
        .collect()
}

fn database(storage: &str, class: &str) -> Value {
    let properties = json!({
        "DBInstanceIdentifier": "main", "Engine": "postgres", "DBInstanceClass": class, "AllocatedStorage": storage,
        "MasterUsername": "owner", "MasterUserPassword": PASSWORD,
    });
    resource("RDS::DBInstance", properties)
}

fn user(team: &str) -> Value {
    resource(
        "IAM::User",
        json!({"UserName": "ann", "Tags": [{"Key": "team", "Value": team}], "LoginProfile": {"Password": PASSWORD}}),
    )
}

#[tokio::test]
async fn a_password_is_not_sent_again_by_another_change_by_taking_back_or_by_adopting() {
    let check = async |first: Value, second: Value| {
        let lab = Lab::new().await;
        let [first, second] = [first, second].map(|it| only(with(it, "DeletionPolicy", "Retain")));
        lab.deploy(&first, &[]).await.succeeds();
        assert_eq!(sent(&lab).len(), 1);
        lab.proxy.clear();
        lab.deploy(&second, &[]).await.succeeds();
        lab.deploy(template(json!({"Other": resource("SNS::Topic", json!({}))})), &[]).await.succeeds();
        lab.stack(&["rollback", "--to", "1"]).await.succeeds();
        lose_state(&lab);
        lab.deploy(&second, &["--adopt"]).await.succeeds();
        assert_eq!(sent(&lab), [""; 0]);
    };
    tokio::join!(check(database("20", "db.t4g.micro"), database("20", "db.t4g.small")), check(user("a"), user("b")));
}

#[tokio::test]
async fn a_connection_sends_its_credentials_only_when_they_change() {
    let connection = |description: &str, user: &str| {
        let auth = json!({"BasicAuthParameters": {"Username": user, "Password": PASSWORD}});
        let properties = json!({"AuthorizationType": "BASIC", "AuthParameters": auth, "Description": description});
        only(resource("Events::Connection", properties))
    };
    let lab = Lab::new().await;
    lab.deploy(connection("one", "ann"), &[]).await.succeeds();
    lab.proxy.clear();
    lab.deploy(connection("two", "ann"), &[]).await.succeeds();
    assert_eq!(sent(&lab), [""; 0]);
    lab.deploy(connection("two", "bob"), &[]).await.succeeds();
    assert_eq!(sent(&lab), ["events:UpdateConnection"]);
}

#[tokio::test]
async fn grown_storage_is_marked_left_out_of_the_rollback_and_named() {
    let lab = Lab::new().await;
    lab.deploy(only(database("20", "db.t4g.micro")), &[]).await.succeeds();
    let grown = only(database("50", "db.r6g.large"));
    lab.deploy(&grown, &["--dry-run"]).await.succeeds().says("AWS cannot take back the change to AllocatedStorage");
    fail(&lab, &grown, &[]).await.exits(1).says("It keeps any change to AllocatedStorage");
    let live = lab.aws("rds", "DescribeDBInstances", json!({})).await["DBInstances"][0].take();
    assert_eq!([&live["AllocatedStorage"], &live["DBInstanceClass"]], [&json!(50), &json!("db.t4g.micro")]);
    lab.deploy(&grown, &[]).await.succeeds();
    lab.stack(&["drift"]).await.succeeds();
}

#[tokio::test]
async fn a_bucket_is_not_replaced_to_take_its_object_lock_back() {
    let versioned = json!({"BucketName": "values-locked", "VersioningConfiguration": {"Status": "Enabled"}});
    let lab = Lab::new().await;
    lab.deploy(only(resource("S3::Bucket", versioned.clone())), &[]).await.succeeds();
    lab.proxy.on("s3:PUT *object-lock*").always().answer(backstay_tests::http::Response::json(200, &json!({})));
    let locked = only(resource("S3::Bucket", with(versioned, "ObjectLockEnabled", true)));
    fail(&lab, &locked, &[]).await.exits(1).says("It keeps any change to ObjectLockEnabled");
    assert_eq!(lab.inventory().await.names(), ["bucket values-locked"]);
}

#[tokio::test]
async fn a_rolled_back_attachment_leaves_the_secret_with_the_keys_that_it_had() {
    let text = r#"{"password": "p", "engine": "mine", "port": 1}"#;
    let login = resource("SecretsManager::Secret", json!({"Name": "login", "SecretString": text}));
    let mut stack = template(json!({"Main": database("20", "db.t4g.micro"), "Login": login}));
    let lab = Lab::new().await;
    lab.deploy(&stack, &[]).await.succeeds();
    let link = json!({"SecretId": {"Ref": "Login"}, "TargetId": {"Ref": "Main"}, "TargetType": "AWS::RDS::DBInstance"});
    stack["Resources"]["Link"] = resource("SecretsManager::SecretTargetAttachment", link);
    fail(&lab, &stack, &[]).await.exits(1);
    assert_eq!(lab.aws("secretsmanager", "GetSecretValue", json!({"SecretId": "login"})).await["SecretString"], text);
}
