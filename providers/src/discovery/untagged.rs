//! The tagging API knows only what has had a tag. The services' own listings give the rest.

use backstay_journal::Tags;
use serde_json::{Value, json};

use super::{Found, Unread, identify, items, kinds, text};
use crate::client::Client;

/// The type, its service and listing, the list in the reply, and the field of an item that gives what `identify` does.
const LISTINGS: &[[&str; 5]] = &[
    ["AWS::CloudWatch::Alarm", "cloudwatch", "DescribeAlarms", "MetricAlarms", "AlarmName"],
    ["AWS::DynamoDB::Table", "dynamodb", "ListTables", "TableNames", ""],
    ["AWS::ECR::Repository", "ecr", "DescribeRepositories", "repositories", "repositoryName"],
    ["AWS::Kinesis::Stream", "kinesis", "ListStreams", "StreamNames", ""],
    ["AWS::Lambda::Function", "lambda", "ListFunctions", "Functions", "FunctionName"],
    ["AWS::Logs::LogGroup", "logs", "DescribeLogGroups", "logGroups", "logGroupName"],
    ["AWS::S3::Bucket", "s3", "ListBuckets", "Buckets", "Name"],
    ["AWS::SNS::Topic", "sns", "ListTopics", "Topics", "TopicArn"],
    ["AWS::SQS::Queue", "sqs", "ListQueues", "QueueUrls", ""],
    ["AWS::SSM::Parameter", "ssm", "DescribeParameters", "Parameters", "Name"],
    ["AWS::SecretsManager::Secret", "secretsmanager", "ListSecrets", "SecretList", "ARN"],
    ["AWS::StepFunctions::StateMachine", "stepfunctions", "ListStateMachines", "stateMachines", "stateMachineArn"],
];

/// Whether a search for the type also finds what never had a tag.
pub fn finds_untagged(resource_type: &str) -> bool {
    resource_type == kinds::ROLE || LISTINGS.iter().any(|[listed, ..]| *listed == resource_type)
}

pub(super) async fn add(client: &Client, tags: &Tags, types: &[String], found: &mut Found) {
    let is_wanted = |[name, ..]: &&[&str; 5]| tags.is_empty() && types.iter().any(|each| each == name);
    for &[resource_type, service, operation, list, field] in LISTINGS.iter().filter(is_wanted) {
        let input = match service {
            "s3" => json!({"BucketRegion": client.region()}),
            // Without a size, it gives one page and no token.
            "sqs" => json!({"MaxResults": 1000}),
            _ => json!({}),
        };
        let reply = client.call_all(service, operation, input).await.unwrap_or_else(|error| {
            found.unread.push(Unread { what: format!("each untagged {resource_type}"), failure: error.into() });
            Value::Null
        });
        let tagged = found.tagged.iter().filter_map(|each| identify(&each.arn));
        let tagged: Vec<_> = tagged.filter(|(name, _)| *name == resource_type).map(|(_, id)| id).collect();
        let is_same = |one: &str, other: &str| match service {
            // A queue is listed by its URL, and tagged by its ARN.
            "sqs" => one.rsplit(['/', ':']).next() == other.rsplit(['/', ':']).next(),
            _ => one.trim_start_matches('/') == other.trim_start_matches('/'),
        };
        let ids = items(&reply[list]).iter().map(|item| text(item.get(field).unwrap_or(item)));
        let ids = ids.filter(|id| !tagged.iter().any(|other| is_same(id, other)));
        found.untagged.extend(ids.map(|id| (resource_type, id)));
    }
}
