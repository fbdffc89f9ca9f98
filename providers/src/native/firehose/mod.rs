//! `AWS::KinesisFirehose::DeliveryStream`.

mod defaults;
mod shapes;

use self::defaults::{defaults, drop_added_parameters, shown_defaults, with_resets};
use self::shapes::named_for;
use super::kinesis::paged_tags;
use super::kit::*;

pub const TYPES: Types = &[("DeliveryStream", Tabled(&DELIVERY_STREAM))];

const ENCRYPTION: &str = "DeliveryStreamEncryptionConfigurationInput";
const LIVE_ENCRYPTION: &str = "DeliveryStreamEncryptionConfiguration";
const PLAIN_S3: &str = "S3DestinationConfiguration";
const EXTENDED_S3: &str = "ExtendedS3DestinationConfiguration";

/// The destinations whose backup mode `UpdateDestination` does not take.
const SEARCH_INDEXES: [&str; 3] = [
    "AmazonOpenSearchServerlessDestinationConfiguration",
    "AmazonopensearchserviceDestinationConfiguration",
    "ElasticsearchDestinationConfiguration",
];

const DELIVERY_STREAM: Resource = Resource {
    claim: Some((ClaimKind::Name, "delivery stream name", &["DeliveryStreamName"])),
    naming: || Some(Naming::new("DeliveryStreamName", 64)),
    wrappers: &["DeliveryStreamDescription"],
    defaults: shown_defaults,
    replacing: |old, new| {
        let backs_up_all = |side: &Value, key: &str| side[key]["S3BackupMode"] == "AllDocuments";
        let changed = SEARCH_INDEXES.into_iter().filter(|key| !old[key].is_null() && !new[key].is_null());
        let changed = changed.filter(|key| backs_up_all(old, key) != backs_up_all(new, key));
        changed.map(|key| format!("{key}.S3BackupMode")).collect()
    },
    from_api: |spelt, live, template| {
        if !is_encrypted(live) {
            spelt.pull(ENCRYPTION);
        }
        // A bucket is described in both ways, and other destinations may show their backup as one.
        if destinations(spelt).count() > 1 {
            spelt.pull(if template[PLAIN_S3].is_null() { PLAIN_S3 } else { EXTENDED_S3 });
        }
        for (key, destination) in spelt.as_object_mut().into_iter().flatten() {
            drop_added_parameters(destination, &template[key]);
        }
    },
    attributes: |_, it| json!({"Arn": it["DeliveryStreamARN"]}),
    status: |live| match (live["DeliveryStreamStatus"].text(), live[LIVE_ENCRYPTION]["Status"].text()) {
        ("DELETING", _) => Status::Deleting,
        ("CREATING_FAILED" | "DELETING_FAILED", _) => Status::Failed(reason(live)),
        ("ACTIVE", encryption) if !encryption.ends_with("ING") => Status::Ready,
        _ => Status::Changing,
    },
    steps: &DeliveryStream,
    settles: Settles::Alone,
    ..Resource::new(
        Spec {
            operations: &["CreateDeliveryStream"],
            tagging: Some(Tagging::new("TagDeliveryStream", "UntagDeliveryStream", "ListTagsForDeliveryStream")),
            ..Spec::of("firehose")
        },
        ["CreateDeliveryStream", "DescribeDeliveryStream", "UpdateDestination", "DeleteDeliveryStream"],
        &[given("DeliveryStreamName")],
    )
};

fn destinations(properties: &Value) -> impl Iterator<Item = &str> {
    properties.entries().map(|(key, _)| key.as_str()).filter(|key| key.ends_with("DestinationConfiguration"))
}

/// The two ways to state a bucket are one kind of destination, so a move between them is merged like any update.
fn destination_change<'a>(change: &Change, key: &'a str) -> (&'a str, Change) {
    let (own, bucket) = (change.at(key), change.old[EXTENDED_S3].or(&change.old[PLAIN_S3]));
    if [PLAIN_S3, EXTENDED_S3].contains(&key) && own.old.is_null() && !bucket.is_null() {
        return (EXTENDED_S3, Change { old: bucket.clone(), new: own.new });
    }
    (key, own)
}

/// A change of key that failed leaves the stream as it was.
fn is_encrypted(live: &Value) -> bool {
    matches!(live[LIVE_ENCRYPTION]["Status"].text(), "ENABLED" | "ENABLING" | "DISABLING_FAILED")
}

fn reason(failed: &Value) -> String {
    let failure = &failed["FailureDescription"];
    format!("{}: {}", failure["Type"].text(), failure["Details"].text())
}

async fn set_encryption(site: &Site, live: &Value, wanted: &Value) -> Result<()> {
    let status = live[LIVE_ENCRYPTION]["Status"].as_str().unwrap_or("DISABLED");
    match wanted {
        Value::Null if status == "DISABLED" => return Ok(()),
        Value::Null => site.call("StopDeliveryStreamEncryption", json!({})).await?,
        _ if status == "ENABLED" && live[ENCRYPTION] == *wanted => return Ok(()),
        _ => site.call("StartDeliveryStreamEncryption", json!({ENCRYPTION: wanted})).await?,
    };
    let outcome = site.settle(site.get().await?).await?.pull(LIVE_ENCRYPTION);
    if outcome["Status"].text().ends_with("_FAILED") {
        return Err(Failure::other(format!("its encryption could not be changed: {}", reason(&outcome))));
    }
    Ok(())
}

struct DeliveryStream;

#[async_trait]
impl Steps for DeliveryStream {
    /// The description, with its source and its destination added as a create would give them.
    async fn get(&self, site: &Site) -> Result<Value> {
        let live = site.describe(site.address.clone()).await?;
        let flat = merged(&merged(&live, &live["Source"]), &live["Destinations"][0]);
        Ok(merged(&live, &named_for("CreateDeliveryStream", &flat)?))
    }

    async fn tags(&self, site: &Site, _: &Value) -> Result<Tags> {
        paged_tags(site, "ListTagsForDeliveryStream").await
    }

    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        if destinations(&change.new).next().is_none() && destinations(&change.old).next().is_some() {
            return Err(Failure::other("a delivery stream cannot be left without a destination: give it another"));
        }
        let defaults = defaults(&change.new);
        for key in destinations(&change.new).filter(|key| change.touches(key)) {
            let live = site.settle(site.get().await?).await?;
            let (key, own) = destination_change(change, key);
            let settings = json!({key: with_resets(&own, &defaults[key])});
            let mut input = named_for("UpdateDestination", &site.request("CreateDeliveryStream", &settings)?)?;
            input.set("CurrentDeliveryStreamVersionId", live["VersionId"].clone());
            input.set("DestinationId", live["Destinations"][0]["DestinationId"].clone());
            site.call("UpdateDestination", input).await?;
        }
        match change.changed(ENCRYPTION) {
            Some(wanted) => set_encryption(site, &site.settle(site.get().await?).await?, wanted).await,
            None => Ok(()),
        }
    }

    async fn delete(&self, site: &Site, _: &[&Properties]) -> Result<()> {
        site.delete().await?;
        let mut poll = Poll::start(&site.kit);
        while let Some(live) = found(site.get().await)? {
            if live["DeliveryStreamStatus"] == "DELETING_FAILED" {
                return Err(Failure::other(format!("it could not be deleted: {}", reason(&live))));
            }
            poll.pause().await;
        }
        Ok(())
    }
}
