//! `AWS::SQS::QueuePolicy`.

use crate::native::kit::policy_holder::{Holder, Slot};
use crate::native::kit::*;

pub const QUEUE_POLICY: Spec = Spec { by_hand: &["PolicyDocument", "Queues"], ..Spec::of("sqs") };

pub struct Queues(pub Kit);

impl Queues {
    /// CloudFormation also takes a queue's name in the place of its URL.
    async fn url(&self, slot: &Slot) -> Result<Value> {
        if slot.holder.contains("://") {
            return Ok(slot.holder.as_str().into());
        }
        Ok(self.0.call("GetQueueUrl", json!({"QueueName": slot.holder})).await?.pull("QueueUrl"))
    }
}

#[async_trait]
impl Holder for Queues {
    fn kit(&self) -> &Kit {
        &self.0
    }

    fn slots(&self, properties: &Properties) -> Vec<Slot> {
        Slot::each(properties, "Queues", None)
    }

    fn space(&self, _: &Slot) -> String {
        "policy of queue".into()
    }

    async fn get(&self, slot: &Slot) -> Result<Value> {
        let input = json!({"QueueUrl": self.url(slot).await?, "AttributeNames": ["Policy"]});
        Ok(self.0.call("GetQueueAttributes", input).await?["Attributes"]["Policy"].clone())
    }

    async fn put(&self, slot: &Slot, policy: &Value) -> Result<()> {
        let input = json!({"QueueUrl": self.url(slot).await?, "Attributes": {"Policy": policy}});
        self.0.call("SetQueueAttributes", input).await.map(drop)
    }

    async fn clear(&self, slot: &Slot) -> Result<()> {
        self.put(slot, &json!("")).await
    }
}
