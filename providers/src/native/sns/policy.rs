//! `AWS::SNS::TopicPolicy`. A topic always has a policy, so its slot is free while that is the default one.

use crate::native::kit::policy_holder::{Holder, Slot};
use crate::native::kit::*;

pub const TOPIC_POLICY: Spec = Spec { by_hand: &["PolicyDocument", "Topics"], ..Spec::of("sns") };

const DEFAULT_SID: &str = "__default_statement_ID";

fn default_policy(topic: &str) -> Value {
    let actions = [
        "GetTopicAttributes",
        "SetTopicAttributes",
        "AddPermission",
        "RemovePermission",
        "DeleteTopic",
        "Subscribe",
        "ListSubscriptionsByTopic",
        "Publish",
    ];
    json!({
        "Version": "2008-10-17",
        "Id": "__default_policy_ID",
        "Statement": [{
            "Sid": DEFAULT_SID,
            "Effect": "Allow",
            "Principal": {"AWS": "*"},
            "Action": actions.map(|action| format!("SNS:{action}")),
            "Resource": topic,
            "Condition": {"StringEquals": {"AWS:SourceOwner": arn_field(topic, 4)}},
        }],
    })
}

/// The actions are not compared, because SNS has changed them over the years, as it has the key of the condition.
fn is_default(policy: &Value, topic: &str) -> bool {
    let outline = |policy: &Value| -> Vec<Value> {
        document::statements(policy).iter().map(|one| one.pick(&["Sid", "Effect", "Principal", "Condition"])).collect()
    };
    let mut newer = default_policy(topic);
    for statement in newer.items_at("/Statement") {
        statement.set("Condition", json!({"StringEquals": {"AWS:SourceAccount": arn_field(topic, 4)}}));
    }
    [default_policy(topic), newer].iter().any(|default| outline(policy) == outline(default))
}

/// The policy without the statement that every topic starts with.
pub fn beyond_default(policy: &Value, topic: &str) -> Value {
    let policy = document::parse(policy);
    let mut added = document::statements(&policy).to_vec();
    added.retain(|statement| !is_default(&json!({"Statement": statement}), topic));
    json!({"Version": policy["Version"], "Statement": added})
}

pub struct Topics(pub Kit);

#[async_trait]
impl Holder for Topics {
    fn kit(&self) -> &Kit {
        &self.0
    }

    fn slots(&self, properties: &Properties) -> Vec<Slot> {
        Slot::each(properties, "Topics", None)
    }

    fn space(&self, _: &Slot) -> String {
        "policy of topic".into()
    }

    fn is_default(&self, slot: &Slot, policy: &Value) -> bool {
        is_default(policy, &slot.holder)
    }

    async fn get(&self, slot: &Slot) -> Result<Value> {
        Ok(self.0.call("GetTopicAttributes", json!({"TopicArn": slot.holder})).await?["Attributes"]["Policy"].clone())
    }

    async fn put(&self, slot: &Slot, policy: &Value) -> Result<()> {
        let input = json!({"TopicArn": slot.holder, "AttributeName": "Policy", "AttributeValue": policy});
        self.0.call("SetTopicAttributes", input).await.map(drop)
    }

    async fn clear(&self, slot: &Slot) -> Result<()> {
        self.put(slot, &default_policy(&slot.holder)).await
    }
}
