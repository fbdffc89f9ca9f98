//! AWS Identity and Access Management.

mod access_key;
mod grants;
mod instance_profile;
mod managed_policy;
pub mod members;
mod membership;
mod policy;
mod principals;
mod role;

use self::access_key::{ACCESS_KEY, AccessKey};
use self::managed_policy::{MANAGED_POLICY, ManagedPolicy};
use self::membership::{MEMBERSHIP, Membership};
use self::policy::{POLICY, Principals};
use self::role::{ROLE, Role};
use super::kit::policy_holder::PolicyOn;
use super::kit::*;

pub const TYPES: Types = &[
    ("AccessKey", Own(|at| Arc::new(AccessKey(at.kit(&ACCESS_KEY))))),
    ("Group", Tabled(&principals::GROUP)),
    ("InstanceProfile", Tabled(&instance_profile::INSTANCE_PROFILE)),
    ("ManagedPolicy", Own(|at| Arc::new(ManagedPolicy(at.kit(&MANAGED_POLICY))))),
    ("Policy", Own(|at| Arc::new(PolicyOn(Principals(at.kit(&POLICY)))))),
    ("Role", Own(|at| Arc::new(Role(at.kit(&ROLE))))),
    ("RolePolicy", Tabled(&policy::ROLE_POLICY)),
    ("User", Tabled(&principals::USER)),
    ("UserToGroupAddition", Own(|at| Arc::new(Membership(at.kit(&MEMBERSHIP))))),
];

/// The properties that list principals, each with the word that IAM's operations and members have for that kind.
static PRINCIPALS: [(&str, &str); 3] = [("Roles", "Role"), ("Users", "User"), ("Groups", "Group")];

fn policy_arn(partition: &str, account: &str, properties: &Properties) -> String {
    let path = property(properties, "Path").as_str().unwrap_or("/");
    format!("arn:{partition}:iam::{account}:policy{path}{}", property(properties, "ManagedPolicyName").text())
}
