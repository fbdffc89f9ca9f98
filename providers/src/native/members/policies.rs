//! Resource policies. Another resource declares one whole, or one statement of it, and a read of the holder has it
//! under [`POLICY`].

use backstay_engine::value::{SERVICE_TOKEN, is_custom};

use crate::native::kit::declarer::*;
use crate::native::kit::resource_policy::POLICY;
use crate::native::kit::*;

const fn policy_of(holder_type: &'static str) -> List {
    List { holder_type, name: "policy" }
}

pub const BUCKET: List = policy_of("AWS::S3::Bucket");
pub const FUNCTION: List = policy_of("AWS::Lambda::Function");
pub const QUEUE: List = policy_of("AWS::SQS::Queue");
pub const SECRET: List = policy_of("AWS::SecretsManager::Secret");
pub const STREAM: List = policy_of("AWS::Kinesis::Stream");
pub const TOPIC: List = policy_of("AWS::SNS::Topic");
/// That of whatever a custom resource names.
const MENTIONED: List = policy_of("");
/// A permission's id is made up, and so is the same on no other function.
const PERMISSIONS: List = List { name: "permissions", ..FUNCTION };

/// The CDK's custom resources that name a resource, and are known to leave its policy alone.
const HARMLESS: [&str; 6] = [
    "Custom::CDKBucketDeployment",
    "Custom::CrossRegionExportWriter",
    "Custom::LogRetention",
    "Custom::S3AutoDeleteObjects",
    "Custom::S3BucketNotifications",
    "Custom::Trigger",
];

/// A part of the name of every call that writes a policy.
const WRITES: [&str; 4] = ["permission", "policy", "queueattributes", "topicattributes"];

/// The policy that a read has found, under each name that its holder goes by.
pub fn of_holder(it: &Declarer, list: List) -> Vec<Member> {
    let Some(physical) = it.physical else { return Vec::new() };
    let reference = physical.reference.0.as_str();
    let others = ["Arn", "QueueName"].into_iter().filter_map(|name| it.attribute(name)).chain(it.get("Name").as_str());
    let names = others.chain([physical.identifier.part(0), reference]);
    // An alias goes by its ARN alone: its other names are its function's, or mean nothing elsewhere.
    let names = names.filter(|name| it.type_name != "AWS::Lambda::Alias" || name.starts_with("arn:"));
    let aliases = names.flat_map(|name| [list.sole(name), MENTIONED.sole(name)]).collect();
    it.stating(&[POLICY], list.sole(reference)).map(|member| Member { aliases, ..member }).into_iter().collect()
}

/// A function or an alias.
pub fn of_function(it: &Declarer) -> Vec<Member> {
    let statements = it.each(&[POLICY, "Statement"], |statement, place| {
        Member::new(PERMISSIONS.id("", [statement["Sid"].text()]), place)
    });
    [statements, of_holder(it, FUNCTION)].concat()
}

pub fn of_permission(it: &Declarer) -> Vec<Member> {
    it.physical.iter().map(|own| Member::new(PERMISSIONS.id("", [own.reference.0.as_str()]), Place::Effect)).collect()
}

/// A queue is given by its URL or its name.
fn on_queue(it: &Declarer, queue: &str, place: Place) -> Member {
    let Environment { account, region, .. } = it.environment;
    let is_here = queue.contains(&format!("/{account}/")) && (queue.contains(region) || !queue.contains("://sqs."));
    let queue = if is_here { last_segment(queue) } else { queue };
    let member = Member::new(QUEUE.sole(queue), place);
    saying(member, "AWS::SQS::QueuePolicy", &json!({"Queues": [queue], "PolicyDocument": it.get("PolicyDocument")}))
}

pub fn of_queue_policy(it: &Declarer) -> Vec<Member> {
    it.each(&["Queues"], |queue, place| on_queue(it, queue.text(), place))
}

pub fn of_queue_inline_policy(it: &Declarer) -> Vec<Member> {
    vec![on_queue(it, it.text("Queue"), Place::Whole)]
}

fn on_topic(it: &Declarer, topic: &str, place: Place) -> Member {
    let alone = json!({"Topics": [topic], "PolicyDocument": it.get("PolicyDocument")});
    saying(Member::new(TOPIC.sole(topic), place), "AWS::SNS::TopicPolicy", &alone)
}

pub fn of_topic_policy(it: &Declarer) -> Vec<Member> {
    it.each(&["Topics"], |topic, place| on_topic(it, topic.text(), place))
}

pub fn of_topic_inline_policy(it: &Declarer) -> Vec<Member> {
    vec![on_topic(it, it.text("TopicArn"), Place::Whole)]
}

/// A resource of `type_name`, which is the policy of the holder that `key` names.
pub fn of_sole_policy(it: &Declarer, list: List, key: &str, type_name: &'static str) -> Vec<Member> {
    vec![saying(Member::new(list.sole(it.text(key)), Place::Whole), type_name, &json!(it.properties))]
}

/// Only its handler knows what a custom resource does, unless it is the CDK's, which lists its calls.
pub fn may_write(type_name: &str, properties: &Properties) -> bool {
    let call = |key| document::parse(property(properties, key))["action"].as_str().map(str::to_lowercase);
    let calls = || ["Create", "Update"].into_iter().filter_map(call);
    let writes = |call: String| !call.starts_with("get") && WRITES.iter().any(|part| call.contains(part));
    is_custom(type_name) && !HARMLESS.contains(&type_name) && (calls().next().is_none() || calls().any(writes))
}

/// It accounts for the policy of whatever it names, other than its handler.
pub fn of_custom(it: &Declarer) -> Vec<Member> {
    let named = it.properties.iter().filter(|(key, _)| *key != SERVICE_TOKEN).flat_map(|(_, value)| names(value));
    named.map(|name| Member::new(MENTIONED.sole(&name), Place::Effect)).collect()
}

/// Each text, the name at the end of one that is an ARN or a part of one, and the texts in one that is JSON.
fn names(value: &Value) -> Vec<String> {
    match document::parse(value) {
        Value::Object(map) => map.values().flat_map(names).collect(),
        Value::Array(items) => items.iter().flat_map(names).collect(),
        Value::String(text) if text.starts_with("arn:") || text.contains(':') && !text.contains('/') => {
            vec![last_segment(&text).to_owned(), text]
        }
        Value::String(text) => vec![text],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_custom_resource_may_write_a_policy_unless_it_is_known_not_to() {
        let calling =
            |action: &str| Properties::from_iter([("Create".into(), json!({"action": action}).to_string().into())]);
        assert!(may_write("Custom::Grant", &Properties::new()));
        assert!(may_write("Custom::AWS", &calling("putBucketPolicy")));
        assert!(!may_write("Custom::AWS", &calling("putObject")));
        assert!(!may_write("Custom::S3AutoDeleteObjects", &Properties::new()));
        assert!(!may_write("AWS::IAM::Policy", &Properties::new()));
    }
}
