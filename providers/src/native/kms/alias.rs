//! `AWS::KMS::Alias`.

use crate::native::kit::*;

pub const ALIAS: Resource = Resource {
    birth: "CreationDate",
    claim: Some((ClaimKind::Name, "key alias", &["AliasName"])),
    from_api: |spelt, live, template| {
        // The template may name the key by its ARN.
        if live["TargetKeyId"] == last_segment(template["TargetKeyId"].text()) {
            spelt.set("TargetKeyId", template["TargetKeyId"].clone());
        }
    },
    // The reply of the create is empty, and a new alias takes a moment to be seen.
    status: |live| if live["AliasName"].is_null() { Status::Changing } else { Status::Ready },
    steps: &Alias,
    ..Resource::new(
        Spec { operations: &["CreateAlias"], ..Spec::of("kms") },
        ["CreateAlias", "ListAliases", "UpdateAlias", "DeleteAlias"],
        &[given("AliasName")],
    )
};

struct Alias;

#[async_trait]
impl Steps for Alias {
    /// The key may be too new to be seen.
    async fn create(&self, site: &Site, new: &Value) -> Result<Value> {
        until_visible(&site.kit, || site.create(new)).await
    }

    async fn get(&self, site: &Site) -> Result<Value> {
        let reply = site.kit.list("ListAliases", json!({"Limit": 100})).await?;
        let alias = reply["Aliases"].item_with("AliasName", &site.address["AliasName"]);
        if alias.is_null() { Err(absent()) } else { Ok(alias.clone()) }
    }

    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        until_visible(&site.kit, || site.update(change)).await
    }
}
