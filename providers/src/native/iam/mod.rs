//! AWS Identity and Access Management.

mod managed_policy;
mod policy;
mod role;

pub use self::managed_policy::{MANAGED_POLICY, ManagedPolicy};
pub use self::policy::{POLICY, Principals};
pub use self::role::{ROLE, Role};
use super::kit::*;

/// The properties that list principals, each with the word that IAM's operations and members have for that kind.
const PRINCIPALS: [(&str, &str); 3] = [("Roles", "Role"), ("Users", "User"), ("Groups", "Group")];

fn policy_arn(kit: &Kit, properties: &Properties) -> String {
    let Environment { partition, account, .. } = kit.environment();
    let path = property(properties, "Path").as_str().unwrap_or("/");
    format!("arn:{partition}:iam::{account}:policy{path}{}", property(properties, "ManagedPolicyName").text())
}
