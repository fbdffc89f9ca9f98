//! The CloudWatch alarms that a deploy is baked under.

use backstay_engine::provider::Failure;
use serde_json::json;

use crate::client::Client;

/// The most names that one request takes.
const BATCH: usize = 100;

/// The first of `names` that is in ALARM, with the reason. An alarm that does not exist is a failure.
pub async fn ringing(client: &Client, names: &[String]) -> Result<Option<(String, String)>, Failure> {
    for batch in names.chunks(BATCH) {
        let input = json!({"AlarmNames": batch, "AlarmTypes": ["MetricAlarm", "CompositeAlarm"]});
        let reply = client.call_all("cloudwatch", "DescribeAlarms", input).await?;
        let alarms =
            || ["MetricAlarms", "CompositeAlarms"].into_iter().filter_map(|kind| reply[kind].as_array()).flatten();
        for name in batch {
            let alarm = alarms().find(|alarm| alarm["AlarmName"] == **name);
            let alarm = alarm.ok_or_else(|| Failure::other(format!("there is no alarm `{name}`")))?;
            if alarm["StateValue"] == "ALARM" {
                return Ok(Some((name.clone(), alarm["StateReason"].as_str().unwrap_or_default().to_owned())));
            }
        }
    }
    Ok(None)
}
