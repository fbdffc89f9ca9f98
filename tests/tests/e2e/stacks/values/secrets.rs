use backstay_tests::Lab;
use backstay_tests::http::Response;
use serde_json::{Value, json};

use super::super::{journal, log_group, resource, template, with};
use super::{fail, lose_state, only};

fn secret(properties: Value) -> Value {
    resource("SecretsManager::Secret", with(properties, "Name", "login"))
}

fn generated(length: u32) -> Value {
    only(secret(json!({"GenerateSecretString": {"PasswordLength": length}})))
}

fn stated(text: &str) -> Value {
    only(secret(json!({"SecretString": text})))
}

async fn at_stage(lab: &Lab, stage: &str) -> String {
    let reply = lab.aws("secretsmanager", "GetSecretValue", json!({"SecretId": "login", "VersionStage": stage})).await;
    reply["SecretString"].as_str().unwrap().to_owned()
}

async fn value(lab: &Lab) -> String {
    at_stage(lab, "AWSCURRENT").await
}

async fn rotated(template: &Value) -> Lab {
    let lab = Lab::new().await;
    lab.deploy(template, &[]).await.succeeds();
    lab.aws("secretsmanager", "PutSecretValue", json!({"SecretId": "login", "SecretString": "rotated"})).await;
    lab
}

#[tokio::test]
async fn a_rollback_moves_both_labels_back_and_journals_no_value() {
    let lab = rotated(&stated("placeholder")).await;
    lab.write("template.yaml", generated(30));
    lab.stack(&["plan"]).await.succeeds().says("It gets a new GenerateSecretString, over any that was rotated");
    fail(&lab, &generated(30), &[]).await.exits(1);
    assert_eq!([value(&lab).await, at_stage(&lab, "AWSPREVIOUS").await], ["rotated", "placeholder"]);
    assert!(!journal(&lab).contains("rotated"));
}

#[tokio::test]
async fn the_value_comes_back_after_a_kill_and_after_several_attempts() {
    let lab = rotated(&generated(20)).await;
    let held = lab.proxy.on("secretsmanager:UpdateSecret").hold_reply();
    lab.write("template.yaml", generated(30));
    let deploy = lab.spawn_stack(&["deploy"]);
    held.reached().await;
    deploy.kill().await;
    held.release();
    fail(&lab, &generated(40), &["--no-rollback"]).await.exits(4);
    assert_eq!(value(&lab).await.len(), 40);
    lab.stack(&["rollback"]).await.succeeds();
    assert_eq!(value(&lab).await, "rotated");
}

#[tokio::test]
async fn deploying_the_committed_template_after_a_failed_run_generates_nothing() {
    let lab = rotated(&generated(20)).await;
    fail(&lab, &generated(30), &["--no-rollback"]).await.exits(4);
    lab.deploy(generated(20), &[]).await.succeeds();
    assert_eq!(value(&lab).await, "rotated");
}

#[tokio::test]
async fn an_earlier_revision_has_its_own_value_and_one_that_differs_elsewhere_keeps_the_live_one() {
    let lab = rotated(&generated(20)).await;
    lab.deploy(generated(30), &[]).await.succeeds();
    let second = value(&lab).await;
    lab.deploy(generated(40), &[]).await.succeeds();
    let third = value(&lab).await;
    lab.stack(&["rollback", "--to", "2"]).await.succeeds();
    assert_eq!(value(&lab).await, second);
    lab.stack(&["rollback", "--to", "previous"]).await.succeeds();
    assert_eq!(value(&lab).await, third);
    lab.stack(&["rollback", "--to", "1"]).await.succeeds();
    assert_eq!(value(&lab).await, "rotated");

    let mut described = generated(20);
    described["Resources"]["It"]["Properties"]["Description"] = json!("more");
    lab.deploy(described, &[]).await.succeeds();
    lab.aws("secretsmanager", "PutSecretValue", json!({"SecretId": "login", "SecretString": "again"})).await;
    lab.stack(&["rollback", "--to", "1"]).await.succeeds();
    assert_eq!(value(&lab).await, "again");
}

#[tokio::test]
async fn a_version_that_is_gone_is_named_and_no_third_value_is_made() {
    let lab = rotated(&generated(20)).await;
    lab.deploy(generated(30), &[]).await.succeeds();
    let second = value(&lab).await;
    lab.proxy.on("secretsmanager:ListSecretVersionIds").always().answer(Response::json(200, &json!({"Versions": []})));
    lab.stack(&["rollback", "--to", "1"]).await.exits(4).says("`It` is not as it was");
    assert_eq!(value(&lab).await, second);
    fail(&lab, &generated(40), &[]).await.exits(4).says("no longer has the version");
}

#[tokio::test]
async fn adopting_writes_no_value_and_says_so() {
    let adopt = async |template: Value, property: &str| {
        let lab = rotated(&template).await;
        lose_state(&lab);
        let run = lab.deploy(&template, &["--adopt", "--dry-run"]).await.succeeds();
        run.says(&format!("It keeps its live {property}"));
        lab.deploy(&template, &["--adopt"]).await.succeeds();
        lab.deploy(&template, &[]).await.succeeds();
        assert_eq!(value(&lab).await, "rotated");
    };
    tokio::join!(adopt(generated(20), "GenerateSecretString"), adopt(stated("placeholder"), "SecretString"));
}

#[tokio::test]
async fn a_retained_secret_is_taken_back_with_its_value() {
    let kept = only(with(secret(json!({"SecretString": "placeholder"})), "DeletionPolicy", "Retain"));
    let lab = rotated(&kept).await;
    lab.deploy(template(json!({"Other": log_group("other")})), &[]).await.succeeds();
    lab.stack(&["rollback", "--to", "1", "--allow-data-loss"]).await.succeeds();
    assert_eq!(value(&lab).await, "rotated");
}

#[tokio::test]
async fn the_reader_of_a_resource_that_is_made_again_keeps_its_value_both_ways() {
    let reading = |class: &str| {
        let logs = resource("Logs::LogGroup", json!({"LogGroupName": "logs", "LogGroupClass": class}));
        let reader = secret(json!({"SecretString": "placeholder", "Description": {"Ref": "Logs"}}));
        template(json!({"Logs": logs, "It": reader}))
    };
    let lab = rotated(&reading("STANDARD")).await;
    let consent = ["--replace=Logs", "--allow-data-loss"];
    fail(&lab, &reading("INFREQUENT_ACCESS"), &consent).await.exits(1).says("Logs is made again, without the data");
    assert_eq!(value(&lab).await, "rotated");
    lab.deploy(reading("INFREQUENT_ACCESS"), &consent).await.succeeds();
    assert_eq!(value(&lab).await, "rotated");
}
