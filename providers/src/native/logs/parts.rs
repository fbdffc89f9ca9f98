//! Streams, filters and the account's resource policies. None has a call that gets it alone, and a put overwrites.

use crate::native::kit::*;

const fn spec(operations: &'static [&'static str]) -> Spec {
    Spec { operations, ..Spec::of("logs") }
}

pub const LOG_STREAM: Resource = Resource {
    birth: "CreationTime",
    // The reply of the create does not say when it was made.
    status: |live| if live["logStreamName"].is_null() { Status::Changing } else { Status::Ready },
    claim: Some((ClaimKind::Name, "log stream name", &["LogGroupName", "LogStreamName"])),
    naming: || Some(Naming::new("LogStreamName", 512)),
    steps: &InGroup { name: "LogStreamName", items: "logStreams" },
    ..Resource::new(
        spec(&["CreateLogStream"]),
        ["CreateLogStream", "DescribeLogStreams", "", "DeleteLogStream"],
        &[given("LogGroupName"), given("LogStreamName")],
    )
};

pub const METRIC_FILTER: Resource = Resource {
    claim: Some((ClaimKind::Name, "metric filter name", &["LogGroupName", "FilterName"])),
    overwrites: true,
    naming: || Some(Naming::new("FilterName", 512)),
    defaults: |_| json!({"ApplyOnTransformedLogs": false, "MetricTransformations": [{"Unit": "None"}]}),
    from_api: |spelt, _, _| {
        for metric in spelt.items_at("/MetricTransformations") {
            metric.set("Dimensions", tags::list(&tags::parse(&metric["Dimensions"])));
        }
    },
    steps: &InGroup { name: "FilterName", items: "metricFilters" },
    ..Resource::new(
        spec(&["PutMetricFilter"]),
        ["PutMetricFilter", "DescribeMetricFilters", "PutMetricFilter", "DeleteMetricFilter"],
        &[given("LogGroupName"), given("FilterName")],
    )
};

pub const SUBSCRIPTION_FILTER: Resource = Resource {
    reference: &["FilterName"],
    claim: Some((ClaimKind::Name, "subscription filter name", &["LogGroupName", "FilterName"])),
    overwrites: true,
    naming: || Some(Naming::new("FilterName", 512)),
    defaults: |_| json!({"ApplyOnTransformedLogs": false, "Distribution": "ByLogStream"}),
    steps: &InGroup { name: "FilterName", items: "subscriptionFilters" },
    ..Resource::new(
        spec(&["PutSubscriptionFilter"]),
        ["PutSubscriptionFilter", "DescribeSubscriptionFilters", "PutSubscriptionFilter", "DeleteSubscriptionFilter"],
        &[given("FilterName"), given("LogGroupName")],
    )
};

/// With the member that holds the name, and the member of the reply that holds the list.
struct InGroup {
    name: &'static str,
    items: &'static str,
}

#[async_trait]
impl Steps for InGroup {
    /// They are listed in the order of their names, so the one that is the whole prefix is on the first page.
    async fn get(&self, site: &Site) -> Result<Value> {
        let name = &site.address[self.name];
        let input = json!({"LogGroupName": site.address["LogGroupName"], format!("{}Prefix", self.name): name});
        let reply = site.describe(input).await?;
        reply[self.items].items().iter().find(|item| any_case(item, self.name) == name).cloned().ok_or_else(absent)
    }

    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        PutAgain.update(site, change).await
    }
}

pub const RESOURCE_POLICY: Resource = Resource {
    claim: Some((ClaimKind::Name, "log resource policy name", &["PolicyName"])),
    overwrites: true,
    steps: &ResourcePolicy,
    ..Resource::new(
        spec(&["PutResourcePolicy"]),
        ["PutResourcePolicy", "DescribeResourcePolicies", "PutResourcePolicy", "DeleteResourcePolicy"],
        &[given("PolicyName")],
    )
};

struct ResourcePolicy;

#[async_trait]
impl Steps for ResourcePolicy {
    async fn get(&self, site: &Site) -> Result<Value> {
        let reply = site.kit.list("DescribeResourcePolicies", json!({})).await?;
        let policy = reply["resourcePolicies"].item_with("policyName", &site.address["PolicyName"]);
        if policy.is_null() { Err(absent()) } else { Ok(policy.clone()) }
    }
}
