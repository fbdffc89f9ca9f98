//! AWS Lambda.

mod event_source_mapping;
mod function;
mod inline_code;
mod permission;

pub use self::event_source_mapping::{EVENT_SOURCE_MAPPING, EventSourceMapping};
pub use self::function::{FUNCTION, Function};
pub use self::permission::{PERMISSION, Permission};
use super::kit::Tagging;

const TAGGING: Tagging = Tagging::new("TagResource", "UntagResource", "ListTags");

/// The name and the qualifier, if any, of a function that is given by name, by partial ARN or by ARN.
fn function_name(function: &str) -> &str {
    function.split_once(":function:").map_or(function, |(_, name)| name)
}
