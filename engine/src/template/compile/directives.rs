//! `CreationPolicy` and `UpdatePolicy`. Neither is carried out, so only one that asks for nothing is accepted.

use crate::template::Node;

const GROUP: &[&str] = &["AWS::AutoScaling::AutoScalingGroup"];
const FLEET: &[&str] = &["AWS::AppStream::Fleet"];

/// Each key of an `UpdatePolicy`, with the types that CloudFormation reads it for.
const UPDATES: &[(&str, &[&str])] = &[
    ("AutoScalingInstanceRefresh", GROUP),
    ("AutoScalingReplacingUpdate", GROUP),
    ("AutoScalingRollingUpdate", GROUP),
    ("AutoScalingScheduledAction", GROUP),
    ("CodeDeployLambdaAliasUpdate", &["AWS::Lambda::Alias"]),
    ("EnableVersionUpgrade", &["AWS::OpenSearchService::Domain", "AWS::Elasticsearch::Domain"]),
    ("StartAfterUpdate", FLEET),
    ("StopBeforeUpdate", FLEET),
    ("UseOnlineResharding", &["AWS::ElastiCache::ReplicationGroup"]),
];

/// Whether the entry `key` of a directive changes nothing about how a resource of this type is deployed.
pub(super) fn asks_nothing(type_name: &str, directive: &str, key: &str, value: &Node) -> bool {
    let is_off = |switch: &Node| switch.flag() == Some(false);
    let is_for_others = |(name, types): &(&str, &[&str])| *name == key && !types.contains(&type_name);
    match key {
        _ if directive == "UpdatePolicy" && UPDATES.iter().any(is_for_others) => true,
        "ResourceSignal" => value.get("Count").and_then(Node::scalar) == Some("0"),
        // It only says how many of the signals must be good.
        "AutoScalingCreationPolicy" => true,
        "AutoScalingReplacingUpdate" | "AutoScalingScheduledAction" => {
            value.map().is_some() && value.children().all(is_off)
        }
        _ => is_off(value),
    }
}
