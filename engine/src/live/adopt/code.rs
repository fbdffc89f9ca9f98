//! The record of a resource that is taken in must not say that it runs local code which it does not.

use backstay_journal::Object;

use crate::provider::{DEPLOYED, Failure, LiveCode};
use crate::session::{Driver, Session};

/// For an import. Where the live code differs or cannot be compared, the next deploy writes the template's.
pub(crate) async fn as_imported(session: &Session<'_>, driver: &Driver, object: &mut Object) -> Result<(), Failure> {
    let Some(assets) = session.engine.cloud.assets().filter(|_| !driver.schema.is_custom()) else { return Ok(()) };
    match compare(session, driver, object).await? {
        Some(LiveCode { is_declared: true, note, .. }) => remark(object, note),
        Some(LiveCode { copy, .. }) => object.settings.properties.extend(copy),
        None => {
            let properties = &mut object.settings.properties;
            for path in driver.schema.write_only() {
                let mut without = properties.clone();
                path.remove(&mut without);
                let is_local = path.values(properties).into_iter().any(|value| assets.is_local(value));
                if is_local && driver.replacing(&without, properties).is_empty() {
                    *properties = without;
                }
            }
        }
    }
    Ok(())
}

/// For `--adopt`, which writes no code. Other code than the template's counts as uploaded by hand. Says whether it is.
pub(crate) async fn as_adopted(session: &Session<'_>, driver: &Driver, object: &mut Object) -> Result<bool, Failure> {
    let Some(live) = compare(session, driver, object).await? else { return Ok(false) };
    remark(object, live.note);
    Ok(!live.is_declared)
}

async fn compare(session: &Session<'_>, driver: &Driver, object: &Object) -> Result<Option<LiveCode>, Failure> {
    let Some(assets) = session.engine.cloud.assets() else { return Ok(None) };
    let properties = driver.clear(&object.settings.properties);
    assets.compare_code((&object.resource_type, &properties), &driver.open(&object.physical)?).await
}

fn remark(object: &mut Object, note: Option<serde_json::Value>) {
    object.physical.attributes.extend(note.map(|note| (DEPLOYED.to_owned(), note)));
}
