//! Files that are no templates but are written like them, such as a state machine's definition.

use super::{parse, respan};
use crate::diagnostic::Diagnostic;

/// Reads JSON or YAML by a template's rules, and takes nothing in it for a call.
pub fn parse_data(name: &str, bytes: &[u8]) -> Result<serde_json::Value, Diagnostic> {
    Ok(respan::to_json(&parse::snippet(name, bytes)?, &mut Vec::new()))
}
