//! `AWS::ApiGateway::Deployment`. With `StageName` it also makes that stage, or takes it over from another deployment.

use backstay_engine::schema::Schema;

use super::succession::{self, Succession};
use super::{STAGE, method_settings, spec};
use crate::native::kit::patch::whole;
use crate::native::kit::*;

pub const DEPLOYMENT: Resource = Resource {
    listing: listed("GetDeployments", &["Description"]),
    shares: |it| Some(Claim::slot("stage", [it["RestApiId"].as_str()?, it["StageName"].as_str()?])),
    later: &["StageDescription"],
    patches: &[whole("Description")],
    to_api: |properties| drop(properties.pull("StageDescription")),
    notes: succession::NOTES,
    steps: &Deployment,
    ..Resource::new(
        Spec {
            renames: &[("DeploymentCanarySettings", "canarySettings")],
            by_hand: &["StageDescription"],
            ..spec(&["CreateDeployment"])
        },
        ["CreateDeployment", "GetDeployment", "UpdateDeployment", "DeleteDeployment"],
        &[made("DeploymentId").from("id"), given("RestApiId")],
    )
};

fn stage(kit: &Kit, deployment: &Value) -> Option<Site> {
    succession::named(kit, &STAGE, deployment)
}

/// `StageDescription` as a stage's properties. Its own method settings are those of every method.
fn stage_properties(deployment: &Value) -> Value {
    let (description, names) = (&deployment["StageDescription"], method_settings::names());
    let (mut stage, shared) = (description.without(&names), description.pick(&names));
    if !shared.is_blank() {
        let everywhere = merged(&json!({"ResourcePath": "/*", "HttpMethod": "*"}), &shared);
        let all = [&everywhere].into_iter().chain(description["MethodSettings"].items());
        stage.set("MethodSettings", all.cloned().collect::<Value>());
    }
    stage
}

async fn configure(stage: &Site, settings: &Change) -> Result<()> {
    if settings.old != settings.new {
        STAGE.steps.update(stage, settings).await?;
    }
    stage.kit.retag(stage.tag_target(), settings).await
}

/// The stage's settings, less the defaults on which `stated` is silent.
async fn live_settings(stage: &Site, stated: &Value) -> Result<Option<Value>> {
    let Some(live) = found(stage.get().await)? else { return Ok(None) };
    let spelt = stage.spell(&live, stated);
    let observed = Kit::observed(stage.physical(&live), spelt, &properties(stated), &(STAGE.defaults)(stated));
    Ok(Some(observed.properties.into()))
}

fn properties(settings: &Value) -> Properties {
    settings.as_object().cloned().unwrap_or_default()
}

/// Puts back the settings that had been changed by hand, if this is part of a rollback.
async fn restore(stage: &Site) -> Result<()> {
    let Some(image) = stage.kit.call_context().undo().and_then(|undo| undo.image.as_ref()) else { return Ok(()) };
    let found = merged(&json!({}), image);
    let Some(live) = live_settings(stage, &found).await? else { return Ok(()) };
    let keys: Vec<&str> = image.entries().map(|(key, _)| key.as_str()).collect();
    configure(stage, &Change { old: live.pick(&keys), new: found }).await
}

async fn point(stage: &Site, deployment: Value) -> Result<()> {
    stage.update(&Change { old: json!({}), new: json!({"DeploymentId": deployment}) }).await
}

/// A deployment cannot be deleted while a stage serves it. The stage goes with the last one that named it.
async fn release(site: &Site, properties: &Value) -> Result<()> {
    let Some(stage) = stage(&site.kit, properties) else { return Ok(()) };
    let Some(succession) = Succession::read(site, &stage).await? else { return Ok(()) };
    // The canary would otherwise go on taking its share of the requests.
    let is_canary = succession.live["canarySettings"]["deploymentId"] == site.address["DeploymentId"];
    if is_canary && !properties["DeploymentCanarySettings"].is_null() {
        stage.call("UpdateStage", json!({"PatchOperations": [patch::remove("/canarySettings")]})).await?;
    }
    if succession.leave(|next| point(&stage, next)).await? { Ok(()) } else { stage.delete().await }
}

struct Deployment;

#[async_trait]
impl Steps for Deployment {
    async fn create(&self, site: &Site, new: &Value) -> Result<Value> {
        succession::create(site, stage(&site.kit, new), new).await
    }

    /// Those of the stage's settings that either side states, and that are not as the old side has them.
    async fn before_image(&self, site: &Site, change: &Change) -> Result<Option<BeforeImage>> {
        let stated = stage_properties(&change.old);
        let written = merged(&stated, &stage_properties(&change.new)).without(&["Tags"]);
        let stays = !written.is_blank() && !change.touches("StageName");
        let Some(stage) = stage(&site.kit, &change.new).filter(|_| stays) else { return Ok(None) };
        let Some(live) = live_settings(&stage, &stated).await? else { return Ok(None) };
        let schema = Schema::bundled("AWS::ApiGateway::Stage").expect("native types are bundled");
        let is_edited = |key: &&String| {
            let [stated, live] = [&stated, &live].map(|side| properties(&side.pick(&[key.as_str()])));
            !schema.differences_with_additions(&stated, &live).is_empty()
        };
        let edited = written.entries().map(|(key, _)| key).filter(is_edited);
        let image: Properties = edited.map(|key| (key.clone(), live[key].clone())).collect();
        Ok((!image.is_empty()).then(|| BeforeImage::Copy(image.into())))
    }

    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        if change.touches("Description") {
            site.update(change).await?;
        }
        let id = &site.address["DeploymentId"];
        let moves = change.touches("StageName");
        if let Some(stage) = stage(&site.kit, &change.new) {
            let live = found(stage.get().await)?;
            match &live {
                None => drop(stage.call("CreateStage", json!({"DeploymentId": id})).await?),
                Some(live) if moves && change.new["DeploymentCanarySettings"].is_null() => {
                    succession::keep_in_line(site, &stage, live).await?;
                    point(&stage, id.clone()).await?;
                }
                Some(_) => {}
            }
            let old = if moves || live.is_none() { json!({}) } else { stage_properties(&change.old) };
            configure(&stage, &Change { old, new: stage_properties(&change.new) }).await?;
            restore(&stage).await?;
        }
        if moves { release(site, &change.old).await } else { Ok(()) }
    }

    async fn give_way(&self, kit: &Kit, change: &Change) -> Result<()> {
        let Some(stage) = stage(kit, &change.new) else { return Ok(()) };
        let mut settings = Change { old: stage_properties(&change.old), new: stage_properties(&change.new) };
        if settings.touches("MethodSettings") {
            settings.old.set("MethodSettings", method_settings::of_both(&settings.at("MethodSettings")));
        }
        found(configure(&stage, &settings).await)?;
        restore(&stage).await
    }

    async fn delete(&self, site: &Site, deployed: &[&Properties]) -> Result<()> {
        for properties in deployed {
            release(site, &json!(properties)).await?;
        }
        site.delete().await
    }
}
