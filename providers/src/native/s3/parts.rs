//! The sub-configurations of a bucket, each with its own calls to write, read and remove it.

use super::{dialect, notifications};
use crate::native::kit::*;

pub struct Part {
    pub property: &'static str,
    put: &'static str,
    get: &'static str,
    reset: Reset,
    /// Completes the mapped input, given the property's value.
    adjust: fn(&mut Value, &Value),
    /// Makes of the reply what `put` would have taken.
    unwrap: fn(Value) -> Value,
    /// Corrects the property as read, given the template's value.
    respell: fn(&mut Value, &Value),
}

enum Reset {
    Delete(&'static str),
    /// Writes the property's value among the [`defaults`].
    PutDefault,
    /// Writes this member, empty.
    PutEmpty(&'static str),
    /// The property is a shared list, and its write takes out what has left it.
    KeepOthers,
    /// The property is a list. Each item is written as this member, and deleted by this operation.
    DeleteById(&'static str, &'static str),
}

const fn part(property: &'static str, [put, get]: [&'static str; 2], reset: Reset, unwrap: fn(Value) -> Value) -> Part {
    Part { property, put, get, reset, unwrap, adjust: |_, _| {}, respell: |_, _| {} }
}

/// In the order of writing, since some need others: replication and object lock need versioning, for one.
pub const PARTS: &[Part] = &[
    part(
        "OwnershipControls",
        ["PutBucketOwnershipControls", "GetBucketOwnershipControls"],
        Reset::PutDefault,
        |reply| reply,
    ),
    part(
        "PublicAccessBlockConfiguration",
        ["PutPublicAccessBlock", "GetPublicAccessBlock"],
        Reset::PutDefault,
        |reply| reply,
    ),
    part(
        "BucketEncryption",
        ["PutBucketEncryption", "GetBucketEncryption"],
        Reset::Delete("DeleteBucketEncryption"),
        |reply| reply,
    ),
    part(
        "VersioningConfiguration",
        ["PutBucketVersioning", "GetBucketVersioning"],
        Reset::PutDefault,
        |reply| json!({"VersioningConfiguration": reply.pick(&["Status"])}),
    ),
    Part {
        adjust: dialect::write_object_lock,
        ..part(
            "ObjectLockConfiguration",
            ["PutObjectLockConfiguration", "GetObjectLockConfiguration"],
            Reset::PutDefault,
            |reply| reply,
        )
    },
    part(
        "AccelerateConfiguration",
        ["PutBucketAccelerateConfiguration", "GetBucketAccelerateConfiguration"],
        Reset::PutDefault,
        |reply| json!({"AccelerateConfiguration": reply}),
    ),
    part(
        "CorsConfiguration",
        ["PutBucketCors", "GetBucketCors"],
        Reset::Delete("DeleteBucketCors"),
        |reply| json!({"CORSConfiguration": reply}),
    ),
    Part {
        adjust: dialect::write_lifecycle,
        respell: dialect::respell_lifecycle,
        ..part(
            "LifecycleConfiguration",
            ["PutBucketLifecycleConfiguration", "GetBucketLifecycleConfiguration"],
            Reset::Delete("DeleteBucketLifecycle"),
            |mut reply| {
                reply.items_at("/Rules").iter_mut().for_each(dialect::widen_filter);
                json!({"LifecycleConfiguration": reply})
            },
        )
    },
    Part {
        adjust: dialect::write_logging,
        ..part(
            "LoggingConfiguration",
            ["PutBucketLogging", "GetBucketLogging"],
            Reset::PutEmpty("BucketLoggingStatus"),
            |reply| json!({"BucketLoggingStatus": reply}),
        )
    },
    Part {
        adjust: dialect::write_notifications,
        respell: dialect::respell_notifications,
        ..part(
            notifications::PROPERTY,
            ["PutBucketNotificationConfiguration", "GetBucketNotificationConfiguration"],
            Reset::KeepOthers,
            |reply| json!({"NotificationConfiguration": reply}),
        )
    },
    Part {
        adjust: dialect::write_replication,
        ..part(
            "ReplicationConfiguration",
            ["PutBucketReplication", "GetBucketReplication"],
            Reset::Delete("DeleteBucketReplication"),
            |reply| reply,
        )
    },
    part(
        "WebsiteConfiguration",
        ["PutBucketWebsite", "GetBucketWebsite"],
        Reset::Delete("DeleteBucketWebsite"),
        |reply| json!({"WebsiteConfiguration": reply}),
    ),
    part(
        "AnalyticsConfigurations",
        ["PutBucketAnalyticsConfiguration", "ListBucketAnalyticsConfigurations"],
        Reset::DeleteById("AnalyticsConfiguration", "DeleteBucketAnalyticsConfiguration"),
        |reply| reply,
    ),
    part(
        "IntelligentTieringConfigurations",
        ["PutBucketIntelligentTieringConfiguration", "ListBucketIntelligentTieringConfigurations"],
        Reset::DeleteById("IntelligentTieringConfiguration", "DeleteBucketIntelligentTieringConfiguration"),
        |reply| reply,
    ),
    part(
        INVENTORY,
        ["PutBucketInventoryConfiguration", "ListBucketInventoryConfigurations"],
        Reset::DeleteById("InventoryConfiguration", "DeleteBucketInventoryConfiguration"),
        |reply| reply,
    ),
    part(
        "MetricsConfigurations",
        ["PutBucketMetricsConfiguration", "ListBucketMetricsConfigurations"],
        Reset::DeleteById("MetricsConfiguration", "DeleteBucketMetricsConfiguration"),
        |reply| reply,
    ),
];

/// The one list whose filter is a prefix and nothing else.
const INVENTORY: &str = "InventoryConfigurations";

/// What S3 says in a region or a partition that lacks a feature.
const UNSUPPORTED: &[&str] = &["MethodNotAllowed", "NotImplemented", "UnsupportedArgument"];

fn public_access_block(blocked: bool) -> Value {
    json!({
        "BlockPublicAcls": blocked,
        "BlockPublicPolicy": blocked,
        "IgnorePublicAcls": blocked,
        "RestrictPublicBuckets": blocked,
    })
}

/// What a new bucket has, and what S3 fills in.
pub fn defaults(properties: &Value) -> Value {
    let encryption = json!({
        "ServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"},
        "BucketKeyEnabled": false,
        "BlockedEncryptionTypes": ANY,
    });
    let replication = json!({"Id": ANY, "Priority": ANY, "DeleteMarkerReplication": ANY});
    json!({
        "AccelerateConfiguration": {"AccelerationStatus": "Suspended"},
        "BucketEncryption": {"ServerSideEncryptionConfiguration": [encryption]},
        "LifecycleConfiguration": {
            "Rules": [{"Id": ANY, "ExpiredObjectDeleteMarker": false}],
            "TransitionDefaultMinimumObjectSize": "all_storage_classes_128K",
        },
        "LoggingConfiguration": {"DestinationBucketName": properties["BucketName"]},
        "ObjectLockConfiguration": {"ObjectLockEnabled": "Enabled"},
        "ObjectLockEnabled": false,
        "OwnershipControls": {"Rules": [{"ObjectOwnership": "BucketOwnerEnforced"}]},
        // Once any of the four is written, those that are left out are off.
        "PublicAccessBlockConfiguration": public_access_block(properties["PublicAccessBlockConfiguration"].is_null()),
        "ReplicationConfiguration": {"Rules": [replication]},
        "VersioningConfiguration": {
            "Status": if properties["ObjectLockEnabled"] == true { "Enabled" } else { "Suspended" },
        },
    })
}

/// S3 refuses a configuration of no rules, which in a template means none at all.
fn is_unset(value: &Value) -> bool {
    value.is_blank()
        || value.is_object() && value.entries().all(|(_, rules)| rules.as_array().is_some_and(Vec::is_empty))
}

impl Part {
    /// Takes away what the bucket should no longer have.
    pub async fn remove(&self, kit: &Kit, bucket: &str, change: &Change) -> Result<()> {
        let Change { old, new } = change.at(self.property);
        match self.reset {
            Reset::DeleteById(_, delete) => {
                for id in change.removed_ids(self.property, "Id") {
                    kit.remove(delete, json!({"Bucket": bucket, "Id": id})).await?;
                }
                Ok(())
            }
            Reset::KeepOthers => Ok(()),
            _ if old.is_null() || old == new || self.is_written(&new) => Ok(()),
            Reset::Delete(delete) => kit.remove(delete, json!({"Bucket": bucket})).await,
            Reset::PutDefault => self.put(kit, bucket, &defaults(&change.new)[self.property]).await,
            Reset::PutEmpty(member) => kit.call(self.put, json!({"Bucket": bucket, member: {}})).await.map(drop),
        }
    }

    /// Writes what is new or different.
    pub async fn write(&self, kit: &Kit, bucket: &str, change: &Change) -> Result<()> {
        if let Reset::DeleteById(member, _) = self.reset {
            for item in change.added(self.property) {
                let mut input =
                    kit.request(self.put, &json!({"Bucket": bucket, "Id": item["Id"], self.property: item}))?;
                if let Some(configuration) = input.get_mut(member).filter(|_| self.property != INVENTORY) {
                    dialect::narrow_filter(configuration);
                }
                kit.call(self.put, input).await?;
            }
            return Ok(());
        }
        // A bucket that is being created has nobody else's.
        let is_shared = matches!(self.reset, Reset::KeepOthers) && !change.old.is_blank();
        match change.changed(self.property) {
            Some(_) if is_shared => self.put_beside_others(kit, bucket, &change.at(self.property)).await,
            Some(value) if self.is_written(value) => self.put(kit, bucket, value).await,
            _ => Ok(()),
        }
    }

    /// An empty `LoggingConfiguration` asks for logging, and an empty `PublicAccessBlockConfiguration` blocks nothing.
    fn is_written(&self, value: &Value) -> bool {
        !is_unset(value)
            || !value.is_null() && matches!(self.property, "LoggingConfiguration" | "PublicAccessBlockConfiguration")
    }

    fn input(&self, kit: &Kit, bucket: &str, value: &Value) -> Result<Value> {
        let mut input = kit.request(self.put, &json!({"Bucket": bucket, self.property: value}))?;
        (self.adjust)(&mut input, value);
        Ok(input)
    }

    async fn put(&self, kit: &Kit, bucket: &str, value: &Value) -> Result<()> {
        kit.call(self.put, self.input(kit, bucket, value)?).await.map(drop)
    }

    async fn put_beside_others(&self, kit: &Kit, bucket: &str, change: &Change) -> Result<()> {
        let sent = |value: &Value| self.input(kit, bucket, value.or(&json!({}))).map(|mut it| it.pull(self.property));
        let sides = Change { old: sent(&change.old)?, new: sent(&change.new)? };
        let live = self.get(kit, json!({"Bucket": bucket})).await?;
        let all = notifications::with_others(&live, &sides, notifications::states_event_bridge(change));
        kit.call(self.put, json!({"Bucket": bucket, self.property: all})).await.map(drop)
    }

    /// The property as the bucket has it, or null.
    pub async fn read(&self, kit: &Kit, bucket: &str, template: &Value) -> Result<Value> {
        let reply = match self.reset {
            Reset::DeleteById(member, _) => json!({member: self.list(kit, bucket, member).await?}),
            _ => self.get(kit, json!({"Bucket": bucket})).await?,
        };
        if reply.is_null() {
            return Ok(reply);
        }
        let mut spelt = kit.spell(&(self.unwrap)(reply)).pull(self.property);
        (self.respell)(&mut spelt, &template[self.property]);
        Ok(spelt)
    }

    async fn get(&self, kit: &Kit, input: Value) -> Result<Value> {
        Ok(found(kit.call_unless(UNSUPPORTED, self.get, input).await)?.flatten().unwrap_or_default())
    }

    /// The service model has no paginator for these listings.
    async fn list(&self, kit: &Kit, bucket: &str, member: &str) -> Result<Vec<Value>> {
        let (mut items, mut token) = (Vec::new(), Value::Null);
        loop {
            let mut page = self.get(kit, json!({"Bucket": bucket, "ContinuationToken": token})).await?;
            items.extend_from_slice(page[format!("{member}List")].items());
            token = page.pull("NextContinuationToken");
            if token.is_blank() {
                break;
            }
        }
        if self.property != INVENTORY {
            items.iter_mut().for_each(dialect::widen_filter);
        }
        Ok(items)
    }
}
