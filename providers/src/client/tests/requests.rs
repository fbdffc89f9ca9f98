//! What goes out, and where to.

use aws_config::SdkConfig;
use aws_types::service_config::{LoadServiceConfig, ServiceConfigKey};
use serde_json::{Value, json};

use super::server::{Seen, Server, exchange, reply};
use crate::client::model::Model;
use crate::client::{Client, find, local_config, wire};

async fn sent(call: &str, input: Value) -> Seen {
    let (outcome, mut seen) = exchange(call, input, &[reply(200, "")]).await;
    outcome.unwrap();
    seen.remove(0)
}

/// Where a call would go. Nothing is sent.
fn destination(custom: Option<&str>, call: &str, input: Value) -> Result<String, String> {
    let mut config = SdkConfig::builder();
    config.set_endpoint_url(custom.map(str::to_owned));
    let (service, operation) = call.split_once(' ').unwrap();
    let client = Client::new(&config.build()).in_region("eu-west-1");
    let (endpoint, request) = client.prepare(find(service, operation).unwrap(), input, None)?;
    Ok(format!("{}{} {}", endpoint.url.origin(), endpoint.url.join(&request.target), endpoint.signing_region))
}

#[tokio::test]
async fn input_that_does_not_fit_the_model_is_refused_by_place_and_not_sent() {
    let cases = [
        ("sqs CreateQueue", json!({}), "input.QueueName is required"),
        ("sqs CreateQueue", json!([]), "input must be an object, but is a list"),
        ("sqs CreateQueue", json!({"QueueName": "q", "Tags": {}}), "input has no member Tags; it is spelt tags"),
        (
            "sqs ListQueues",
            json!({"MaxResults": "hunter2"}),
            "input.MaxResults must be a whole number, but is a string",
        ),
        ("iam TagRole", json!({"RoleName": "r", "Tags": [{"Key": "k"}]}), "input.Tags[0].Value is required"),
        ("kms Decrypt", json!({"CiphertextBlob": "!"}), "input.CiphertextBlob must be base64 text, but is a string"),
        ("lambda DeleteFunction", json!({"FunctionName": ""}), "input.FunctionName must not be empty"),
        ("s3 DeleteObject", json!({"Bucket": "abc", "Key": ""}), "input.Key must not be empty"),
        (
            "s3 PutObject",
            json!({"Bucket": "abc", "Key": "k", "ContentType": "a\r\nb"}),
            "input.ContentType holds a character that an HTTP header cannot carry",
        ),
    ];
    for (call, input, message) in cases {
        let (outcome, seen) = exchange(call, input, &[reply(200, "")]).await;
        assert_eq!((outcome.unwrap_err().message.as_str(), seen.len()), (message, 0));
    }
}

#[test]
fn endless_nesting_is_refused() {
    let item = (0..200).fold(json!({"S": "x"}), |inner, _| json!({"L": [inner]}));
    let refusal = destination(None, "dynamodb PutItem", json!({"TableName": "t", "Item": {"a": item}})).unwrap_err();
    assert!(refusal.contains("nested more than"));
}

#[tokio::test]
async fn a_request_is_signed_and_names_backstay() {
    let seen = sent("cloudwatch ListDashboards", json!({"NextToken": null})).await;
    assert!(seen.headers["authorization"].contains("/eu-west-1/monitoring/aws4_request"));
    assert!(seen.headers["user-agent"].starts_with("backstay/"));
    assert_eq!((seen.headers["x-amzn-query-mode"].as_str(), seen.body.as_str()), ("true", "{}"));
}

#[tokio::test]
async fn an_idempotency_token_is_made_up_only_when_absent() {
    let token = async |input| sent("secretsmanager CreateSecret", input).await.json()["ClientRequestToken"].clone();
    assert_eq!(token(json!({"Name": "s", "ClientRequestToken": "mine"})).await, "mine");
    let first = token(json!({"Name": "s"})).await;
    assert_eq!(first.as_str().unwrap().len(), 36);
    assert_ne!(first, token(json!({"Name": "s"})).await);
}

#[tokio::test]
async fn s3_gets_a_checksum_where_it_needs_one() {
    let seen = sent("s3 PutBucketPolicy", json!({"Bucket": "abc", "Policy": "123456789"})).await;
    assert_eq!((seen.line.as_str(), seen.body.as_str()), ("PUT /abc?policy", "123456789"));
    assert_eq!(seen.headers["x-amz-checksum-crc32"], "y/Q5Jg==");
    assert!(seen.headers.contains_key("x-amz-content-sha256"));

    let given = sent("s3 PutObject", json!({"Bucket": "abc", "Key": "/a b//c+", "ChecksumSHA1": "x"})).await;
    assert_eq!(given.line, "PUT /abc//a%20b//c%2B");
    assert_eq!((given.headers.get("x-amz-checksum-crc32"), given.headers["content-length"].as_str()), (None, "0"));
}

#[tokio::test]
async fn a_structure_that_is_the_payload_is_the_whole_body() {
    let seen =
        sent("s3 PutBucketVersioning", json!({"Bucket": "abc", "VersioningConfiguration": {"Status": "Enabled"}}));
    assert_eq!(
        seen.await.body,
        "<VersioningConfiguration xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"><Status>Enabled</Status></VersioningConfiguration>"
    );
}

#[test]
fn a_json_payload_is_the_whole_body_whether_structure_or_document() {
    for payload in [r#""members":{"a":{"shape":"Text"}}"#, r#""document":true"#] {
        let lines = [
            r#"metadata - {"protocol":"rest-json","apiVersion":"1"}"#,
            r#"operation Put {"http":{"method":"PUT","requestUri":"/"},"input":{"shape":"Input"}}"#,
            r#"shape Input {"type":"structure","payload":"Body","members":{"Body":{"shape":"Body"}}}"#,
            r#"shape Text {"type":"string"}"#,
            &format!(r#"shape Body {{"type":"structure",{payload}}}"#),
        ];
        let operation = Model::index("example", lines.join("\n")).operation("Put").unwrap();
        let request = wire::encode(operation, &json!({"Body": {"a": "b"}})).unwrap();
        assert_eq!(request.body, r#"{"a":"b"}"#);
    }
}

#[tokio::test]
async fn route_53_takes_back_the_ids_that_it_hands_out() {
    let zone = sent("route53 GetHostedZone", json!({"Id": "/hostedzone/Z1"})).await;
    assert_eq!(zone.line, "GET /2013-04-01/hostedzone/Z1");
    assert_eq!(sent("route53 GetChange", json!({"Id": "/change/C1"})).await.line, "GET /2013-04-01/change/C1");
}

#[tokio::test]
async fn api_gateway_is_asked_for_plain_json() {
    assert_eq!(sent("apigateway GetRestApis", json!({})).await.headers["accept"], "application/json");
}

#[test]
fn a_bucket_is_in_the_host_on_aws_and_in_the_path_elsewhere() {
    let find = |custom| destination(custom, "s3 GetBucketTagging", json!({"Bucket": "abc"})).unwrap();
    assert_eq!(find(None), "https://abc.s3.eu-west-1.amazonaws.com/?tagging eu-west-1");
    assert_eq!(find(Some("http://localhost:4566/")), "http://localhost:4566/abc?tagging eu-west-1");
}

#[test]
fn a_global_service_is_signed_for_its_own_region() {
    assert_eq!(destination(None, "iam ListRoles", json!({})).unwrap(), "https://iam.amazonaws.com/ us-east-1");
}

#[test]
fn a_host_prefix_goes_onto_names_and_not_onto_addresses() {
    let find = |custom| destination(custom, "stepfunctions TestState", json!({"definition": "{}"})).unwrap();
    assert_eq!(find(None), "https://sync-states.eu-west-1.amazonaws.com/ eu-west-1");
    for custom in ["http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1", "http://[::1]"] {
        assert_eq!(find(Some(custom)), format!("{custom}/ eu-west-1"));
    }
}

#[test]
fn a_malformed_endpoint_is_refused_and_aws_is_not_used_instead() {
    for custom in ["localhost:4566", "ftp://host", "http://", "http://a b", "http://host:port"] {
        let refusal = destination(Some(custom), "sqs ListQueues", json!({})).unwrap_err();
        assert!(refusal.contains("AWS_ENDPOINT_URL"), "{refusal}");
    }
}

#[derive(Debug)]
struct LogsEndpoint(String);

impl LoadServiceConfig for LogsEndpoint {
    fn load_config(&self, key: ServiceConfigKey<'_>) -> Option<String> {
        (key.service_id() == "CloudWatch Logs" && key.env() == "AWS_ENDPOINT_URL").then(|| self.0.clone())
    }
}

#[tokio::test]
async fn a_services_own_endpoint_beats_the_general_one() {
    let (general, own) = (Server::start(&[reply(200, "{}")]).await, Server::start(&[reply(200, "{}")]).await);
    let config = local_config(None, &general.url).into_builder();
    let client = Client::new(&config.service_config(LogsEndpoint(own.url.clone())).build());
    client.call("logs", "DescribeLogGroups", json!({})).await.unwrap();
    assert_eq!((general.seen().len(), own.seen().len()), (0, 1));
    client.call("sqs", "ListQueues", json!({})).await.unwrap();
    assert_eq!((general.seen().len(), own.seen().len()), (1, 1));
}
