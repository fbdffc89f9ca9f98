//! AWS Secrets Manager.

mod attachment;
mod policy;
mod secret;
mod value;

use super::kit::*;

pub const TYPES: Types = &[
    ("ResourcePolicy", Tabled(&policy::RESOURCE_POLICY)),
    ("Secret", Tabled(&secret::SECRET)),
    ("SecretTargetAttachment", Tabled(&attachment::ATTACHMENT)),
];

/// All three types go by the secret's ARN, whatever the template calls the secret.
const BY_ARN: Resource = Resource {
    attributes: |_, it| json!({"Id": it["SecretId"]}),
    ..Resource::new(Spec::of("secretsmanager"), [""; 4], &[derived("SecretId").from("ARN")])
};

/// For a type that lies on a secret: what its get step finds at the `SecretId` of a create.
async fn find_on_secret(site: &Site, new: &Value) -> Result<Vec<Value>> {
    let site = Site::new(&site.kit, site.resource, new, &json!({"ARN": new["SecretId"]}));
    Ok(found(site.get().await)?.into_iter().collect())
}
