//! A secret's value. The service keeps its versions, so a rollback needs only the id of one.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

use crate::native::kit::*;

pub const GENERATE: &str = "GenerateSecretString";
const SOURCES: &[&str] = &["SecretString", GENERATE];

pub const CURRENT: &str = "AWSCURRENT";
pub const PREVIOUS: &str = "AWSPREVIOUS";

/// The value that these properties ask for. Null makes an empty secret.
pub async fn make(kit: &Kit, properties: &Value) -> Result<Value> {
    let recipe = &properties[GENERATE];
    if recipe.is_null() {
        return Ok(properties["SecretString"].clone());
    }
    if !properties["SecretString"].is_null() {
        return Err(Failure::other("give SecretString or GenerateSecretString, not both"));
    }
    let mut template = document::parse(&recipe["SecretStringTemplate"]);
    let key = recipe["GenerateStringKey"].as_str();
    if !matches!((&template, key), (Value::Null, None) | (Value::Object(_), Some(_))) {
        return Err(Failure::other(
            "in GenerateSecretString, give both SecretStringTemplate, as a JSON object, and GenerateStringKey, or neither",
        ));
    }
    let rules = recipe.without(&["SecretStringTemplate", "GenerateStringKey"]);
    let password = kit.call("GetRandomPassword", rules).await?.pull("RandomPassword");
    let Some(key) = key else { return Ok(password) };
    template.set(key, password);
    Ok(template.to_string().into())
}

/// The members of an update that write a new version, if the change asks for one.
pub async fn new_version(site: &Site, change: &Change, live: &Value) -> Result<Value> {
    let versions = &live["VersionIdsToStages"];
    // A create that is being finished wrote its value at once.
    let finishes_create = change.is_total() && change.old.pick(SOURCES).is_blank() && !versions.is_blank();
    let undo = site.kit.call_context().undo();
    if !change.touches_any(SOURCES) || finishes_create || undo.is_some_and(|undo| undo.image.is_some()) {
        return Ok(Value::Null);
    }
    if change.new[GENERATE].is_null() {
        return Ok(change.new.pick(&["SecretString"]));
    }
    if let Some(undo) = undo {
        undo.cannot_restore("keeps its present value, since the journal does not say which version it had");
        return Ok(Value::Null);
    }
    let id = version_id(site, &change.new[GENERATE]);
    if !versions[&id].is_null() {
        return Ok(Value::Null);
    }
    Ok(json!({"SecretString": make(&site.kit, &change.new).await?, "ClientRequestToken": id}))
}

/// The id for the version that this operation makes of `source`. When it is sent again, it finds its own.
pub fn version_id(site: &Site, source: &Value) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{}{source}", site.token)))
}

/// The versions whose labels a new one would move.
pub async fn before_image(site: &Site, change: &Change) -> Result<Option<BeforeImage>> {
    if !change.touches_any(SOURCES) {
        return Ok(None);
    }
    let live = site.get().await?;
    Ok(Some(BeforeImage::Pointer(json!({CURRENT: labelled(&live, CURRENT), PREVIOUS: labelled(&live, PREVIOUS)}))))
}

/// Moves the labels back, if this update is to.
pub async fn restore(site: &Site, live: &Value) -> Result<()> {
    let Some(undo @ Undo { image: Some(image), .. }) = site.kit.call_context().undo() else { return Ok(()) };
    if !move_labels(site, image, labelled(live, CURRENT)).await? {
        undo.cannot_restore(match image[CURRENT] {
            Value::Null => "keeps its present value, since a secret cannot be emptied again",
            _ => "keeps its present value, since Secrets Manager no longer has the version that it had",
        });
    }
    Ok(())
}

/// Gives each label to the version that `wanted` has under its name. False if the one to be current is gone.
pub async fn move_labels(site: &Site, wanted: &Value, current: Option<&str>) -> Result<bool> {
    if wanted[CURRENT].as_str() == current {
        return Ok(true);
    }
    let kept =
        site.kit.list("ListSecretVersionIds", merged(&site.address, &json!({"IncludeDeprecated": true}))).await?;
    let is_kept = |label: &str| !kept["Versions"].item_with("VersionId", &wanted[label]).is_null();
    if !is_kept(CURRENT) {
        return Ok(false);
    }
    // The first move gives the second label to the version that was current.
    for label in [CURRENT, PREVIOUS].into_iter().filter(|label| is_kept(label) && wanted[label].as_str() != current) {
        let input = json!({"VersionStage": label, "MoveToVersionId": wanted[label], "RemoveFromVersionId": current});
        site.call("UpdateSecretVersionStage", input).await?;
    }
    Ok(true)
}

fn labelled<'a>(live: &'a Value, label: &str) -> Option<&'a str> {
    let mut versions = live["VersionIdsToStages"].entries();
    versions.find(|(_, labels)| labels.texts().contains(&label)).map(|(id, _)| id.as_str())
}
