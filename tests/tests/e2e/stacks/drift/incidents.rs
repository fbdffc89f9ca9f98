//! The edits that people make in an incident: code, switches, definitions and resource policies.

use backstay_tests::{Lab, REGION, eventually};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::providers::code::package;
use crate::providers::upload;
use crate::stacks::{failing, function, journal, policy, queue, queue_url, resource, template, with};

const ROLE: &str = "arn:aws:iam::123456789012:role/runner";

/// `Id.Path` of each difference.
async fn drifted(lab: &Lab) -> Vec<String> {
    let run = lab.stack(&["drift"]).await;
    let mut paths = Vec::new();
    for each in run.json()["resources"].as_array().unwrap() {
        let path =
            |difference: &Value| format!("{}.{}", each["id"].as_str().unwrap(), difference["path"].as_str().unwrap());
        paths.extend(each["differences"].as_array().unwrap().iter().map(path));
    }
    run.exits(if paths.is_empty() { 0 } else { 3 });
    paths
}

async fn reverts(lab: &Lab, paths: &[&str]) {
    assert_eq!(drifted(lab).await, paths);
    lab.stack(&["drift", "--revert", "--yes"]).await.succeeds();
}

fn grant(id: &str) -> Value {
    policy(json!({"Sid": id, "Principal": {"AWS": "111122223333"}, "Action": "*", "Resource": "*"}))
}

/// The ids of a policy's statements.
fn ids(text: &Value) -> Vec<String> {
    let policy: Value = serde_json::from_str(text.as_str().unwrap_or_default()).unwrap_or_default();
    policy["Statement"].as_array().into_iter().flatten().map(|one| one["Sid"].as_str().unwrap().to_owned()).collect()
}

fn bucket(lab: &Lab) -> String {
    format!("shelf-{}", lab.account)
}

fn arn(lab: &Lab, service: &str, name: &str) -> String {
    format!("arn:aws:{service}:{REGION}:{}:{name}", lab.account)
}

async fn put_bucket_policy(lab: &Lab, policy: &Value) {
    lab.aws("s3", "PutBucketPolicy", json!({"Bucket": bucket(lab), "Policy": policy.to_string()})).await;
}

async fn bucket_policy(lab: &Lab) -> Vec<String> {
    ids(&lab.try_aws("s3", "GetBucketPolicy", json!({"Bucket": bucket(lab)})).await.unwrap_or_default()["Policy"])
}

async fn permit(lab: &Lab, function: &str, id: &str) {
    let input =
        json!({"FunctionName": function, "StatementId": id, "Action": "lambda:InvokeFunction", "Principal": "*"});
    lab.aws("lambda", "AddPermission", input).await;
}

async fn function_policy(lab: &Lab) -> Vec<String> {
    ids(&lab.try_aws("lambda", "GetPolicy", json!({"FunctionName": "worker"})).await.unwrap_or_default()["Policy"])
}

async fn upload_hotfix(lab: &Lab) {
    let zip = BASE64_STANDARD.encode(package("def handler(event, context): return 'hotfix'"));
    lab.aws("lambda", "UpdateFunctionCode", json!({"FunctionName": "worker", "ZipFile": zip})).await;
}

/// Just after an update, the emulator can lose the process that was to run the code. That is no answer.
async fn answer(lab: &Lab) -> Value {
    eventually("the function's code runs", async || {
        let reply = lab.aws("lambda", "Invoke", json!({"FunctionName": "worker"})).await;
        let payload = BASE64_STANDARD.decode(reply["Payload"].as_str().unwrap()).unwrap();
        let answer: Value = serde_json::from_slice(&payload).unwrap();
        (!answer.to_string().contains("Worker process exited immediately")).then_some(answer)
    })
    .await
}

/// A stack of one function, with these properties over the usual ones.
fn worker(more: &Value) -> Value {
    let mut worker = function("worker", ROLE);
    worker["Properties"].as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    template(json!({"Worker": worker}))
}

#[tokio::test]
async fn a_policy_put_by_hand_is_reverted_on_every_holder_and_a_rollback_puts_it_back() {
    let lab = Lab::new().await;
    let version = json!({"Fn::GetAtt": ["Version", "Version"]});
    let alias = json!({"FunctionName": {"Ref": "Worker"}, "Name": "live", "FunctionVersion": version});
    let resources = json!({
        "Alias": resource("Lambda::Alias", alias),
        "Bucket": resource("S3::Bucket", json!({"BucketName": bucket(&lab)})),
        "Queue": queue("jobs"),
        "Secret": resource("SecretsManager::Secret", json!({"Name": "key"})),
        "Stream": resource("Kinesis::Stream", json!({"Name": "flow", "ShardCount": 1})),
        "Topic": resource("SNS::Topic", json!({"TopicName": "news"})),
        "Version": resource("Lambda::Version", json!({"FunctionName": {"Ref": "Worker"}})),
        "Worker": function("worker", ROLE),
    });
    lab.deploy(template(resources), &[]).await.succeeds();
    assert_eq!(drifted(&lab).await, [""; 0]);

    let (text, url) = (grant("Hand").to_string(), queue_url(&lab, "jobs").await);
    let (topic, stream) = (arn(&lab, "sns", "news"), arn(&lab, "kinesis", "stream/flow"));
    put_bucket_policy(&lab, &grant("Hand")).await;
    lab.aws("sqs", "SetQueueAttributes", json!({"QueueUrl": url, "Attributes": {"Policy": text}})).await;
    lab.aws("secretsmanager", "PutResourcePolicy", json!({"SecretId": "key", "ResourcePolicy": text})).await;
    let reading = json!({"Sid": "Hand", "Principal": {"AWS": "111122223333"}, "Action": "kinesis:GetRecords"});
    let reading = policy(with(reading, "Resource", stream.as_str())).to_string();
    lab.aws("kinesis", "PutResourcePolicy", json!({"ResourceARN": stream, "Policy": reading})).await;
    lab.aws("sns", "SetTopicAttributes", json!({"TopicArn": topic, "AttributeName": "Policy", "AttributeValue": text}))
        .await;
    permit(&lab, "worker", "Hand").await;
    permit(&lab, "worker:live", "OnAlias").await;
    let holding = async || {
        let of_queue = json!({"QueueUrl": url, "AttributeNames": ["All"]});
        let of_stream = lab.try_aws("kinesis", "GetResourcePolicy", json!({"ResourceARN": stream})).await;
        let policies = [
            bucket_policy(&lab).await,
            ids(&lab.aws("sqs", "GetQueueAttributes", of_queue).await["Attributes"]["Policy"]),
            ids(&lab.aws("secretsmanager", "GetResourcePolicy", json!({"SecretId": "key"})).await["ResourcePolicy"]),
            ids(&of_stream.unwrap_or_default()["Policy"]),
            ids(&lab.aws("sns", "GetTopicAttributes", json!({"TopicArn": topic})).await["Attributes"]["Policy"]),
            function_policy(&lab).await,
        ];
        policies.map(|ids| ids.contains(&"Hand".to_owned()))
    };

    let paths = ["Alias", "Bucket", "Queue", "Secret", "Stream", "Topic", "Worker"].map(|id| format!("{id}.(Policy)"));
    reverts(&lab, &paths.each_ref().map(String::as_str)).await;
    assert_eq!(holding().await, [false; 6]);
    lab.stack(&["rollback", "--to", "previous", "--yes"]).await.succeeds();
    assert_eq!(holding().await, [true; 6]);
}

#[tokio::test]
async fn what_this_stack_or_another_declares_is_no_drift_and_outlives_a_revert() {
    let lab = Lab::new().await;
    let permission = |function: &str| {
        let properties =
            json!({"FunctionName": function, "Action": "lambda:InvokeFunction", "Principal": "s3.amazonaws.com"});
        resource("Lambda::Permission", properties)
    };
    let resources = json!({
        "Bucket": resource("S3::Bucket", json!({"BucketName": bucket(&lab)})),
        "Own": with(permission("worker"), "DependsOn", "Worker"),
        "Queue": queue("jobs"),
        "Topic": resource("SNS::Topic", json!({"TopicName": "news"})),
        "TopicPolicy": resource("SNS::TopicPolicy", json!({"Topics": [{"Ref": "Topic"}], "PolicyDocument": grant("Own")})),
        "Worker": function("worker", ROLE),
    });
    lab.deploy(template(resources), &[]).await.succeeds();
    let queues = json!([queue_url(&lab, "jobs").await]);
    let theirs = json!({
        "OnBucket": resource("S3::BucketPolicy", json!({"Bucket": bucket(&lab), "PolicyDocument": grant("Theirs")})),
        "OnQueue": resource("SQS::QueuePolicy", json!({"Queues": queues, "PolicyDocument": grant("Theirs")})),
        "OnWorker": permission(&arn(&lab, "lambda", "function:worker")),
    });
    lab.write("other.json", template(theirs));
    lab.run(&["deploy", "other.json", "--stack-name", "other"]).await.succeeds();
    assert_eq!(drifted(&lab).await, [""; 0]);

    let declared = function_policy(&lab).await;
    permit(&lab, "worker", "Hand").await;
    reverts(&lab, &["Worker.(Policy)"]).await;
    assert_eq!((declared.len(), function_policy(&lab).await), (2, declared));
    lab.run(&["drift", "--stack-name", "other"]).await.succeeds();

    // Without the other stack's journal there is no telling whose the statements are.
    lab.write(&format!(".backstay/{}/{REGION}/other/journal.jsonl", lab.account), "damaged\ndamaged\n");
    lab.stack(&["drift", "--revert", "--yes"]).await.exits(4).says("other stacks");
    assert_eq!((bucket_policy(&lab).await, function_policy(&lab).await.len()), (vec!["Theirs".to_owned()], 2));
}

#[tokio::test]
async fn what_a_service_adds_to_a_buckets_policy_is_no_drift_and_outlives_a_revert() {
    let delivery = json!({"Service": "delivery.logs.amazonaws.com"});
    let added = json!({"Sid": "AWSLogDeliveryWrite", "Effect": "Allow", "Principal": delivery, "Action": "s3:PutObject", "Resource": "*"});
    for (own, path) in [(&[][..], "Bucket.(Policy)"), (&["Own"], "Policy.PolicyDocument.Statement[Hand]")] {
        let lab = Lab::new().await;
        let mut resources = json!({"Bucket": resource("S3::Bucket", json!({"BucketName": bucket(&lab)}))});
        for id in own {
            resources["Policy"] =
                resource("S3::BucketPolicy", json!({"Bucket": {"Ref": "Bucket"}, "PolicyDocument": grant(id)}));
        }
        lab.deploy(template(resources), &[]).await.succeeds();
        let live = |ids: &[&str]| {
            let statements = ids.iter().map(|id| grant(id)["Statement"][0].take()).chain([added.clone()]);
            with(grant(""), "Statement", statements.collect::<Value>())
        };
        put_bucket_policy(&lab, &live(own)).await;
        assert_eq!(drifted(&lab).await, [""; 0]);
        put_bucket_policy(&lab, &live(&[own, &["Hand"]].concat())).await;
        reverts(&lab, &[path]).await;
        assert_eq!(bucket_policy(&lab).await, [own, &["AWSLogDeliveryWrite"]].concat());
    }
}

#[tokio::test]
async fn a_revert_of_a_bus_policy_leaves_the_statement_of_a_sibling() {
    let lab = Lab::new().await;
    let statement = |id: &str| json!({"StatementId": id, "Action": "events:PutEvents", "Principal": "111122223333"});
    let sibling = resource("Events::EventBusPolicy", with(statement("Own"), "EventBusName", json!({"Ref": "Bus"})));
    let resources = json!({"Bus": resource("Events::EventBus", json!({"Name": "orders"})), "Policy": sibling});
    lab.deploy(template(resources), &[]).await.succeeds();
    lab.aws("events", "PutPermission", with(statement("Hand"), "EventBusName", "orders")).await;
    reverts(&lab, &["Bus.Policy"]).await;
    assert_eq!(ids(&lab.aws("events", "DescribeEventBus", json!({"Name": "orders"})).await["Policy"]), ["Own"]);
}

#[tokio::test]
async fn a_policy_that_a_custom_resource_may_have_written_is_no_drift() {
    let lab = Lab::new().await;
    let code = "import cfnresponse\ndef handler(event, context): cfnresponse.send(event, context, 'SUCCESS', {}, 'id')";
    for (action, paths) in
        [("putBucketPolicy", &["Worker.(Policy)"][..]), ("putObject", &["Bucket.(Policy)", "Worker.(Policy)"])]
    {
        let call = json!({"service": "S3", "action": action, "parameters": {"Bucket": bucket(&lab)}});
        let properties = json!({"ServiceToken": {"Fn::GetAtt": ["Worker", "Arn"]}, "Create": call.to_string()});
        let mut stack = worker(&json!({"Code": {"ZipFile": code}}));
        stack["Resources"]["Bucket"] = resource("S3::Bucket", json!({"BucketName": bucket(&lab)}));
        stack["Resources"]["Call"] = json!({"Type": "Custom::AWS", "Properties": properties});
        lab.deploy(stack, &[]).await.succeeds();
        put_bucket_policy(&lab, &grant("Some")).await;
        permit(&lab, "worker", "Hand").await;
        reverts(&lab, paths).await;
        assert_eq!(bucket_policy(&lab).await.is_empty(), action == "putObject");
    }
}

#[tokio::test]
async fn an_accepted_statement_outlives_deploys_and_later_reverts() {
    let lab = Lab::new().await;
    lab.deploy(worker(&json!({})), &[]).await.succeeds();
    permit(&lab, "worker", "Accepted").await;
    lab.stack(&["drift", "--accept"]).await.succeeds().says("Accepted");
    lab.deploy(worker(&json!({"Timeout": 9})), &[]).await.succeeds();
    assert_eq!(drifted(&lab).await, [""; 0]);
    permit(&lab, "worker", "Hand").await;
    reverts(&lab, &["Worker.(Policy)"]).await;
    assert_eq!(function_policy(&lab).await, ["Accepted"]);
}

#[tokio::test]
async fn adopting_a_bucket_leaves_its_policy() {
    let lab = Lab::new().await;
    lab.aws("s3", "CreateBucket", json!({"Bucket": bucket(&lab)})).await;
    put_bucket_policy(&lab, &grant("Earlier")).await;
    let resources = json!({"Bucket": resource("S3::Bucket", json!({"BucketName": bucket(&lab)}))});
    lab.deploy(template(resources), &["--adopt"]).await.succeeds();
    assert_eq!(bucket_policy(&lab).await, ["Earlier"]);
}

#[tokio::test]
async fn uploaded_code_is_reverted_whether_the_template_has_it_inline_or_in_s3() {
    let lab = Lab::new().await;
    let bucket = upload(&lab, "code", &package("def handler(event, context): return 2")).await;
    for (more, expected) in [(json!({}), 1), (json!({"Code": {"S3Bucket": bucket, "S3Key": "code"}}), 2)] {
        lab.deploy(worker(&more), &[]).await.succeeds();
        assert_eq!(drifted(&lab).await, [""; 0]);
        upload_hotfix(&lab).await;
        reverts(&lab, &["Worker.(Code)"]).await;
        assert_eq!(answer(&lab).await, expected);
    }

    // A revert that can only upload the same edit again has not ended the drift.
    upload(&lab, "code", &package("def handler(event, context): return 3")).await;
    upload_hotfix(&lab).await;
    lab.stack(&["drift", "--revert", "--yes"]).await.exits(3);
}

#[tokio::test]
async fn an_image_set_by_hand_is_reverted() {
    let lab = Lab::new().await;
    let image = |tag: &str| format!("{}.dkr.ecr.{REGION}.amazonaws.com/app:{tag}", lab.account);
    lab.aws("ecr", "CreateRepository", json!({"repositoryName": "app"})).await;
    for tag in ["1", "hotfix"] {
        let manifest = json!({"schemaVersion": 2, "annotations": {"tag": tag}}).to_string();
        lab.aws("ecr", "PutImage", json!({"repositoryName": "app", "imageTag": tag, "imageManifest": manifest})).await;
    }
    let properties =
        json!({"FunctionName": "worker", "Role": ROLE, "PackageType": "Image", "Code": {"ImageUri": image("1")}});
    lab.deploy(template(json!({"Worker": resource("Lambda::Function", properties)})), &[]).await.succeeds();
    assert_eq!(drifted(&lab).await, [""; 0]);
    lab.aws("lambda", "UpdateFunctionCode", json!({"FunctionName": "worker", "ImageUri": image("hotfix")})).await;
    reverts(&lab, &["Worker.(Code)"]).await;
    assert_eq!(
        lab.aws("lambda", "GetFunction", json!({"FunctionName": "worker"})).await["Code"]["ImageUri"],
        image("1")
    );
}

#[tokio::test]
async fn uploaded_code_stays_under_a_deploy_until_the_template_has_new_code_or_it_was_accepted() {
    let lab = Lab::new().await;
    lab.deploy(worker(&json!({})), &[]).await.succeeds();
    upload_hotfix(&lab).await;
    lab.deploy(worker(&json!({"Timeout": 9})), &[]).await.succeeds();
    assert_eq!((answer(&lab).await, drifted(&lab).await), (json!("hotfix"), vec!["Worker.(Code)".to_owned()]));

    let renewed = worker(&json!({"Code": {"ZipFile": "def handler(event, context): return 2"}}));
    let deploy = lab.deploy(&renewed, &[]).await.succeeds();
    assert!(deploy.stdout.contains("(Code)"), "{deploy}");
    assert_eq!((answer(&lab).await, drifted(&lab).await), (json!(2), vec![]));

    upload_hotfix(&lab).await;
    lab.stack(&["drift", "--accept"]).await.succeeds();
    assert_eq!((answer(&lab).await, drifted(&lab).await), (json!("hotfix"), vec![]));
    lab.deploy(&renewed, &[]).await.succeeds();
    assert_eq!((answer(&lab).await, drifted(&lab).await), (json!(2), vec![]));
}

#[tokio::test]
async fn a_switch_that_is_on_where_the_template_is_silent_is_switched_on_again() {
    let lab = Lab::new().await;
    let mapping = json!({"FunctionName": {"Ref": "Worker"}, "EventSourceArn": {"Fn::GetAtt": ["Queue", "Arn"]}});
    let resources = json!({
        "Bucket": resource("S3::Bucket", json!({"BucketName": bucket(&lab)})),
        "Key": resource("KMS::Key", json!({})),
        "Mapping": resource("Lambda::EventSourceMapping", mapping),
        "Queue": queue("jobs"),
        "Rule": resource("Events::Rule", json!({"Name": "tick", "ScheduleExpression": "rate(1 day)"})),
        "Worker": function("worker", ROLE),
    });
    let outputs = json!({"Key": {"Value": {"Ref": "Key"}}, "Mapping": {"Value": {"Ref": "Mapping"}}});
    let deploy = lab.deploy(with(template(resources), "Outputs", outputs), &[]).await.succeeds();
    let mapping = json!({"UUID": deploy.output("Mapping")});
    let block = json!({"BlockPublicAcls": true, "BlockPublicPolicy": false, "IgnorePublicAcls": true, "RestrictPublicBuckets": true});
    lab.aws("s3", "PutPublicAccessBlock", json!({"Bucket": bucket(&lab), "PublicAccessBlockConfiguration": block}))
        .await;
    lab.aws("kms", "DisableKey", json!({"KeyId": deploy.output("Key")})).await;
    lab.aws("lambda", "UpdateEventSourceMapping", with(mapping.clone(), "Enabled", false)).await;
    lab.aws("events", "DisableRule", json!({"Name": "tick"})).await;
    lab.aws("lambda", "PutFunctionConcurrency", json!({"FunctionName": "worker", "ReservedConcurrentExecutions": 0}))
        .await;

    let paths = drifted(&lab).await;
    let due =
        ["Bucket.PublicAccessBlockConfiguration.BlockPublicPolicy", "Key.Enabled", "Mapping.Enabled", "Rule.State"];
    for path in due.iter().chain(&["Worker.ReservedConcurrentExecutions"]) {
        assert!(paths.iter().any(|found| found == path), "{path} is not among {paths:?}");
    }
    lab.stack(&["drift", "--revert", "--yes"]).await.succeeds();
    assert_eq!(lab.aws("lambda", "GetEventSourceMapping", mapping).await["State"], "Enabled");
}

#[tokio::test]
async fn a_state_machines_definition_is_reverted_however_it_was_given() {
    let lab = Lab::new().await;
    let waiting =
        |seconds: Value| json!({"StartAt": "A", "States": {"A": {"Type": "Wait", "Seconds": seconds, "End": true}}});
    let (source, machine) = (waiting(json!("${Pause}")), arn(&lab, "states", "stateMachine:flow"));
    let stored = json!({"Bucket": upload(&lab, "flow", source.to_string().as_bytes()).await, "Key": "flow"});
    let seconds = async || {
        let live = lab.aws("stepfunctions", "DescribeStateMachine", json!({"stateMachineArn": machine})).await;
        serde_json::from_str::<Value>(live["definition"].as_str().unwrap()).unwrap()["States"]["A"]["Seconds"].take()
    };
    let edit = json!({"stateMachineArn": machine, "definition": waiting(json!(1)).to_string()});
    let stack = |key: &str, given: &Value, pause: u32| {
        let properties =
            json!({"StateMachineName": "flow", "RoleArn": ROLE, "DefinitionSubstitutions": {"Pause": pause}});
        template(json!({"Flow": resource("StepFunctions::StateMachine", with(properties, key, given.clone()))}))
    };
    for (key, given, path) in [
        ("DefinitionString", &json!(source.to_string()), "Flow.DefinitionString"),
        ("Definition", &source, "Flow.(Definition)"),
        ("DefinitionS3Location", &stored, "Flow.(Definition)"),
    ] {
        lab.deploy(stack(key, given, 600), &[]).await.succeeds();
        assert_eq!(drifted(&lab).await, [""; 0]);
        lab.aws("stepfunctions", "UpdateStateMachine", edit.clone()).await;
        reverts(&lab, &[path]).await;
        assert_eq!(seconds().await, 600);
    }

    lab.aws("stepfunctions", "UpdateStateMachine", edit).await;
    let slower = stack("DefinitionS3Location", &stored, 900);
    lab.deploy(failing(&lab, &slower), &[]).await.exits(1);
    assert_eq!(seconds().await, 1);
    lab.deploy(slower, &[]).await.succeeds();
    assert_eq!((seconds().await, drifted(&lab).await), (json!(900), vec![]));
}

#[tokio::test]
async fn an_edited_definition_that_was_made_with_a_secret_is_masked_and_sealed() {
    let lab = Lab::new().await;
    let passing =
        |result: &str| json!({"StartAt": "A", "States": {"A": {"Type": "Pass", "Result": result, "End": true}}});
    let properties = json!({
        "StateMachineName": "flow", "RoleArn": ROLE, "Definition": passing("${Token}"),
        "DefinitionSubstitutions": {"Token": {"Ref": "Token"}},
    });
    let stack = template(json!({"Flow": resource("StepFunctions::StateMachine", properties)}));
    let stack = with(stack, "Parameters", json!({"Token": {"Type": "String", "NoEcho": true}}));
    lab.deploy(stack, &["-pToken=first-token"]).await.succeeds();
    let edit = json!({"stateMachineArn": arn(&lab, "states", "stateMachine:flow"), "definition": passing("second-token").to_string()});
    lab.aws("stepfunctions", "UpdateStateMachine", edit).await;
    let runs = [lab.stack(&["drift"]).await.exits(3), lab.stack(&["drift", "--revert", "--yes"]).await.succeeds()];
    for text in runs.iter().map(ToString::to_string).chain([journal(&lab)]) {
        assert!(!text.contains("second-token"), "{text}");
    }
}

fn definition() -> Value {
    let integration =
        json!({"type": "http_proxy", "httpMethod": "GET", "uri": "https://example.com", "payloadFormatVersion": "1.0"});
    let route = json!({"get": {"responses": {}, "x-amazon-apigateway-integration": integration}});
    json!({"openapi": "3.0.1", "info": {"title": "shop", "version": "1"}, "paths": {"/items": route}})
}

async fn deploy_api(lab: &Lab, type_name: &str) -> String {
    let stack = template(json!({"Api": resource(type_name, json!({"Body": definition()}))}));
    let deploy = lab.deploy(with(stack, "Outputs", json!({"Id": {"Value": {"Ref": "Api"}}})), &[]).await.succeeds();
    assert_eq!(drifted(lab).await, [""; 0]);
    deploy.output("Id")
}

#[tokio::test]
async fn a_method_of_a_rest_apis_definition_and_a_policy_beside_it_are_reverted() {
    let lab = Lab::new().await;
    let api = json!({"restApiId": deploy_api(&lab, "ApiGateway::RestApi").await});
    let method = async || {
        let listed = lab.aws("apigateway", "GetResources", api.clone()).await;
        let items = listed["items"].as_array().unwrap().iter().find(|one| one["path"] == "/items").unwrap();
        with(with(api.clone(), "resourceId", items["id"].clone()), "httpMethod", "GET")
    };
    let patch = |target, path, value: &str| {
        with(target, "patchOperations", json!([{"op": "replace", "path": path, "value": value}]))
    };
    lab.aws("apigateway", "UpdateMethod", patch(method().await, "/authorizationType", "AWS_IAM")).await;
    lab.aws("apigateway", "UpdateRestApi", patch(api.clone(), "/policy", &grant("Hand").to_string())).await;
    reverts(&lab, &["Api.Policy", "Api.(Body)"]).await;
    assert_eq!(lab.aws("apigateway", "GetMethod", method().await).await["authorizationType"], "NONE");
}

#[tokio::test]
async fn a_route_of_an_http_apis_definition_is_made_again() {
    let lab = Lab::new().await;
    let api = json!({"ApiId": deploy_api(&lab, "ApiGatewayV2::Api").await});
    let route = async || lab.aws("apigatewayv2", "GetRoutes", api.clone()).await["Items"][0].take();
    lab.aws("apigatewayv2", "DeleteRoute", with(api.clone(), "RouteId", route().await["RouteId"].take())).await;
    reverts(&lab, &["Api.(Body)"]).await;
    assert_eq!(route().await["RouteKey"], "GET /items");
}
