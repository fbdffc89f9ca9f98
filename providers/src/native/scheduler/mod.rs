//! Amazon EventBridge Scheduler.

use super::kit::*;

pub const TYPES: Types = &[("Schedule", Tabled(&SCHEDULE)), ("ScheduleGroup", Tabled(&GROUP))];

fn group(properties: &Value) -> &str {
    properties["GroupName"].as_str().unwrap_or("default")
}

const SCHEDULE: Resource = Resource {
    birth: "CreationDate",
    // The reply of the create does not say when it was made.
    status: |live| if live["Name"].is_null() { Status::Changing } else { Status::Ready },
    reference: &["Name"],
    claims: |it| it["Name"].as_str().map(|name| Claim::name("schedule name", [group(it), name])).into_iter().collect(),
    token: "ClientToken",
    // How long a token is honoured is not documented, and the name finds the schedule at any time.
    recovery: Some(Recovery::Listing),
    naming: || Some(Naming::new("Name", 64)),
    // No call moves a schedule to another group.
    replacing: |old, new| (group(old) != group(new)).then(|| "GroupName".to_owned()).into_iter().collect(),
    defaults: |_| {
        let task = json!({
            "CapacityProviderStrategy": [{"Base": 0, "Weight": 0}],
            "EnableECSManagedTags": false,
            "EnableExecuteCommand": false,
            "NetworkConfiguration": {"AwsvpcConfiguration": {"AssignPublicIp": "DISABLED"}},
            "TaskCount": 1,
        });
        let retries = json!({"MaximumEventAgeInSeconds": 86400, "MaximumRetryAttempts": 185});
        json!({
            "ActionAfterCompletion": "NONE",
            "ScheduleExpressionTimezone": "UTC",
            "State": "ENABLED",
            "Target": {"EcsParameters": task, "RetryPolicy": retries},
        })
    },
    from_api: |spelt, live, template| {
        spelt.set("GroupName", if group(live) == group(template) { template } else { live }["GroupName"].clone());
    },
    attributes: |_, it| json!({"Arn": it["Arn"].or(&it["ScheduleArn"])}),
    steps: &Schedule,
    ..Resource::new(
        Spec { operations: &["CreateSchedule"], ..Spec::of("scheduler") },
        ["CreateSchedule", "GetSchedule", "UpdateSchedule", "DeleteSchedule"],
        &[given("Name"), given("GroupName")],
    )
};

struct Schedule;

#[async_trait]
impl Steps for Schedule {
    /// The call replaces the whole schedule, so what is left out returns to its default.
    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        site.call("UpdateSchedule", site.request("UpdateSchedule", &change.new)?).await.map(drop)
    }
}

const GROUP: Resource = Resource {
    claim: Some((ClaimKind::Name, "schedule group name", &["Name"])),
    token: "ClientToken",
    naming: || Some(Naming::new("Name", 64)),
    changing: &[("LastModificationDate", &[])],
    tag_target: |kit, it| json!({"ResourceArn": kit.arn(&format!("schedule-group/{}", it["Name"].text()))}),
    status: |live| match live["State"].text() {
        "ACTIVE" => Status::Ready,
        "DELETING" => Status::Deleting,
        _ => Status::Changing,
    },
    lingers: true,
    ..Resource::new(
        Spec { operations: &["CreateScheduleGroup"], tagging: Some(Tagging::RESOURCE), ..Spec::of("scheduler") },
        ["CreateScheduleGroup", "GetScheduleGroup", "", "DeleteScheduleGroup"],
        &[given("Name")],
    )
};
