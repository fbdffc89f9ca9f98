//! A function's code. No read gives its source back, so each upload notes what Lambda made of it.

use backstay_engine::provider::CODE;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::inline_code;
use crate::native::kit::*;

/// `Code`, with inline source packed.
pub fn packed(properties: &Value) -> Result<Value> {
    let mut code = properties["Code"].clone();
    if let Some(source) = code["ZipFile"].as_str() {
        let package = inline_code::package(source, properties["Runtime"].text(), properties["Handler"].text())?;
        code.set("ZipFile", BASE64_STANDARD.encode(package));
    }
    Ok(code)
}

/// Whether the template asks for other code than before.
pub fn is_new(change: &Change) -> bool {
    // Every function has a role, so without one the old side only says that all settings are written again.
    let is_known = !change.old["Role"].is_null();
    let is_inline = !change.new["Code"]["ZipFile"].is_null() && change.new[CODE].is_null();
    let moves_inline = is_inline && change.touches_any(&["Handler", "Runtime"]);
    change.touches("Code") || is_known && (moves_inline || change.touches("Architectures"))
}

/// The code to upload, if any.
pub fn upload(change: &Change) -> Result<Option<Value>> {
    if is_new(change) && !change.touches("Code") && !change.new[CODE].is_null() {
        return Err(Failure::other(
            "Lambda takes other Architectures only with code, which would overwrite what was uploaded by hand: \
             change Code too, or run `backstay drift --revert` first",
        ));
    }
    (is_new(change) || is_reverted(change)).then(|| packed(&change.new)).transpose()
}

/// The note of the last upload. Code that was uploaded by hand is still drift once it is back, and an object or an
/// image's tag may have been overwritten since it was deployed, unless it is named by its content.
pub fn before_image(change: &Change, deployed: Option<&Value>) -> Option<BeforeImage> {
    let source = &change.old["Code"];
    let is_fixed = !source["ZipFile"].is_null() || crate::assets::hashes(&source.to_string()).next().is_some();
    let overwrites = !(is_fixed && change.old[CODE].is_null()) && (is_new(change) || is_reverted(change));
    deployed.filter(|_| overwrites).cloned().map(BeforeImage::Pointer)
}

/// Ends an update that is to bring back earlier code.
pub async fn check_restored(kit: &Kit, change: &Change, physical: &mut Physical) -> Result<()> {
    let by_hand = &change.new[CODE];
    let Some(undo) = kit.call_context().undo().filter(|_| is_new(change) || change.touches(CODE)) else {
        return Ok(());
    };
    if by_hand.is_null() {
        let notes = undo.image.as_ref().zip(physical.attributes.get(DEPLOYED));
        if notes.is_some_and(|(then, now)| then["CodeSha256"] != now["CodeSha256"]) {
            undo.cannot_restore("has other code than it had, since the object or image that it names was overwritten");
        }
        return Ok(());
    }
    let live = kit.call("GetFunctionConfiguration", json!({"FunctionName": physical.identifier.part(0)})).await?;
    if live["CodeSha256"] == by_hand["CodeSha256"] {
        physical.attributes.extend(undo.image.clone().map(|deployed| (DEPLOYED.to_owned(), deployed)));
    } else {
        undo.cannot_restore("has the template's code, and not the code that had been uploaded by hand");
    }
    Ok(())
}

fn is_reverted(change: &Change) -> bool {
    change.touches(CODE) && change.new[CODE].is_null()
}

/// `code` is the property, or what `GetFunction` says of it.
pub fn fingerprint(configuration: &Value, code: &Value) -> Value {
    merged(&configuration.pick(&["CodeSha256"]), &code.pick(&["ImageUri"]))
}

/// Adds the code in a reply of `GetFunction`, if something else is noted.
pub fn report(observed: &mut Observed, reply: &Value) {
    let live = fingerprint(&reply["Configuration"], &reply["Code"]);
    if observed.physical.attributes.get(DEPLOYED).is_some_and(|deployed| *deployed != live) {
        observed.properties.insert(CODE.to_owned(), live);
    }
}
