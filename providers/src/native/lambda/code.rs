//! A function's code. No read gives its source back, so each upload notes what Lambda made of it.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::inline_code;
use crate::native::kit::*;

/// The live code, where it is not what was uploaded last.
const EDITED: &str = "(Code)";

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
    let moves_inline = !change.new["Code"]["ZipFile"].is_null() && change.touches_any(&["Handler", "Runtime"]);
    moves_inline || change.touches_any(&["Architectures", "Code"])
}

pub fn is_reverted(change: &Change) -> bool {
    change.touches(EDITED) && change.new[EDITED].is_null()
}

/// `code` is the property, or what `GetFunction` says of it.
pub fn fingerprint(configuration: &Value, code: &Value) -> Value {
    merged(&configuration.pick(&["CodeSha256"]), &code.pick(&["ImageUri"]))
}

/// Adds the code in a reply of `GetFunction`, if something else is noted.
pub fn report(observed: &mut Observed, reply: &Value) {
    let live = fingerprint(&reply["Configuration"], &reply["Code"]);
    if observed.physical.attributes.get(DEPLOYED).is_some_and(|deployed| *deployed != live) {
        observed.properties.insert(EDITED.to_owned(), live);
    }
}
