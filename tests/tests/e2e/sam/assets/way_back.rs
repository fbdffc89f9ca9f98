//! What a rollback needs is there before the first change, and stays.

use backstay_tests::Lab;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::super::{answer, answering};
use super::{function, keys, store};
use crate::stacks::{changes, failing, resource, template};

async fn release(lab: &Lab, word: &str, flags: &[&str]) {
    lab.write("src/app.py", answering(word));
    lab.deploy(function("f"), flags).await.succeeds();
}

async fn expire(lab: &Lab) {
    for key in keys(lab, "lab").await {
        lab.aws("s3", "DeleteObject", json!({"Bucket": store(lab), "Key": key})).await;
    }
}

async fn fail_with_new_code(lab: &Lab) {
    lab.write("src/app.py", answering("bad"));
    lab.deploy(failing(lab, &function("f")), &[]).await.exits(1).says("was rolled back");
}

/// As another tool would pack it.
fn zipped(word: &str) -> String {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("app.py", zip::write::SimpleFileOptions::default().unix_permissions(0o600)).unwrap();
    std::io::Write::write_all(&mut zip, answering(word).as_bytes()).unwrap();
    BASE64_STANDARD.encode(zip.finish().unwrap().into_inner())
}

async fn made_by_hand(lab: &Lab, live: &str, local: &str) {
    let mut input = function("f")["Resources"]["Function"]["Properties"].take();
    input["Code"] = json!({"ZipFile": zipped(live)});
    lab.aws("lambda", "CreateFunction", input).await;
    lab.write("src/app.py", answering(local));
    lab.write("template.yaml", function("f"));
}

#[tokio::test]
async fn an_idle_deploy_makes_one_listing_and_publishes_again_what_is_gone() {
    let lab = Lab::new().await;
    release(&lab, "good", &[]).await;
    lab.proxy.clear();
    // The listing does not wait for STS.
    let identity = lab.proxy.on("sts:*").hold_reply();
    let meanwhile = async {
        backstay_tests::eventually("the listing", async || lab.proxy.calls("s3:*").pop()).await;
        identity.release();
    };
    tokio::join!(release(&lab, "good", &[]), meanwhile);
    assert_eq!(lab.proxy.calls("s3:*").len(), 1);
    expire(&lab).await;
    release(&lab, "good", &[]).await;
    assert_eq!(keys(&lab, "lab").await.len(), 1);
}

#[tokio::test]
async fn old_code_that_is_gone_is_copied_from_the_function_or_the_run_is_refused() {
    let lab = Lab::new().await;
    release(&lab, "good", &[]).await;
    expire(&lab).await;
    fail_with_new_code(&lab).await;
    assert_eq!(answer(&lab, "f").await, "good ");
    lab.stack(&["drift"]).await.succeeds();

    expire(&lab).await;
    lab.proxy.clear();
    lab.proxy.on("s3:PUT *").always().answer(backstay_tests::http::Response::new(403, "text/xml", ""));
    lab.deploy(function("f"), &[]).await.exits(1).says("cannot be kept for a rollback");
    assert!(lab.proxy.calls("lambda:Update*").is_empty());
}

#[tokio::test]
async fn an_old_definition_that_is_gone_refuses_the_run_unless_it_does_without_a_rollback() {
    let lab = Lab::new().await;
    let properties = json!({"RoleArn": "arn:aws:iam::123456789012:role/any", "DefinitionS3Location": "flow.json"});
    let stack = template(json!({"Flow": resource("StepFunctions::StateMachine", properties)}));
    let flow = |name: &str| json!({"StartAt": name, "States": {name: {"Type": "Succeed"}}});
    lab.write("flow.json", flow("One"));
    lab.deploy(&stack, &[]).await.succeeds();
    expire(&lab).await;
    lab.write("flow.json", flow("Two"));
    lab.deploy(&stack, &[]).await.exits(1).says("a rollback of `Flow` would need").says("--no-rollback");
    assert!(lab.proxy.calls("*:UpdateStateMachine").is_empty());
    lab.deploy(&stack, &["--no-rollback"]).await.succeeds();
}

#[tokio::test]
async fn a_saved_plan_or_a_revision_whose_code_is_gone_is_refused_before_it_begins() {
    let lab = Lab::new().await;
    release(&lab, "one", &[]).await;
    release(&lab, "two", &[]).await;
    lab.write("src/app.py", answering("three"));
    lab.stack(&["plan", "--out", "plan.json"]).await.succeeds();
    expire(&lab).await;
    lab.proxy.clear();
    for command in [["deploy", "--plan", "plan.json"], ["rollback", "--to", "1"]] {
        lab.stack(&command).await.exits(1).says("no longer exists");
    }
    assert!(lab.proxy.calls("lambda:Update*").is_empty());
}

#[tokio::test]
async fn an_import_compares_the_code_and_publishes_what_it_records() {
    for (local, next) in [("live", &[][..]), ("local", &[("Function", "update")])] {
        let lab = Lab::new().await;
        made_by_hand(&lab, "live", local).await;
        lab.stack(&["import", "Function=f", "--template", "template.yaml"]).await.succeeds();
        assert_eq!(keys(&lab, "lab").await.len(), 1 + next.len());
        fail_with_new_code(&lab).await;
        assert_eq!(answer(&lab, "f").await, "live ");
        lab.write("src/app.py", answering(local));
        changes(&lab.deploy(function("f"), &[]).await.succeeds(), next);
        assert_eq!(answer(&lab, "f").await, format!("{local} "));
    }
}

#[tokio::test]
async fn adopted_code_that_differs_is_drift_and_comes_back_after_a_failed_deploy() {
    let lab = Lab::new().await;
    made_by_hand(&lab, "live", "local").await;
    lab.deploy(function("f"), &["--adopt"]).await.succeeds().says("runs other code");
    lab.stack(&["drift"]).await.exits(3);
    fail_with_new_code(&lab).await;
    assert_eq!(answer(&lab, "f").await, "live ");
}

#[tokio::test]
async fn gc_spares_a_saved_plan_and_a_namesake_in_another_state() {
    let lab = Lab::new().await;
    let bucket = format!("state-{}", lab.account);
    lab.aws("s3", "CreateBucket", json!({"Bucket": bucket})).await;
    lab.write("backstay.toml", format!("state = 's3://{bucket}'"));
    lab.write("src/app.py", answering("shared"));
    lab.deploy(function("twin"), &["--state", ".backstay"]).await.succeeds();
    let shared = keys(&lab, "lab").await.remove(0);
    for word in ["shared", "planned", "unwanted", "four", "five", "six", "seven"] {
        release(&lab, word, &[]).await;
    }
    lab.write("src/app.py", answering("planned"));
    lab.stack(&["plan", "--out", "plan.json"]).await.succeeds();
    let discarded: Value = lab.stack(&["gc", "--keep", "1"]).await.succeeds().json()["assets"].take();
    assert!(discarded != 0 && keys(&lab, "lab").await.contains(&shared));
    lab.stack(&["deploy", "--plan", "plan.json"]).await.succeeds();
    assert_eq!(answer(&lab, "f").await, "planned ");
}

#[tokio::test]
async fn an_import_compares_inline_code() {
    for (local, next) in [("live", &[][..]), ("local", &[("Function", "update")])] {
        let lab = Lab::new().await;
        made_by_hand(&lab, "live", local).await;
        let mut inline = function("f");
        inline["Resources"]["Function"]["Properties"]["Code"] = json!({"ZipFile": answering(local)});
        lab.write("template.yaml", &inline);
        lab.stack(&["import", "Function=f", "--template", "template.yaml"]).await.succeeds();
        changes(&lab.deploy(&inline, &[]).await.succeeds(), next);
        assert_eq!(answer(&lab, "f").await, format!("{local} "));
    }
}

#[tokio::test]
async fn uploaded_code_that_was_accepted_comes_back() {
    let lab = Lab::new().await;
    release(&lab, "good", &[]).await;
    lab.aws("lambda", "UpdateFunctionCode", json!({"FunctionName": "f", "ZipFile": zipped("hotfix")})).await;
    lab.stack(&["drift", "--accept"]).await.succeeds();
    fail_with_new_code(&lab).await;
    assert_eq!(answer(&lab, "f").await, "hotfix ");
}

#[tokio::test]
async fn uploaded_code_comes_back_where_no_upload_was_noted() {
    let lab = Lab::new().await;
    release(&lab, "good", &[]).await;
    let path = format!(".backstay/{}/{}/lab/journal.jsonl", lab.account, backstay_tests::REGION);
    let journal = std::fs::read_to_string(lab.dir().join(&path)).unwrap();
    assert!(journal.contains("(deployed)"));
    let unnoted = journal.replace("(deployed)", "Other");
    let records = unnoted.lines().map(|line| serde_json::from_str::<backstay_journal::Record>(line).unwrap());
    lab.write(&path, String::from_utf8(records.flat_map(|record| record.encode()).collect()).unwrap());
    lab.aws("lambda", "UpdateFunctionCode", json!({"FunctionName": "f", "ZipFile": zipped("hotfix")})).await;
    fail_with_new_code(&lab).await;
    assert_eq!(answer(&lab, "f").await, "hotfix ");
}

#[tokio::test]
async fn an_imported_state_machine_gets_its_own_definition_back() {
    let lab = Lab::new().await;
    let role = "arn:aws:iam::123456789012:role/any";
    let flow = |name: &str| json!({"StartAt": name, "States": {name: {"Type": "Succeed"}}});
    let input = json!({"name": "flow", "roleArn": role, "definition": flow("Live").to_string()});
    let arn = lab.aws("stepfunctions", "CreateStateMachine", input).await["stateMachineArn"].take();
    let properties = json!({"StateMachineName": "flow", "RoleArn": role, "DefinitionS3Location": "flow.json"});
    let stack = template(json!({"Flow": resource("StepFunctions::StateMachine", properties)}));
    lab.write("flow.json", flow("Local"));
    lab.write("template.yaml", &stack);
    lab.stack(&["import", &format!("Flow={}", arn.as_str().unwrap()), "--template", "template.yaml"]).await.succeeds();
    lab.deploy(failing(&lab, &stack), &[]).await.exits(1).says("was rolled back");
    let live = lab.aws("stepfunctions", "DescribeStateMachine", json!({"stateMachineArn": arn})).await;
    assert_eq!(live["definition"], flow("Live").to_string());
}

#[tokio::test]
async fn a_rollback_to_an_object_that_was_overwritten_does_not_claim_to_be_exact() {
    let lab = Lab::new().await;
    let stored = async |key: &str, word: &str| {
        let bucket = crate::providers::upload(&lab, key, &BASE64_STANDARD.decode(zipped(word)).unwrap()).await;
        let mut source = function("f");
        source["Resources"]["Function"]["Properties"]["Code"] = json!({"S3Bucket": bucket, "S3Key": key});
        source
    };
    lab.deploy(stored("one.zip", "good").await, &[]).await.succeeds();
    let second = failing(&lab, &stored("two.zip", "bad").await);
    lab.deploy(&second, &[]).await.exits(1);
    stored("one.zip", "other").await;
    lab.deploy(&second, &[]).await.exits(4).says("has other code than it had");
}
