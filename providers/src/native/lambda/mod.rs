//! AWS Lambda.

mod event_source_mapping;
mod function;
mod inline_code;
mod invocation;
mod permission;
mod versions;

pub use self::event_source_mapping::{EVENT_SOURCE_MAPPING, EventSourceMapping};
pub use self::function::{FUNCTION, Function};
pub use self::invocation::{EVENT_INVOKE_CONFIG, URL};
pub use self::permission::{PERMISSION, Permission};
pub use self::versions::{ALIAS, LAYER_VERSION, VERSION};
use super::kit::{Spec, Tagging};

const TAGGING: Tagging = Tagging::new("TagResource", "UntagResource", "ListTags");

const fn spec(operations: &'static [&'static str]) -> Spec {
    Spec { operations, ..Spec::of("lambda") }
}

/// The name and the qualifier, if any, of a function that is given by name, by partial ARN or by ARN.
fn function_name(function: &str) -> &str {
    function.split_once(":function:").map_or(function, |(_, name)| name)
}
