//! The routes that a definition has made, on either kind of API.
//!
//! No read gives the definition back. So each import notes a checksum for each route, and a read compares those.

use crate::native::kit::*;

/// The routes that are not as the last import left them.
pub const EDITED: &str = "(Body)";
pub const ADDED: &str = "added";

/// The types that put on an API what an import would take away.
const PARTS: [&str; 9] = [
    "Authorizer",
    "DocumentationPart",
    "GatewayResponse",
    "Integration",
    "Method",
    "Model",
    "RequestValidator",
    "Resource",
    "Route",
];

/// Only the `members` count, so that one which AWS adds later changes nothing.
pub fn checksum(parts: &[(&Value, &[&str])]) -> Value {
    let settings = |(part, members): &(&Value, &[&str])| -> Value {
        part.pick(members).entries().filter(|(_, value)| !value.is_blank()).map(|(k, v)| (k, v.clone())).collect()
    };
    document::checksum(&parts.iter().map(settings).collect()).into()
}

/// What became of each route, given the checksums after the import and now.
pub fn edits(deployed: &Value, live: &Value) -> Value {
    let deleted = deployed.entries().filter(|(route, _)| live[route].is_null());
    let written = live.entries().filter(|(route, checksum)| deployed[route] != **checksum).map(|(route, checksum)| {
        (route, format!("{} ({})", if deployed[route].is_null() { ADDED } else { "changed" }, checksum.text()))
    });
    written.chain(deleted.map(|(route, _)| (route, "deleted".to_owned()))).collect()
}

/// An API that other resources add to is not the definition's alone, and importing it again would undo their work.
pub fn disown(observed: &mut Observed, sibling_type: &str, sibling: &Properties) {
    let api = property(sibling, "RestApiId").or(property(sibling, "ApiId"));
    let is_part = sibling_type.starts_with("AWS::ApiGateway") && PARTS.contains(&last_segment(sibling_type));
    if is_part && api == observed.physical.identifier.part(0) {
        observed.properties.shift_remove(EDITED);
    }
}
