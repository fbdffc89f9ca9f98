//! A topic's subscribers.

use super::masked;
use super::subscription::ATTRIBUTES;
use crate::native::kit::declarer::*;
use crate::native::kit::*;

const SUBSCRIBERS: List = List { holder_type: "AWS::SNS::Topic", name: "subscribers" };

/// A read shows a URL with its password masked, so it goes by that too.
fn subscriber(topic: &str, stated: &Value, place: Place) -> Member {
    let protocol = stated["Protocol"].text().to_lowercase();
    let id = |endpoint: &str| SUBSCRIBERS.id(topic, [protocol.as_str(), endpoint]);
    let endpoint = stated["Endpoint"].text();
    let aliases = masked(endpoint).iter().map(|shown| id(shown)).collect();
    let alone = json!({"TopicArn": topic, "Protocol": protocol, "Endpoint": endpoint});
    let member = Member { aliases, ..Member::new(id(endpoint), place) };
    saying(member, "AWS::SNS::Subscription", &merged(&alone, &stated.pick(ATTRIBUTES)))
}

pub fn of_topic(it: &Declarer) -> Vec<Member> {
    it.inline(&["Subscription"], subscriber)
}

pub fn of_subscription(it: &Declarer) -> Vec<Member> {
    vec![subscriber(it.text("TopicArn"), &json!(it.properties), Place::Whole)]
}
