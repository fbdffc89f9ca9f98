//! Strings that stand in for a value in resolved properties: one not known until apply, or a sealed secret.
//!
//! A template's own text that starts like a marker is sealed too, so it cannot be mistaken for one.

use serde_json::Value;

pub const PREFIX: &str = "{{backstay:";
/// Stands for a value of any shape, a list or an absent one included. Never stored, and never sent.
pub const UNKNOWN: &str = "{{backstay:unknown}}";
pub const SEALED: &str = "{{backstay:sealed:";
/// What is shown in place of a secret.
pub const MASK: &str = "****";

pub fn is_marker(text: &str) -> bool {
    text.starts_with(PREFIX)
}

pub fn is_sealed(text: &str) -> bool {
    text.starts_with(SEALED)
}

pub fn has_unknown(value: &Value) -> bool {
    any_text(value, &|text| text == UNKNOWN)
}

pub fn has_sealed(value: &Value) -> bool {
    any_text(value, &is_sealed)
}

pub(crate) fn any_text(value: &Value, holds: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => holds(text),
        Value::Array(items) => items.iter().any(|item| any_text(item, holds)),
        Value::Object(map) => map.values().any(|item| any_text(item, holds)),
        _ => false,
    }
}

/// `text` as it may be shown.
pub fn mask_text(text: &str) -> &str {
    match text {
        UNKNOWN => "(known after apply)",
        _ if is_sealed(text) => MASK,
        _ => text,
    }
}

/// An identifier as it may be shown.
pub fn mask_identifier(identifier: &backstay_journal::Identifier) -> String {
    identifier.0.iter().map(|part| mask_text(part)).collect::<Vec<_>>().join("|")
}

/// `value` as it may be shown.
pub fn mask(value: &Value) -> Value {
    match value {
        Value::String(text) => mask_text(text).into(),
        Value::Array(items) => items.iter().map(mask).collect(),
        Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), mask(item))).collect(),
        _ => value.clone(),
    }
}
