//! Everything of the core types that an account holds, read behind backstay's back.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Value, json};

use crate::Lab;

/// Fields that record when or how often something was written, and not what it is.
const BOOKKEEPING: &[&str] = &[
    "CreateDate",
    "CreatedTimestamp",
    "CreationDateTime",
    "CreationTime",
    "DefaultVersionId",
    "LastModified",
    "LastModifiedDate",
    "LastModifiedTime",
    "LastModifiedTimestamp",
    "PolicyId",
    "RevisionId",
    "RoleId",
    "UpdateDate",
    "Version",
    "VersionId",
    "creationTime",
];

/// One line for each resource, with its settings, sorted.
#[derive(Clone, Debug, Default)]
pub struct Inventory(Vec<String>);

impl Inventory {
    /// Without what tells two deploys of one template apart. A resource that was made twice is still there twice.
    pub fn anonymous(&self) -> Self {
        let mut lines: Vec<String> = self.0.iter().map(|line| anonymous(line)).collect();
        lines.sort();
        Self(lines)
    }

    /// Kind and name of each resource, such as `queue jobs`.
    pub fn names(&self) -> Vec<&str> {
        self.0.iter().filter_map(|line| line.split('\t').next()).collect()
    }

    /// The lines that only one side has. Empty if both are the same.
    pub fn departures_from(&self, expected: &Self) -> String {
        let mut missing = expected.0.clone();
        let mut lines = Vec::new();
        for line in &self.0 {
            match missing.iter().position(|each| each == line) {
                Some(at) => drop(missing.remove(at)),
                None => lines.push(format!("+ {line}")),
            }
        }
        lines.extend(missing.iter().map(|line| format!("- {line}")));
        lines.join("\n")
    }

    #[track_caller]
    pub fn is(&self, expected: &Self) {
        let departures = self.departures_from(expected);
        assert!(departures.is_empty(), "the account is not as expected:\n{departures}");
    }

    fn add(&mut self, kind: &str, name: &Value, mut settings: Value) {
        tidy(&mut settings);
        self.0.push(format!("{kind} {}\t{settings}", name.as_str().expect("a name")));
    }
}

/// Masks account ids, UUIDs and the suffixes of the names that the stack `lab` makes up.
pub fn anonymous(text: &str) -> String {
    static MADE_UP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(lab-[A-Za-z]+-|backstay-)[a-z0-9]{12,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9]{12}")
            .unwrap()
    });
    MADE_UP.replace_all(text, "${1}#").into_owned()
}

/// An empty field is the same as none.
fn tidy(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.values_mut().for_each(tidy);
            let empty = [json!(null), json!(""), json!([]), json!({})];
            fields.retain(|name, field| !BOOKKEEPING.contains(&name.as_str()) && !empty.contains(field));
            fields.sort_keys();
        }
        Value::Array(items) => items.iter_mut().for_each(tidy),
        _ => {}
    }
}

impl Lab {
    pub async fn inventory(&self) -> Inventory {
        let mut inventory = Inventory::default();
        self.list_storage(&mut inventory).await;
        self.list_messaging(&mut inventory).await;
        self.list_identities(&mut inventory).await;
        self.list_functions(&mut inventory).await;
        inventory.0.sort();
        inventory
    }

    async fn list(&self, service: &str, operation: &str, input: Value, field: &str) -> Vec<Value> {
        self.aws(service, operation, input).await[field].as_array().cloned().unwrap_or_default()
    }

    async fn list_storage(&self, inventory: &mut Inventory) {
        for group in self.list("logs", "DescribeLogGroups", json!({}), "logGroups").await {
            inventory.add("log-group", &group["logGroupName"], group.clone());
        }
        for parameter in self.list("ssm", "DescribeParameters", json!({"MaxResults": 50}), "Parameters").await {
            let read = self.aws("ssm", "GetParameter", json!({"Name": parameter["Name"]})).await;
            inventory.add("parameter", &parameter["Name"], json!([read["Parameter"]["Value"], parameter]));
        }
        for name in self.list("dynamodb", "ListTables", json!({}), "TableNames").await {
            inventory.add("table", &name, self.aws("dynamodb", "DescribeTable", json!({"TableName": name})).await);
        }
        for bucket in self.list("s3", "ListBuckets", json!({}), "Buckets").await {
            let read = async |operation| self.try_aws("s3", operation, json!({"Bucket": bucket["Name"]})).await.ok();
            inventory.add(
                "bucket",
                &bucket["Name"],
                json!([read("GetBucketPolicy").await, read("GetBucketCors").await]),
            );
        }
    }

    async fn list_messaging(&self, inventory: &mut Inventory) {
        for url in self.list("sqs", "ListQueues", json!({}), "QueueUrls").await {
            let read = self.aws("sqs", "GetQueueAttributes", json!({"QueueUrl": url, "AttributeNames": ["All"]})).await;
            inventory.add("queue", &json!(url.as_str().and_then(|url| url.rsplit('/').next())), read);
        }
        for topic in self.list("sns", "ListTopics", json!({}), "Topics").await {
            let name = json!(topic["TopicArn"].as_str().and_then(|arn| arn.rsplit(':').next()));
            inventory.add("topic", &name, self.aws("sns", "GetTopicAttributes", topic).await);
        }
        for subscription in self.list("sns", "ListSubscriptions", json!({}), "Subscriptions").await {
            let arn = json!({"SubscriptionArn": subscription["SubscriptionArn"]});
            let read = self.aws("sns", "GetSubscriptionAttributes", arn).await;
            inventory.add("subscription", &subscription["Endpoint"], read);
        }
        for bus in self.list("events", "ListEventBuses", json!({}), "EventBuses").await {
            if bus["Name"] != "default" {
                inventory.add("bus", &bus["Name"], bus.clone());
            }
            for rule in self.list("events", "ListRules", json!({"EventBusName": bus["Name"]}), "Rules").await {
                let which = json!({"EventBusName": bus["Name"], "Rule": rule["Name"]});
                let targets = self.list("events", "ListTargetsByRule", which, "Targets").await;
                inventory.add("rule", &rule["Name"], json!([rule, targets]));
            }
        }
    }

    async fn list_identities(&self, inventory: &mut Inventory) {
        for mut role in self.list("iam", "ListRoles", json!({}), "Roles").await {
            let name = role["RoleName"].clone();
            role["Tags"].take();
            let attached = self.aws("iam", "ListAttachedRolePolicies", json!({"RoleName": name})).await;
            inventory.add("role", &name, json!([role, attached]));
            for policy in self.list("iam", "ListRolePolicies", json!({"RoleName": name}), "PolicyNames").await {
                let read = self.aws("iam", "GetRolePolicy", json!({"RoleName": name, "PolicyName": policy})).await;
                inventory.add("inline-policy", &policy, read);
            }
        }
        for policy in self.list("iam", "ListPolicies", json!({"Scope": "Local"}), "Policies").await {
            let version = json!({"PolicyArn": policy["Arn"], "VersionId": policy["DefaultVersionId"]});
            inventory.add("managed-policy", &policy["PolicyName"], self.aws("iam", "GetPolicyVersion", version).await);
        }
    }

    async fn list_functions(&self, inventory: &mut Inventory) {
        for function in self.list("lambda", "ListFunctions", json!({}), "Functions").await {
            let name = &function["FunctionName"];
            let policy = self.try_aws("lambda", "GetPolicy", json!({"FunctionName": name})).await.ok();
            let settings = ["Role", "Timeout", "Environment", "CodeSha256"].map(|field| &function[field]);
            inventory.add("function", name, json!([settings, policy]));
        }
        for mapping in self.list("lambda", "ListEventSourceMappings", json!({}), "EventSourceMappings").await {
            let settings = ["UUID", "FunctionArn", "BatchSize"].map(|field| &mapping[field]);
            inventory.add("mapping", &mapping["EventSourceArn"], json!(settings));
        }
    }
}
