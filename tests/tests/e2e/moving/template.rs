//! `export --template`.

use backstay_tests::Lab;
use backstay_tests::http::Response;
use serde_json::{Value, json};

async fn export(lab: &Lab, flags: &[&str], code: i32) -> Value {
    lab.stack(&[&["export", "--template"], flags].concat()).await.exits(code).json()["template"].clone()
}

/// Deploys into an account of its own, and finds no drift there.
async fn copy(template: &Value, flags: &[&str]) -> Lab {
    let lab = Lab::new().await;
    lab.deploy(template, flags).await.succeeds();
    lab.stack(&["drift"]).await.succeeds();
    lab
}

fn parameter(name: &str, value: &Value) -> Value {
    json!({"Type": "AWS::SSM::Parameter", "Properties": {"Name": name, "Type": "String", "Value": value}})
}

async fn overwrite(lab: &Lab, name: &str, value: &str) {
    lab.aws("ssm", "PutParameter", json!({"Name": name, "Value": value, "Type": "String", "Overwrite": true})).await;
}

/// Edits a place where nobody keeps secrets.
async fn describe(lab: &Lab, name: &str, text: &str) {
    let input = json!({"Name": name, "Value": "1", "Description": text, "Type": "String", "Overwrite": true});
    lab.aws("ssm", "PutParameter", input).await;
}

#[tokio::test]
async fn a_stack_of_every_core_type_deploys_into_another_account_without_drift() {
    for named in ["-pNamed=no", "-pNamed=yes"] {
        let lab = Lab::new().await;
        lab.deploy(include_str!("../stacks/everything.yaml"), &[named, "-pVersion=1", "-pFail=no"]).await.succeeds();
        let template = export(&lab, &[], 0).await;
        for local in [lab.account.as_str(), "us-east-1", "arn:aws:", "backstay:", "lab-"] {
            assert!(!template.to_string().contains(local), "{local} in {template:#}");
        }
        let resources = &template["Resources"];
        assert_eq!(resources.as_object().unwrap().len(), 20);
        assert_eq!(resources["Function"]["Properties"]["Role"], json!({"Fn::GetAtt": ["Role", "Arn"]}));
        assert_eq!(resources["Setting"]["Properties"]["Value"], json!({"Ref": "Table"}));
        assert_eq!(resources["Mapping"]["DependsOn"], json!(["InlinePolicy"]));
        assert_eq!(export(&copy(&template, &[]).await, &[], 0).await, template);
    }
}

#[tokio::test]
async fn live_text_stays_text_and_secrets_become_parameters() {
    let lab = Lab::new().await;
    let resources = json!({
        "Hidden": parameter("hidden", &json!({"Ref": "Word"})),
        "Script": parameter("script", &json!("1")),
        "Vault": {"Type": "AWS::SecretsManager::Secret", "Properties": {"SecretString": "in-clear"}},
    });
    let source = json!({"Parameters": {"Word": {"Type": "String", "NoEcho": true}}, "Resources": resources});
    lab.deploy(source, &["-pWord=swordfish"]).await.succeeds();
    overwrite(&lab, "hidden", "rotated").await;
    describe(&lab, "script", &format!("${{HOME}} ${{!x}} {}", lab.account)).await;

    lab.run(&["export", "--template", "--out", "live.json"]).await.succeeds().says("Wrote live.json");
    let text = std::fs::read_to_string(lab.dir().join("live.json")).unwrap();
    assert!(["swordfish", "rotated", "in-clear"].iter().all(|secret| !text.contains(secret)), "{text}");
    let template: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(template["Parameters"]["HiddenValue"]["NoEcho"], true, "{text}");
    let other = copy(&template, &["-pHiddenValue=first-word", "-pVaultSecretString=second-word"]).await;
    let named = json!({"ParameterFilters": [{"Key": "Name", "Values": ["script"]}]});
    let script = other.aws("ssm", "DescribeParameters", named).await;
    assert_eq!(script["Parameters"][0]["Description"], format!("${{HOME}} ${{!x}} {}", other.account));
}

#[tokio::test]
async fn what_cannot_be_read_or_written_is_named_and_the_rest_is_exported() {
    let lab = Lab::new().await;
    let [kept, gone, sly] = ["kept", "gone", "sly"].map(|name| parameter(name, &json!("1")));
    let resources = json!({"Kept": kept, "Gone": gone, "Sly": sly, "News": {"Type": "AWS::SNS::Topic"}});
    lab.deploy(json!({"Resources": resources}), &[]).await.succeeds();
    describe(&lab, "sly", "{{resolve:ssm:kept}}").await;
    lab.aws("ssm", "DeleteParameter", json!({"Name": "gone"})).await;
    lab.proxy.on("sns:*").always().answer(Response::query_error(403, "AuthorizationError", "not for you"));
    let run = lab.stack(&["export", "--template"]).await.exits(4);
    let run = run.says("lacks Gone").says("lacks News").says("not for you").says("dynamic reference");
    assert_eq!(run.json()["template"]["Resources"], json!({"Kept": parameter("kept", &json!("1"))}));
}

#[tokio::test]
async fn a_search_by_tag_or_type_needs_no_stack() {
    let lab = Lab::new().await;
    for (name, team) in [("dead", "shop"), ("other", "bank")] {
        lab.aws("sqs", "CreateQueue", json!({"QueueName": name, "tags": {"team": team}})).await;
    }
    let redrive =
        json!({"deadLetterTargetArn": format!("arn:aws:sqs:us-east-1:{}:dead", lab.account), "maxReceiveCount": 3});
    let attributes = json!({"RedrivePolicy": redrive.to_string()});
    lab.aws("sqs", "CreateQueue", json!({"QueueName": "jobs", "Attributes": attributes, "tags": {"team": "shop"}}))
        .await;
    lab.aws("sns", "CreateTopic", json!({"Name": "news", "Tags": [{"Key": "team", "Value": "shop"}]})).await;
    let ids = |template: &Value| json!(template["Resources"].as_object().unwrap().keys().collect::<Vec<_>>());

    let by_tag = export(&lab, &["--tag", "team=shop"], 0).await;
    assert_eq!(ids(&by_tag), json!(["NewsTopic", "DeadQueue", "JobsQueue"]));
    let target = &by_tag["Resources"]["JobsQueue"]["Properties"]["RedrivePolicy"]["deadLetterTargetArn"];
    assert_eq!(*target, json!({"Fn::GetAtt": ["DeadQueue", "Arn"]}), "{by_tag:#}");
    copy(&by_tag, &[]).await;
    lab.aws("sqs", "CreateQueue", json!({"QueueName": "untagged"})).await;
    let by_type = export(&lab, &["--type", "AWS::SQS::Queue"], 0).await;
    assert_eq!(ids(&by_type), json!(["DeadQueue", "JobsQueue", "OtherQueue", "UntaggedQueue"]));
    lab.run(&["export", "--template", "--type", "AWS::SQS::Queu"]).await.exits(2).says("AWS::SQS::Queue");

    let strange = json!({"ResourceARN": "arn:aws:novel:::thing/1", "Tags": [{"Key": "team", "Value": "shop"}]});
    let listing = Response::json(200, &json!({"ResourceTagMappingList": [strange]}));
    lab.proxy.on("*:GetResources").always().answer(listing);
    lab.run(&["export", "--template", "--tag", "team=shop"]).await.exits(4).says("lacks arn:aws:novel:::thing/1");
}

#[tokio::test]
async fn a_search_drops_generated_names_and_asks_for_the_code_of_a_function() {
    let lab = Lab::new().await;
    lab.deploy(include_str!("../stacks/everything.yaml"), &["-pNamed=no", "-pVersion=1", "-pFail=no"]).await.succeeds();
    let template = export(&lab, &["--tag", "backstay:stack=lab"], 0).await;
    assert_eq!(template["Resources"]["Rule"]["Properties"]["EventBusName"], json!({"Ref": "Bus"}), "{template:#}");
    let function = &template["Resources"]["Function"]["Properties"];
    assert_eq!(function["Role"], json!({"Fn::GetAtt": ["Role", "Arn"]}), "{template:#}");
    assert_eq!(
        (&function["FunctionName"], &function["Code"]["S3Key"]),
        (&Value::Null, &json!({"Ref": "FunctionCodeS3Key"}))
    );
}
