//! `AWS::CloudFront::Distribution`.

use std::time::Duration;

use super::dialect::Config;
use super::settings;
use crate::native::kit::*;

const CONFIG: Config = Config("DistributionConfig");

pub const DISTRIBUTION: Resource = Resource {
    wrappers: &["Distribution"],
    claims: |properties| {
        let aliases = ["Aliases", "CNAMEs"].into_iter().flat_map(|key| properties[CONFIG.0][key].texts());
        aliases.map(|alias| Claim::name("distribution alias", [alias])).collect()
    },
    unmapped: |properties| {
        let mut paths = CONFIG.unmapped(&properties[CONFIG.0].without(&["CNAMEs"]));
        // A multi-tenant distribution refuses many of the defaults that any other must be sent.
        if properties[CONFIG.0]["ConnectionMode"] == "tenant-only" {
            paths.push("DistributionConfig.ConnectionMode".to_owned());
        }
        paths
    },
    defaults: |_| json!({CONFIG.0: settings::defaults()}),
    from_api: |spelt, live, template| spelt.set(CONFIG.0, settings::as_stated(CONFIG.spell(live), &template[CONFIG.0])),
    tag_target: |kit, it| {
        let Environment { partition, account, .. } = kit.environment();
        json!({"Resource": format!("arn:{partition}:cloudfront::{account}:distribution/{}", it["Id"].text())})
    },
    status: |live| if live["Status"] == "Deployed" { Status::Ready } else { Status::Changing },
    deadline: Duration::from_mins(90),
    steps: &Distribution,
    settles: Settles::InUse,
    takes: Duration::from_mins(5),
    ..Resource::new(
        Spec { by_hand: &["DistributionConfig"], tagging: Some(Tagging::RESOURCE), ..Spec::of("cloudfront") },
        ["CreateDistributionWithTags", "GetDistribution", "UpdateDistribution", "DeleteDistribution"],
        &[made("Id")],
    )
};

fn request(properties: &Value, caller_reference: &str) -> Result<Value> {
    let mut config = CONFIG.whole_request(&settings::whole(&properties[CONFIG.0]))?;
    config.set("CallerReference", caller_reference);
    Ok(config)
}

/// Replaces the configuration that `live` has, and gives the distribution as it then is.
async fn replace(site: &Site, live: &Value, config: Value) -> Result<Value> {
    let reply = site.call("UpdateDistribution", json!({"IfMatch": live["ETag"], CONFIG.0: config})).await?;
    Ok(merged(&reply["Distribution"], &reply.pick(&["ETag"])))
}

struct Distribution;

#[async_trait]
impl Steps for Distribution {
    async fn create(&self, site: &Site, new: &Value) -> Result<Value> {
        let tagged = json!({CONFIG.0: request(new, &site.token)?, "Tags": {"Items": new["Tags"]}});
        let input = json!({"DistributionConfigWithTags": tagged});
        Ok(site.kit.call("CreateDistributionWithTags", input).await?.pull("Distribution"))
    }

    /// Each candidate's tags take a call, so those with other origins are left out.
    async fn find(&self, site: &Site, new: &Value) -> Result<Vec<Value>> {
        let mut all = super::list(&site.kit, "Distribution", "ListDistributions", json!({})).await?;
        let origins = new[CONFIG.0]["Origins"].items();
        all.retain(|it| origins.iter().all(|origin| !it["Origins"]["Items"].item_with("Id", &origin["Id"]).is_null()));
        Ok(all)
    }

    async fn tags(&self, site: &Site, _: &Value) -> Result<Tags> {
        Ok(tags::parse(&site.kit.call("ListTagsForResource", site.tag_target()).await?["Tags"]["Items"]))
    }

    async fn retag(&self, site: &Site, change: &Change) -> Result<()> {
        let (set, gone) = change.tags();
        let changes = [("UntagResource", "TagKeys", json!(gone)), ("TagResource", "Tags", tags::list(&set))];
        for (operation, member, items) in changes.into_iter().filter(|(.., items)| !items.is_blank()) {
            site.kit.call(operation, merged(&site.tag_target(), &json!({member: {"Items": items}}))).await?;
        }
        Ok(())
    }

    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        let live = site.get().await?;
        replace(site, &live, request(&change.new, live[CONFIG.0]["CallerReference"].text())?).await.map(drop)
    }

    /// Only a distribution that is disabled, and deployed as such, can be deleted.
    async fn delete(&self, site: &Site, _: &[&Properties]) -> Result<()> {
        let mut live = site.get().await?;
        if live[CONFIG.0]["Enabled"].is_true() {
            live = replace(site, &live, merged(&live[CONFIG.0], &json!({"Enabled": false}))).await?;
        }
        site.remove("DeleteDistribution", json!({"IfMatch": site.settle(live).await?["ETag"]})).await
    }
}
