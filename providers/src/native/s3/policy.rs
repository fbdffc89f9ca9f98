//! `AWS::S3::BucketPolicy`.

use crate::native::kit::policy_holder::{Holder, Slot};
use crate::native::kit::*;

pub const BUCKET_POLICY: Spec = Spec { by_hand: &["Bucket", "PolicyDocument"], ..Spec::of("s3") };

pub struct Buckets(pub Kit);

#[async_trait]
impl Holder for Buckets {
    fn kit(&self) -> &Kit {
        &self.0
    }

    fn slots(&self, properties: &Properties) -> Vec<Slot> {
        Slot::each(properties, "Bucket", None)
    }

    fn space(&self, _: &Slot) -> String {
        "policy of bucket".into()
    }

    fn physical(&self, request: &Create) -> Physical {
        let bucket = property(&request.settings.properties, "Bucket").text();
        physical(&[bucket], bucket, json!({}))
    }

    fn is_shared_with_services(&self) -> bool {
        true
    }

    async fn get(&self, slot: &Slot) -> Result<Value> {
        Ok(self.0.call("GetBucketPolicy", json!({"Bucket": slot.holder})).await?.pull("Policy"))
    }

    async fn put(&self, slot: &Slot, policy: &Value) -> Result<()> {
        self.0.call("PutBucketPolicy", json!({"Bucket": slot.holder, "Policy": policy})).await.map(drop)
    }

    async fn clear(&self, slot: &Slot) -> Result<()> {
        self.0.call("DeleteBucketPolicy", json!({"Bucket": slot.holder})).await.map(drop)
    }
}
