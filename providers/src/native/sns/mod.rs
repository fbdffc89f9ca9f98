//! Amazon SNS.

pub mod members;
mod policy;
mod subscription;
mod topic;

use self::policy::{TOPIC_POLICY, Topics};
use self::subscription::{SUBSCRIPTION, Subscription};
use self::topic::{TOPIC, Topic};
use super::kit::policy_holder::PolicyOn;
use super::kit::*;

pub const TYPES: Types = &[
    ("Subscription", Own(|at| Arc::new(Subscription(at.kit(&SUBSCRIPTION))))),
    ("Topic", Own(|at| Arc::new(Topic(at.kit(&TOPIC))))),
    ("TopicPolicy", Own(|at| Arc::new(PolicyOn(Topics(at.kit(&TOPIC_POLICY)))))),
];

/// A listing has a word such as `PendingConfirmation` in the place of an ARN that cannot be used yet.
fn is_confirmed(subscription: &Value) -> bool {
    subscription["SubscriptionArn"].text().starts_with("arn:")
}

fn is_same_endpoint(one: &Value, other: &Value) -> bool {
    let [endpoint, other_endpoint] = [one, other].map(|side| side["Endpoint"].text());
    let is_masked = |clear, shown: &str| masked(clear).as_deref() == Some(shown);
    one["Protocol"].text().eq_ignore_ascii_case(other["Protocol"].text())
        && (endpoint == other_endpoint || is_masked(endpoint, other_endpoint) || is_masked(other_endpoint, endpoint))
}

/// A URL that holds a password, as SNS shows it.
fn masked(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let (credentials, place) = rest.split_once('@').filter(|(credentials, _)| !credentials.contains('/'))?;
    Some(format!("{scheme}://{}:****@{place}", credentials.split_once(':')?.0))
}

async fn subscriptions(kit: &Kit, topic: &str) -> Result<Vec<Value>> {
    Ok(kit.list("ListSubscriptionsByTopic", json!({"TopicArn": topic})).await?["Subscriptions"].items().to_vec())
}
