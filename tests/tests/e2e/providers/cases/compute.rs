use backstay_tests::Lab;
use serde_json::json;

use super::{Case, case, first_tags, second_tags};
use crate::providers::{function, function_properties, policy, queue, role};

#[tokio::test]
async fn lambda_function() {
    let lab = Lab::new().await;
    role(&lab, "runner").await;
    let first = json!({
        "Description": "first",
        "Timeout": 20,
        "MemorySize": 256,
        "Environment": {"Variables": {"A": "1", "B": "{\"x\": 1}"}},
        "ReservedConcurrentExecutions": 0, "TracingConfig": {"Mode": "Active"}, "Tags": first_tags(),
        "DeadLetterConfig": {"TargetArn": queue(&lab, "dead").await.attributes["Arn"]},
    });
    let second = json!({
        "Timeout": 30,
        "Architectures": ["arm64"],
        "Environment": {"Variables": {"A": "2"}},
        "EphemeralStorage": {"Size": 1024},
        "LoggingConfig": {"LogFormat": "JSON", "LogGroup": "/app"},
        "ReservedConcurrentExecutions": 2,
        "Tags": second_tags(),
        "VpcConfig": {"SubnetIds": ["subnet-1"], "SecurityGroupIds": ["sg-1"]},
        "RecursiveLoop": "Allow",
    });
    let returns = json!({"Ref": "worker", "Arn": "arn:aws:lambda:<region>:<account>:function:worker"});
    Case { returns, ..case("Lambda::Function", function_properties("worker"), first, second) }.run(&lab).await;
}

#[tokio::test]
async fn lambda_permission() {
    let lab = Lab::new().await;
    let least = json!({
        "FunctionName": function(&lab, "worker").await.attributes["Arn"], "Action": "lambda:InvokeFunction",
        "Principal": "s3.amazonaws.com", "SourceArn": "arn:aws:s3:::uploads", "SourceAccount": "<account>",
    });
    case("Lambda::Permission", least, json!({}), json!({})).run(&lab).await;
}

#[tokio::test]
async fn lambda_event_source_mapping() {
    let lab = Lab::new().await;
    function(&lab, "worker").await;
    let least = json!({"FunctionName": "worker", "EventSourceArn": queue(&lab, "jobs").await.attributes["Arn"]});
    let first = json!({
        "BatchSize": 5, "Enabled": false, "FunctionResponseTypes": ["ReportBatchItemFailures"], "Tags": first_tags(),
    });
    let second = json!({
        "FunctionName": function(&lab, "other").await.attributes["Arn"],
        "BatchSize": 50,
        "MaximumBatchingWindowInSeconds": 2,
        "FilterCriteria": {"Filters": [{"Pattern": "{\"body\": [\"a\"]}"}]}, "ScalingConfig": {"MaximumConcurrency": 3},
        "Tags": second_tags(),
    });
    case("Lambda::EventSourceMapping", least, first, second).run(&lab).await;
}

#[tokio::test]
async fn logs_log_group() {
    let first = json!({"RetentionInDays": 7, "Tags": first_tags()});
    let second = json!({
        "RetentionInDays": 14, "Tags": second_tags(),
        "ResourcePolicyDocument": policy("logs:PutLogEvents", &json!({
            "Principal": {"Service": "events.amazonaws.com"},
        })),
    });
    let returns = json!({"Ref": "/app/main", "Arn": "arn:aws:logs:<region>:<account>:log-group:/app/main:*"});
    Case { returns, ..case("Logs::LogGroup", json!({"LogGroupName": "/app/main"}), first, second) }
        .run(&Lab::new().await)
        .await;
}

#[tokio::test]
async fn ssm_parameter() {
    let least = json!({"Name": "/app/colour", "Type": "String", "Value": "red"});
    let first = json!({
        "Value": "green", "Description": "first", "AllowedPattern": "^[a-z]+$", "Tags": {"team": "a", "gone": "soon"},
    });
    let second = json!({"Value": "1,2", "Type": "StringList", "Tags": {"team": "b"}});
    let returns =
        json!({"Ref": "/app/colour", "Value": "green", "Arn": "arn:aws:ssm:<region>:<account>:parameter/app/colour"});
    Case { returns, ..case("SSM::Parameter", least, first, second) }.run(&Lab::new().await).await;
}
