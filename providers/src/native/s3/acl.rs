//! Whether a bucket's ACL opens it to the world. No property can say a grant to a single account.

use crate::native::kit::*;

const PUBLIC: [&str; 3] = ["AuthenticatedRead", "PublicRead", "PublicReadWrite"];

/// The `AccessControl` of a bucket, given the reply of `GetBucketAcl` and its other live settings.
pub fn access_control(acl: &Value, live: &Value, stated: &Value) -> Value {
    let granted = |group: &str| -> Vec<&str> {
        let grants = acl["Grants"].items().iter().filter(|grant| last_segment(grant["Grantee"]["URI"].text()) == group);
        grants.map(|grant| grant["Permission"].text()).collect()
    };
    // S3 then answers with the grants that are in force, whatever the ACL says.
    let is_ignored = live["PublicAccessBlockConfiguration"]["IgnorePublicAcls"].is_true()
        || live["OwnershipControls"]["Rules"][0]["ObjectOwnership"] == "BucketOwnerEnforced";
    match (granted("AllUsers").as_slice(), granted("AuthenticatedUsers").as_slice()) {
        ([], []) if is_ignored || !PUBLIC.contains(&stated.text()) => stated.clone(),
        ([], []) => "Private".into(),
        ([], _) => "AuthenticatedRead".into(),
        (["READ"], _) => "PublicRead".into(),
        _ => "PublicReadWrite".into(),
    }
}
