//! Inline policies, attached policies and group memberships. The principal holds each of these lists.

use super::{PRINCIPALS, policy_arn};
use crate::native::kit::declarer::*;
use crate::native::kit::*;

const GROUPS: List = List { holder_type: "AWS::IAM::User", name: "groups" };

fn holder_type(kind: &str) -> &'static str {
    match kind {
        "Role" => "AWS::IAM::Role",
        "User" => "AWS::IAM::User",
        _ => "AWS::IAM::Group",
    }
}

fn inline_policy(kind: &str, principal: &str, policy: &Value, place: Place) -> Member {
    let list = List { holder_type: holder_type(kind), name: "inline policies" };
    let member = Member::new(list.id(principal, [policy["PolicyName"].text()]), place);
    let mut alone = policy.pick(&["PolicyName", "PolicyDocument"]);
    alone.set(&format!("{kind}s"), json!([principal]));
    saying(member, "AWS::IAM::Policy", &alone)
}

/// The name is unique in its account, whatever the path.
fn attachment(kind: &str, principal: &str, arn: &str, place: Place) -> Member {
    let list = List { holder_type: holder_type(kind), name: "managed policies" };
    Member::new(list.id(principal, [arn_field(arn, 4), last_segment(arn)]), place)
}

fn membership(user: &str, group: &str, place: Place) -> Member {
    Member::new(GROUPS.id(user, [group.to_lowercase()]), place)
}

/// A member for each role, user and group that the resource lists.
fn on_principals(it: &Declarer, member: impl Fn(&str, &str, Place) -> Member) -> Vec<Member> {
    let of_kind = |(key, kind): &'static (&str, &str)| {
        it.each(std::slice::from_ref(key), |name, place| member(kind, name.text(), place))
    };
    PRINCIPALS.iter().flat_map(of_kind).collect()
}

/// A role, a user or a group.
pub fn of_principal(it: &Declarer) -> Vec<Member> {
    let kind = last_segment(it.type_name);
    [
        it.inline(&["Policies"], |own, policy, place| inline_policy(kind, own, policy, place)),
        it.inline(&["ManagedPolicyArns"], |own, arn, place| attachment(kind, own, arn.text(), place)),
        it.inline(&["Groups"], |own, group, place| membership(own, group.text(), place)),
    ]
    .concat()
}

pub fn of_policy(it: &Declarer) -> Vec<Member> {
    let policy = json!(it.properties);
    on_principals(it, |kind, principal, place| inline_policy(kind, principal, &policy, place))
}

/// A `RolePolicy`, a `UserPolicy` or a `GroupPolicy`.
pub fn of_sole_policy(it: &Declarer) -> Vec<Member> {
    let kind = last_segment(it.type_name).trim_end_matches("Policy");
    vec![inline_policy(kind, it.text(&format!("{kind}Name")), &json!(it.properties), Place::Whole)]
}

pub fn of_managed_policy(it: &Declarer) -> Vec<Member> {
    let named = policy_arn(&it.environment.partition, &it.environment.account, it.properties);
    let arn = it.identifier().unwrap_or(&named);
    on_principals(it, |kind, principal, place| attachment(kind, principal, arn, place))
}

pub fn of_addition(it: &Declarer) -> Vec<Member> {
    it.each(&["Users"], |user, place| membership(user.text(), it.text("GroupName"), place))
}
