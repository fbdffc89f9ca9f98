//! Events, summaries and annotations.

use serde_json::json;

use super::{SECRET, json_lines, lab, read, refuse_second, run_with};

#[tokio::test]
async fn events_tell_a_failure_and_its_rollback_without_the_secret() {
    let lab = lab().await;
    refuse_second(&lab);
    let secret = format!("Secret={SECRET}");
    let run = lab.stack(&["deploy", "-p", &secret, "--events", "events", "--summary", "summary"]).await.exits(1);
    assert_eq!(run.json()["rolledBack"], true);

    let (text, summary) = (read(&lab, "events"), read(&lab, "summary"));
    assert!(!text.contains(SECRET) && !text.contains("{{backstay:") && !summary.contains(SECRET), "{text}{summary}");
    assert!(summary.contains("failed, and was rolled back") && summary.contains("**** will not do"), "{summary}");
    let events = json_lines(&text);
    assert!(events.iter().all(|event| event["v"] == 1 && event["at"].is_string()));
    let told = events.iter().filter(|event| event["event"] != "planned").map(|event| {
        let words = ["event", "kind", "operation", "id"].into_iter().filter_map(|key| event[key].as_str());
        words.collect::<Vec<_>>().join(" ")
    });
    let expected = "started, began deploy, working create First, done create First, working create Second, \
                    failed create Second, diagnostic, began rollback, rolled-back, working delete First, \
                    done delete First, finished";
    assert_eq!(told.collect::<Vec<_>>().join(", "), expected);
    assert_eq!((&events[1]["stack"], &events[1]["plan"]["changes"][0]["id"]), (&json!("lab"), &json!("First")));
    assert_eq!(events.last().unwrap()["exitCode"], 1);
}

#[tokio::test]
async fn stdout_has_one_owner_and_a_bad_path_costs_no_deploy() {
    let lab = lab().await;
    let clash = lab.stack(&["deploy", "--events", "-"]).await.exits(2).says("both need stdout");
    assert!(clash.json()["error"].is_string());
    lab.stack(&["deploy", "--summary", "no/such/folder"]).await.exits(1).says("no/such/folder");
    assert!(lab.proxy.names().is_empty());

    let run = run_with(&lab, &["deploy", "--events", "-"], &[]).await.succeeds();
    assert_eq!(json_lines(&run.stdout).last().unwrap()["result"]["outputs"], json!({"Text": "one"}));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_under_the_events_does_not_stop_a_deploy() {
    let run = lab().await.stack(&["deploy", "--events", "/dev/full"]).await.succeeds();
    assert_eq!((run.actions().len(), run.stderr.matches("is cut short").count()), (2, 1), "{run}");
}

#[tokio::test]
async fn the_summaries_of_a_plan_and_of_drift_keep_text_as_text() {
    let lab = lab().await;
    lab.stack(&["deploy"]).await.succeeds();
    let (text, shown) = ("` <img src=x>\n# @all", r#"`` "` <img src=x>\n# @all" ``"#);
    let plan = run_with(&lab, &["plan", "-p", &format!("Text={text}"), "--summary", "-"], &[]).await.succeeds();
    assert!(plan.stdout.starts_with("## backstay plan `lab`: 1 update\n"), "{plan}");
    assert!(plan.stdout.contains(&format!("  - `Value`: `\"one\"` → {shown}\n")), "{plan}");

    let described =
        crate::stacks::with(crate::stacks::parameter("first", "one")["Properties"].take(), "Description", text);
    lab.deploy(crate::stacks::template(json!({"First": crate::stacks::resource("SSM::Parameter", described)})), &[])
        .await
        .succeeds();
    let edit = json!({"Name": "first", "Type": "String", "Value": "one", "Description": "two", "Overwrite": true});
    lab.aws("ssm", "PutParameter", edit).await;
    let drift = run_with(&lab, &["drift", "--summary", "-"], &[]).await.exits(3);
    assert!(drift.stdout.starts_with("## backstay drift `lab`: 1 drifted\n"), "{drift}");
    assert!(
        drift.stdout.contains(&format!("  - `Description`: expected {shown}, found `\"two\"` at `template.yaml:1`\n")),
        "{drift}"
    );
}

#[tokio::test]
async fn a_summary_sets_data_loss_and_permissions_apart() {
    let lab = lab().await;
    let table = json!({"Type": "AWS::DynamoDB::Table", "Properties": {
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
    }});
    lab.deploy(json!({"Resources": {"Table": table}}), &[]).await.succeeds();
    let statement = json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"});
    let document = json!({"Version": "2012-10-17", "Statement": [statement]});
    let policy = json!({"Type": "AWS::IAM::ManagedPolicy", "Properties": {"PolicyDocument": document}});
    lab.write("template.yaml", json!({"Resources": {"Policy": policy}}));
    let plan = run_with(&lab, &["plan", "--summary", "-"], &[]).await.succeeds();
    let section = |title: &str| plan.stdout.split("### ").find(|part| part.starts_with(title)).unwrap_or_default();
    assert!(section("Data loss").contains("`Table`") && !section("Data loss").contains("`Policy`"), "{plan}");
    assert!(section("IAM").contains("s3:GetObject"), "{plan}");
}

#[tokio::test]
async fn under_github_actions_an_error_is_annotated_on_stderr_with_its_place_in_the_repository() {
    let lab = lab().await;
    lab.write("infra/bad.yaml", "Resources:\n  Queue:\n    Type: \"AWS::SQS::Queu\\n::warning::planted\"\n");
    let (file, workspace) = (lab.dir().join("infra/bad.yaml"), lab.dir().to_str().unwrap());
    let args = ["validate", file.to_str().unwrap(), "--json"];
    let run = run_with(&lab, &args, &[("GITHUB_ACTIONS", "true"), ("GITHUB_WORKSPACE", workspace)]).await.exits(1);
    assert!(run.json()["error"].is_string());
    let commands: Vec<_> = run.stderr.lines().filter(|line| line.trim_start().starts_with("::")).collect();
    assert_eq!(commands.len(), 1, "{run}");
    assert!(commands[0].starts_with("::error title=backstay,file=infra/bad.yaml,line=3,col=11::"), "{run}");
    assert!(!run_with(&lab, &args, &[]).await.exits(1).stderr.contains("::error"));
}
