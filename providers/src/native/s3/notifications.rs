//! A bucket's notifications. S3 takes them whole, and the CDK's handler adds to them from any stack.

use crate::native::kit::declarer::*;
use crate::native::kit::*;

pub const PROPERTY: &str = "NotificationConfiguration";
const EVENT_BRIDGE: &str = "EventBridgeConfiguration";
const NOTIFICATIONS: List = List { holder_type: "AWS::S3::Bucket", name: "notifications" };

/// The lists as the API has them, each with the member that names an entry's destination.
const LISTS: [(&str, &str); 3] = [
    ("LambdaFunctionConfigurations", "LambdaFunctionArn"),
    ("QueueConfigurations", "QueueArn"),
    ("TopicConfigurations", "TopicArn"),
];

/// What tells a notification from the others. S3 capitalises the names of filter rules.
fn key(destination: &Value, event: &Value, rules: &Value) -> Vec<String> {
    let rule = |rule: &Value| format!("{}={}", rule["Name"].text().to_lowercase(), rule["Value"].text());
    let mut rules: Vec<String> = rules.items().iter().map(rule).collect();
    rules.sort();
    [vec![destination.to_text(), event.to_text()], rules].concat()
}

pub fn of_bucket(it: &Declarer) -> Vec<Member> {
    let member = |bucket: &str, entry: &Value, place| {
        let destination = entry["Function"].or(&entry["Queue"]).or(&entry["Topic"]);
        let id = NOTIFICATIONS.id(bucket, key(destination, &entry["Event"], &entry["Filter"]["S3Key"]["Rules"]));
        Member { aliases: vec![NOTIFICATIONS.sole(bucket)], ..Member::new(id, place) }
    };
    let paths: [&[&str]; 4] = [
        &[PROPERTY, EVENT_BRIDGE],
        &[PROPERTY, "LambdaConfigurations"],
        &[PROPERTY, "QueueConfigurations"],
        &[PROPERTY, "TopicConfigurations"],
    ];
    paths.into_iter().flat_map(|path| it.inline(path, member)).collect()
}

/// It accounts for every notification that the bucket does not declare.
pub fn of_handler(it: &Declarer) -> Vec<Member> {
    vec![Member::new(NOTIFICATIONS.sole(it.text("BucketName")), Place::Effect)]
}

/// The `new` configuration, with what `live` has beyond both sides. All are as the API spells them, so that others'
/// entries keep their ids.
pub fn with_others(live: &Value, Change { old, new }: &Change, states_event_bridge: bool) -> Value {
    let mut all = merged(&json!({}), new);
    for (list, destination) in LISTS {
        let key =
            |entry: &Value, event: &Value| key(&entry[destination], event, &entry["Filter"]["Key"]["FilterRules"]);
        let stated = old[list].items().iter().chain(new[list].items());
        let ours: Vec<_> = stated.flat_map(|entry| entry["Events"].items().iter().map(|it| key(entry, it))).collect();
        let others = live[list].items().iter().filter_map(|entry| {
            let events: Value =
                entry["Events"].items().iter().filter(|it| !ours.contains(&key(entry, it))).cloned().collect();
            (!events.is_blank()).then(|| merged(entry, &json!({"Events": events})))
        });
        let entries: Value = new[list].items().iter().cloned().chain(others).collect();
        if !entries.is_blank() {
            all.set(list, entries);
        }
    }
    if !states_event_bridge && !live[EVENT_BRIDGE].is_null() {
        all.set(EVENT_BRIDGE, json!({}));
    }
    all
}

pub fn states_event_bridge(change: &Change) -> bool {
    !change.old[EVENT_BRIDGE].is_null() || !change.new[EVENT_BRIDGE].is_null()
}
