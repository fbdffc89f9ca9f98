//! `AWS::Kinesis::Stream`. Each setting has calls of its own, and the stream must be active again before the next.

use std::collections::BTreeSet;
use std::time::Duration;

use super::kit::resource_policy::POLICY;
use super::kit::*;

pub const TYPES: Types = &[("Stream", Tabled(&STREAM))];

const METRICS: &str = "DesiredShardLevelMetrics";
const RETENTION: &str = "RetentionPeriodHours";
const ENCRYPTION: &str = "StreamEncryption";
const WARM: &str = "WarmThroughputMiBps";

/// What `ALL` stands for.
const EVERY_METRIC: [&str; 7] = [
    "IncomingBytes",
    "IncomingRecords",
    "IteratorAgeMilliseconds",
    "OutgoingBytes",
    "OutgoingRecords",
    "ReadProvisionedThroughputExceeded",
    "WriteProvisionedThroughputExceeded",
];

/// The settings that one call writes under their own name. The mode is first, as the others may depend on it.
const SIMPLE: [(&str, &str); 4] = [
    ("StreamModeDetails", "UpdateStreamMode"),
    ("MaxRecordSizeInKiB", "UpdateMaxRecordSize"),
    ("RecordDistributionStrategy", "UpdateStreamRecordDistributionStrategy"),
    (WARM, "UpdateStreamWarmThroughput"),
];

const STREAM: Resource = Resource {
    claim: Some((ClaimKind::Name, "data stream name", &["Name"])),
    naming: || Some(Naming::new("Name", 128)),
    wrappers: &["StreamDescriptionSummary"],
    later: &[METRICS, RETENTION, ENCRYPTION],
    defaults,
    from_api: |spelt, live, template| {
        let metrics = live["EnhancedMonitoring"].items().iter().flat_map(|one| one["ShardLevelMetrics"].texts());
        let metrics: Value = metrics.collect();
        let is_stated = expanded(&metrics) == expanded(&template[METRICS]);
        spelt.set(METRICS, if is_stated { template[METRICS].clone() } else { metrics });
        spelt.set(ENCRYPTION, (live["EncryptionType"] == "KMS").then(|| live.pick(&["EncryptionType", "KeyId"])));
        spelt.set(
            "ShardCount",
            if is_on_demand(live) { &template["ShardCount"] } else { &live["OpenShardCount"] }.clone(),
        );
        spelt.set(WARM, live["WarmThroughput"]["TargetMiBps"].clone());
    },
    attributes: |kit, it| {
        let warm = &it["WarmThroughput"];
        json!({
            "Arn": kit.arn(&format!("stream/{}", it["StreamName"].text())),
            "WarmThroughputObject": warm,
            "WarmThroughputObject.CurrentMiBps": warm["CurrentMiBps"],
            "WarmThroughputObject.TargetMiBps": warm["TargetMiBps"],
        })
    },
    changing: &[
        ("WarmThroughputObject", &[]),
        ("WarmThroughputObject.CurrentMiBps", &[]),
        ("WarmThroughputObject.TargetMiBps", &[]),
    ],
    status: |live| match live["StreamStatus"].text() {
        "ACTIVE" => Status::Ready,
        "DELETING" => Status::Deleting,
        _ => Status::Changing,
    },
    birth: "StreamCreationTimestamp",
    lingers: true,
    steps: &Stream,
    settles: Settles::Alone,
    takes: Duration::from_secs(10),
    ..Resource::new(
        Spec {
            operations: &["CreateStream"],
            renames: &[("Name", "StreamName")],
            by_hand: &[METRICS, RETENTION, "StreamEncryption.EncryptionType", "StreamEncryption.KeyId"],
            tagging: Some(Tagging::new("AddTagsToStream", "RemoveTagsFromStream", "ListTagsForStream")),
            ..Spec::of("kinesis")
        },
        ["CreateStream", "DescribeStreamSummary", "", "DeleteStream"],
        &[given("StreamName").from("Name")],
    )
};

fn defaults(properties: &Value) -> Value {
    // Given neither a mode nor a count, Kinesis chooses.
    let mode = if properties["ShardCount"].is_null() { json!(ANY) } else { json!({"StreamMode": "PROVISIONED"}) };
    json!({
        "MaxRecordSizeInKiB": 1024,
        "RecordDistributionStrategy": "USER_PARTITION_KEY",
        RETENTION: 24,
        "ShardCount": ANY,
        "StreamModeDetails": mode,
        WARM: 0,
    })
}

fn is_on_demand(stream: &Value) -> bool {
    stream["StreamModeDetails"]["StreamMode"] == "ON_DEMAND"
}

fn expanded(metrics: &Value) -> BTreeSet<&str> {
    metrics
        .items()
        .iter()
        .map(Tree::text)
        .flat_map(|name| if name == "ALL" { EVERY_METRIC.to_vec() } else { vec![name] })
        .collect()
}

/// The counts to pass through, as one call can at most double or halve the shards.
fn resharding(from: u64, to: u64) -> impl Iterator<Item = u64> {
    let next = move |&now: &u64| (now != to).then(|| to.clamp(now.div_ceil(2), now.saturating_mul(2)));
    std::iter::successors((from > 0 && to > 0).then_some(from), next).skip(1)
}

/// The calls that take a stream from `live` to what the template changed.
fn calls(change: &Change, live: &Value) -> Vec<(&'static str, Value)> {
    let defaults = defaults(&change.new);
    let (desired, had) = (merged(&defaults, &change.new), merged(&defaults, live));
    let wanted =
        |key: &str| (change.touches(key) && desired[key] != ANY && desired[key] != had[key]).then(|| &desired[key]);
    let simple = SIMPLE.into_iter().filter_map(|(key, operation)| Some((operation, json!({key: wanted(key)?}))));
    let mut calls: Vec<_> = simple.collect();
    if change.touches_any(&["ShardCount", "StreamModeDetails"]) && !is_on_demand(&desired) {
        let [from, to] = [&had, &desired].map(|side| side["ShardCount"].as_u64().unwrap_or_default());
        let call = |count| ("UpdateShardCount", json!({"TargetShardCount": count, "ScalingType": "UNIFORM_SCALING"}));
        calls.extend(resharding(from, to).map(call));
    }
    if let Some(hours) = wanted(RETENTION) {
        let is_longer = hours.as_u64() > had[RETENTION].as_u64();
        let operation = if is_longer { "IncreaseStreamRetentionPeriod" } else { "DecreaseStreamRetentionPeriod" };
        calls.push((operation, json!({RETENTION: hours})));
    }
    match wanted(ENCRYPTION) {
        Some(Value::Null) => calls.push(("StopStreamEncryption", had[ENCRYPTION].clone())),
        Some(key) => calls.push(("StartStreamEncryption", key.clone())),
        None => {}
    }
    let [old, new] = [&change.old, &change.new].map(|side| expanded(&side[METRICS]));
    for (operation, these, others) in
        [("DisableEnhancedMonitoring", &old, &new), ("EnableEnhancedMonitoring", &new, &old)]
    {
        let metrics: Vec<_> = these.difference(others).collect();
        calls.extend((!metrics.is_empty()).then(|| (operation, json!({"ShardLevelMetrics": metrics}))));
    }
    calls
}

fn by_arn(site: &Site) -> Value {
    json!({"ResourceARN": site.kit.arn(&format!("stream/{}", site.address["StreamName"].text()))})
}

async fn policy(site: &Site) -> Result<Value> {
    Ok(site.kit.get_if(true, "GetResourcePolicy", by_arn(site)).await?.pull("Policy"))
}

struct Stream;

#[async_trait]
impl Steps for Stream {
    async fn read(&self, site: &Site, spelt: &mut Value, _: &Value) -> Result<()> {
        spelt.set(POLICY, resource_policy::undeclared(&policy(site).await?));
        Ok(())
    }

    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        let live = site.settle(site.get().await?).await?;
        if change.touches(POLICY) {
            let policy = resource_policy::rewritten(&policy(site).await?, &change.at(POLICY));
            site.kit
                .put_or_remove(["PutResourcePolicy", "DeleteResourcePolicy"], &by_arn(site), "Policy", &policy)
                .await?;
        }
        let mut spelt = site.spell(&live, &change.new);
        spelt.set("ShardCount", live["OpenShardCount"].clone());
        for (operation, input) in calls(change, &spelt) {
            site.kit.call(operation, merged(&input, &live.pick(&["StreamARN"]))).await?;
            site.settle(site.get().await?).await?;
        }
        Ok(())
    }

    async fn tags(&self, site: &Site, _: &Value) -> Result<Tags> {
        paged_tags(site, "ListTagsForStream").await
    }
}

/// Kinesis and Firehose page their tags by key, for which the service models have no paginator.
pub(super) async fn paged_tags(site: &Site, operation: &str) -> Result<Tags> {
    let (mut all, mut input) = (Tags::new(), json!({}));
    loop {
        let (page, known) = (site.call(operation, input).await?, all.len());
        all.extend(tags::within(&page));
        match page["Tags"].items().last() {
            Some(last) if page["HasMoreTags"] == true && all.len() > known => {
                input = json!({"ExclusiveStartTagKey": last["Key"]});
            }
            _ => return Ok(all),
        }
    }
}
