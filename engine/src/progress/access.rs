//! Who may do what after a step that they could not before, and the other way round.

use std::collections::HashSet;

use backstay_journal::Properties;
use serde::Serialize;
use serde_json::Value;

use crate::value::marker::{self, mask_text};

/// Starts what stands for a value that is not known yet, in [`with_origins`].
pub(crate) const FROM: &str = "(from ";

/// A statement that spells out more combinations than this is compared as a whole.
const MOST_COMBINATIONS: usize = 10_000;

/// Properties that hold policies, for when their value cannot be looked into.
const DOCUMENTS: [&str; 10] = [
    "AccessPolicies",
    "AssumeRolePolicyDocument",
    "FileSystemPolicy",
    "KeyPolicy",
    "Policies",
    "Policy",
    "PolicyDocument",
    "RepositoryPolicyText",
    "ResourcePolicy",
    "Statement",
];

/// A type's prefix, a property that lists things, and what it does with them.
const ATTACHMENTS: [(&str, &str, &str); 17] = [
    ("AWS::IAM::", "ManagedPolicyArns", "attach policy"),
    ("AWS::IAM::", "PermissionsBoundary", BOUNDARY),
    ("AWS::IAM::", "Roles", "apply to role"),
    ("AWS::IAM::", "Users", "apply to user"),
    ("AWS::IAM::", "Groups", "apply to group"),
    ("AWS::IAM::RolePolicy", "RoleName", "apply to role"),
    ("AWS::IAM::UserPolicy", "UserName", "apply to user"),
    ("AWS::IAM::GroupPolicy", "GroupName", "apply to group"),
    ("AWS::IAM::UserToGroupAddition", "GroupName", "join group"),
    ("AWS::IAM::AccessKey", "UserName", "issue a key to"),
    ("AWS::S3::BucketPolicy", "Bucket", "apply to bucket"),
    ("AWS::SQS::QueuePolicy", "Queues", "apply to queue"),
    ("AWS::SNS::TopicPolicy", "Topics", "apply to topic"),
    ("AWS::SSO::PermissionSet", "ManagedPolicies", "attach policy"),
    ("AWS::SSO::Assignment", "PrincipalId", "assign to"),
    ("AWS::SSO::Assignment", "PermissionSetArn", "assign permission set"),
    ("AWS::SSO::Assignment", "TargetId", "assign in account"),
];
const BOUNDARY: &str = "limit by boundary";
const DENY: &str = "deny";

/// One statement, attachment or firewall rule that comes or goes. Secrets are masked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Access {
    pub added: bool,
    /// The top-level property that says it.
    pub property: String,
    /// Such as `allow`, `deny` or `attach policy`.
    pub effect: &'static str,
    /// The actions, or whatever else the effect is about.
    pub actions: Vec<String>,
    pub resources: Vec<String>,
    pub principals: Vec<String>,
    pub condition: Option<String>,
}

impl Access {
    /// A grant comes, or a restriction goes.
    pub fn broadens(&self) -> bool {
        self.added != [DENY, BOUNDARY].contains(&self.effect)
    }

    /// Each action on each resource for each principal.
    fn combinations(&self) -> Vec<[&[String]; 3]> {
        let axes = [&self.actions[..], &self.resources[..], &self.principals[..]];
        if axes.iter().fold(1, |product: usize, axis| product.saturating_mul(axis.len().max(1))) > MOST_COMBINATIONS {
            return vec![axes];
        }
        let [actions, resources, principals] =
            axes.map(|axis| if axis.is_empty() { vec![axis] } else { axis.chunks(1).collect() });
        let mut all = Vec::new();
        for action in actions {
            for resource in &resources {
                all.extend(principals.iter().map(|principal| [action, *resource, *principal]));
            }
        }
        all
    }
}

/// What is added comes first. How statements are ordered, named and grouped makes no difference.
pub(crate) fn between(resource_type: &str, before: Option<&Properties>, after: Option<&Properties>) -> Vec<Access> {
    let [old, new] = [before, after].map(|side| side.map(|side| stated(resource_type, side)).unwrap_or_default());
    let mut found = beyond(&new, &old, true);
    found.extend(beyond(&old, &new, false));
    found
}

/// The part of each of `ours` that `others` do not say.
fn beyond(ours: &[Access], others: &[Access], added: bool) -> Vec<Access> {
    let mut said = HashSet::new();
    for each in others {
        said.extend(each.combinations().into_iter().map(|one| (&each.property, each.effect, &each.condition, one)));
    }
    let mut found = Vec::new();
    for each in ours {
        let mut fresh = each.combinations();
        fresh.retain(|one| said.insert((&each.property, each.effect, &each.condition, *one)));
        if !fresh.is_empty() {
            let [actions, resources, principals] = [0, 1, 2].map(|axis| {
                let items: indexmap::IndexSet<&String> = fresh.iter().flat_map(|one| one[axis]).collect();
                items.into_iter().map(|item| masked(item)).collect()
            });
            let (property, condition) = (each.property.clone(), each.condition.as_deref().map(masked));
            found.push(Access { added, property, effect: each.effect, actions, resources, principals, condition });
        }
    }
    found
}

/// Markers are compared as they are, so that a secret that changes is seen to. By now they may be inside other text.
fn masked(text: &str) -> String {
    let (mut shown, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(marker::PREFIX) {
        shown.push_str(&rest[..start]);
        let Some(after) = rest[start..].strip_prefix(marker::UNKNOWN) else { return shown + marker::MASK };
        shown.push_str(mask_text(marker::UNKNOWN));
        rest = after;
    }
    shown + rest
}

fn stated(resource_type: &str, properties: &Properties) -> Vec<Access> {
    let mut found = Vec::new();
    for (property, value) in properties {
        statements(property, property, value, &mut found);
    }
    let get = |names: &[&str]| names.iter().filter_map(|name| properties.get(*name)).flat_map(texts).collect();
    for (_, property, effect) in ATTACHMENTS.into_iter().filter(|(prefix, ..)| resource_type.starts_with(prefix)) {
        let listed = Access { effect, actions: get(&[property]), ..of(property) };
        found.extend((!listed.actions.is_empty()).then_some(listed));
    }
    match resource_type {
        "AWS::Lambda::Permission" | "AWS::Lambda::LayerVersionPermission" => {
            let limits = properties.iter().filter(|(name, _)| {
                !["Action", "FunctionName", "LayerVersionArn", "Principal"].contains(&name.as_str())
            });
            found.push(Access {
                actions: get(&["Action"]),
                resources: get(&["FunctionName", "LayerVersionArn"]),
                principals: get(&["Principal"]),
                condition: condition(&limits.map(|(name, value)| (name.clone(), value.clone())).collect()),
                ..of("Action")
            });
        }
        "AWS::EC2::SecurityGroup" => {
            for (property, effect) in [("SecurityGroupIngress", "let in"), ("SecurityGroupEgress", "let out")] {
                found.extend(properties.get(property).into_iter().flat_map(items).map(|it| rule(property, effect, it)));
            }
        }
        "AWS::EC2::SecurityGroupIngress" => found.push(rule("IpProtocol", "let in", &properties.clone().into())),
        "AWS::EC2::SecurityGroupEgress" => found.push(rule("IpProtocol", "let out", &properties.clone().into())),
        _ => {}
    }
    found
}

fn of(property: &str) -> Access {
    Access { property: property.to_owned(), effect: "allow", ..Access::default() }
}

/// Policies are known by their shape, so those of every type are found, also when they are written as JSON text.
fn statements(property: &str, key: &str, value: &Value, found: &mut Vec<Access>) {
    match value {
        Value::Object(map) if key == "Statement" && map.contains_key("Effect") => {
            found.push(statement(property, value));
        }
        Value::Object(map) => map.iter().for_each(|(key, item)| statements(property, key, item, found)),
        Value::Array(list) => list.iter().for_each(|item| statements(property, key, item, found)),
        Value::String(text) if DOCUMENTS.contains(&key) && (marker::is_marker(text) || text.starts_with(FROM)) => {
            found.push(Access { effect: "apply a policy", actions: vec![text.clone()], ..of(property) });
        }
        Value::String(text) if text.trim_start().starts_with('{') && text.contains("\"Statement\"") => {
            statements(property, key, &serde_json::from_str(text).unwrap_or_default(), found);
        }
        _ => {}
    }
}

fn statement(property: &str, statement: &Value) -> Access {
    let [actions, resources, principals] = ["Action", "Resource", "Principal"].map(|name| {
        let mut excepted = texts(&statement[format!("Not{name}")]);
        excepted.sort();
        if excepted.is_empty() { texts(&statement[name]) } else { vec![format!("all but {}", excepted.join(", "))] }
    });
    let effect = if statement["Effect"] == "Deny" { DENY } else { "allow" };
    Access { effect, actions, resources, principals, condition: condition(&statement["Condition"]), ..of(property) }
}

fn condition(value: &Value) -> Option<String> {
    let mut value = value.clone();
    value.sort_all_objects();
    (!value.is_null() && value.as_object().is_none_or(|map| !map.is_empty())).then(|| value.to_string())
}

fn rule(property: &str, effect: &'static str, rule: &Value) -> Access {
    let Some(fields) = rule.as_object() else { return Access { effect, actions: texts(rule), ..of(property) } };
    let [protocol, from, to] = ["IpProtocol", "FromPort", "ToPort"].map(|name| texts(&rule[name]).concat());
    let traffic = match protocol.as_str() {
        "-1" => "all traffic".to_owned(),
        _ if from == to => format!("{protocol} {from}").trim_end().to_owned(),
        _ => format!("{protocol} {from}-{to}"),
    };
    let named = |starts: &[&str]| {
        let fields = fields.iter().filter(|(name, _)| starts.iter().any(|start| name.starts_with(start)));
        fields.flat_map(|(_, value)| texts(value)).collect()
    };
    let (resources, principals) = (named(&["Group"]), named(&["Cidr", "Source", "Destination"]));
    Access { effect, actions: vec![traffic], resources, principals, ..of(property) }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// One text or many. A principal's kind goes before it.
fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Array(list) => list.iter().flat_map(texts).collect(),
        Value::Object(map) => {
            map.iter().flat_map(|(kind, it)| texts(it).into_iter().map(move |text| format!("{kind}:{text}"))).collect()
        }
        _ => vec![value.to_string()],
    }
}

#[cfg(test)]
mod tests;
