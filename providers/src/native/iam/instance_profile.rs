//! `AWS::IAM::InstanceProfile`. A template cannot tag one, but IAM can, so it carries ownership tags.

use crate::native::kit::*;

pub const INSTANCE_PROFILE: Resource = Resource {
    birth: "InstanceProfileId",
    claim: Some((ClaimKind::Name, "instance profile name", &["InstanceProfileName"])),
    wrappers: &["InstanceProfile"],
    naming: || Some(Naming::new("InstanceProfileName", 128)),
    later: &["Roles"],
    defaults: |_| json!({"Path": "/"}),
    from_api: |spelt, live, _| spelt.set("Roles", roles(live)),
    steps: &InstanceProfile,
    ..Resource::new(
        Spec {
            operations: &["CreateInstanceProfile"],
            by_hand: &["Roles"],
            tagging: Some(Tagging::new("TagInstanceProfile", "UntagInstanceProfile", "ListInstanceProfileTags")),
            ..Spec::of("iam")
        },
        ["CreateInstanceProfile", "GetInstanceProfile", "", "DeleteInstanceProfile"],
        &[given("InstanceProfileName")],
    )
};

fn roles(live: &Value) -> Vec<&str> {
    live["Roles"].items().iter().map(|role| role["RoleName"].text()).collect()
}

/// A profile has room for one role, so whichever it holds must go first.
async fn hold(site: &Site, live: &Value, wanted: &[&str]) -> Result<()> {
    let held = roles(live);
    for role in held.iter().filter(|role| !wanted.contains(role)) {
        site.remove("RemoveRoleFromInstanceProfile", json!({"RoleName": role})).await?;
    }
    for role in wanted.iter().filter(|role| !held.contains(role)) {
        site.call("AddRoleToInstanceProfile", json!({"RoleName": role})).await?;
    }
    Ok(())
}

struct InstanceProfile;

#[async_trait]
impl Steps for InstanceProfile {
    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        hold(site, &site.get_when_visible().await?, &change.new["Roles"].texts()).await
    }

    async fn delete(&self, site: &Site, _: &[&Properties]) -> Result<()> {
        let Some(live) = found(site.get().await)? else { return Ok(()) };
        hold(site, &live, &[]).await?;
        site.delete().await
    }
}
