//! Waiting for a group's instances to come, and to go.

use std::time::Duration;

use tokio::time::Instant;

use super::{Named, is_deleting};
use crate::native::kit::*;

const PATIENCE: Duration = Duration::from_mins(30);
/// A group tries again after a failed launch, which gets it past a new instance profile or a full zone.
const FAILED_LAUNCHES: usize = 5;
const INSTANCES_PER_CALL: usize = 50;

/// An instance that a lifecycle hook holds has launched, and the hook may be waiting for a later resource.
fn has_launched(instance: &Value) -> bool {
    matches!(instance["LifecycleState"].text(), "InService" | "Pending:Wait" | "Pending:Proceed")
}

fn is_full(live: &Value) -> bool {
    let weight = |instance: &Value| instance["WeightedCapacity"].text().parse().unwrap_or(1);
    let launched: u64 = live["Instances"].items().iter().filter(|it| has_launched(it)).map(weight).sum();
    // A capacity in processors or memory does not say how many instances make it up.
    let is_counted = matches!(live["DesiredCapacityType"].text(), "" | "units");
    Some(launched) >= live["DesiredCapacity"].as_u64() || !is_counted && launched > 0 || is_suspended(live, "Launch")
}

fn is_suspended(live: &Value, process: &str) -> bool {
    !live["SuspendedProcesses"].item_with("ProcessName", &json!(process)).is_null()
}

/// What would keep a group from being deleted even when it has been scaled to zero.
fn obstacle(live: &Value) -> Option<&'static str> {
    let instances = live["Instances"].items();
    if live["DeletionProtection"] == "prevent-all-deletion" {
        Some("the group is protected from deletion: deploy DeletionProtection `none` first")
    } else if !instances.is_empty() && is_suspended(live, "Terminate") {
        Some("the group's Terminate process is suspended: resume it first")
    } else if instances.iter().any(|it| it["LifecycleState"] == "Standby") {
        Some("the group has instances on standby: return them to service, detach them or terminate them first")
    } else {
        None
    }
}

impl Named<'_> {
    /// Waits until the group has its desired capacity, and gives it as it then is.
    pub async fn fill(&self) -> Result<Value> {
        let start = Instant::now();
        let mut poll = Poll::start(self.kit);
        let mut earlier = None;
        loop {
            let live = until_visible(self.kit, || self.get()).await?;
            if is_full(&live) {
                return Ok(live);
            }
            let reply = self.call("DescribeScalingActivities", json!({"MaxRecords": 20})).await?;
            let activities = reply["Activities"].items();
            let failed = activities.iter().take_while(|it| matches!(it["StatusCode"].text(), "Failed" | "Cancelled"));
            // What failed before this wait began says nothing of the new settings.
            let earlier: &Value = earlier.get_or_insert_with(|| reply["Activities"][0]["ActivityId"].clone());
            let failures = failed.take_while(|it| it["ActivityId"] != *earlier).count();
            if failures >= FAILED_LAUNCHES || start.elapsed() > PATIENCE {
                let reason = activities.iter().find_map(|it| it["StatusMessage"].as_str());
                let reason = reason.unwrap_or("its instances are still not in service");
                return Err(Failure::other(format!("the group did not reach its desired capacity: {reason}")));
            }
            poll.pause().await;
        }
    }

    /// Scales to zero before the delete. A forced delete would skip lifecycle hooks and the draining of connections.
    pub async fn drain_and_delete(&self) -> Result<()> {
        let mut poll = Poll::start(self.kit);
        let mut is_deleted = false;
        while let Some(live) = found(self.get().await)? {
            if !is_deleted && !is_deleting(&live) {
                is_deleted = self.wind_down(&live).await?;
            }
            poll.pause().await;
        }
        Ok(())
    }

    /// Takes the next step, and says whether that was the delete. A scheduled action can undo the first at any time.
    async fn wind_down(&self, live: &Value) -> Result<bool> {
        if let Some(obstacle) = obstacle(live) {
            return Err(Failure::other(obstacle));
        }
        if live["MaxSize"] != 0 {
            self.call("UpdateAutoScalingGroup", json!({"MinSize": 0, "MaxSize": 0, "DesiredCapacity": 0})).await?;
            return Ok(false);
        }
        let instances = live["Instances"].items();
        let protected =
            instances.iter().filter(|it| it["ProtectedFromScaleIn"] == true && it["LifecycleState"] == "InService");
        for ids in protected.map(|it| &it["InstanceId"]).collect::<Vec<_>>().chunks(INSTANCES_PER_CALL) {
            self.call("SetInstanceProtection", json!({"InstanceIds": ids, "ProtectedFromScaleIn": false})).await?;
        }
        if instances.is_empty() {
            self.call("DeleteAutoScalingGroup", json!({})).await?;
        }
        Ok(instances.is_empty())
    }
}
