//! Strings that stand in for a value in resolved properties: one not known until apply, or a sealed secret.
//!
//! A template's own text that starts like a marker is sealed too, so it cannot be mistaken for one.

use backstay_journal::{Identifier, Output, Properties};
use serde_json::Value;

pub const PREFIX: &str = "{{backstay:";
/// Stands for a value of any shape, a list or an absent one included. Never stored, and never sent.
pub const UNKNOWN: &str = "{{backstay:unknown}}";
pub const SEALED: &str = "{{backstay:sealed:";
/// A sealed value that was read from the cloud, and that no template stated.
pub(crate) const LIVE: &str = "{{backstay:sealed:live:";
/// Follows [`SEALED`] in a marker that holds dynamic references instead of a ciphertext.
pub(crate) const AS_TEXT: &str = "text-of:";
/// The same, for text that is read as a number or a boolean.
pub(crate) const AS_JSON: &str = "json-of:";
/// What is shown in place of a secret.
pub const MASK: &str = "****";

pub fn is_marker(text: &str) -> bool {
    text.starts_with(PREFIX)
}

pub fn is_sealed(text: &str) -> bool {
    text.starts_with(SEALED)
}

pub(crate) fn is_live(text: &str) -> bool {
    text.starts_with(LIVE)
}

/// Whether the marker stands for a secret that the template gave.
pub(crate) fn is_stated_secret(text: &str) -> bool {
    is_sealed(text) && !is_live(text) && !is_from_plain_ssm(text)
}

/// The recipe in a marker that stands for dynamic references, and whether its text is read as JSON.
pub(crate) fn recipe(text: &str) -> Option<(&str, bool)> {
    let body = text.strip_prefix(SEALED)?.strip_suffix("}}")?;
    body.strip_prefix(AS_TEXT).map(|recipe| (recipe, false)).or_else(|| Some((body.strip_prefix(AS_JSON)?, true)))
}

/// Whether the marker stands only for references to SSM parameters that are not encrypted.
pub(crate) fn is_from_plain_ssm(text: &str) -> bool {
    recipe(text).is_some_and(|(recipe, _)| is_plain_recipe(recipe))
}

pub(crate) fn is_plain_recipe(recipe: &str) -> bool {
    !recipe.contains(SEALED) && recipe.split("{{resolve:").skip(1).all(is_plain_reference)
}

/// `ssm` reads no `SecureString`.
pub(crate) fn is_plain_reference(reference: &str) -> bool {
    reference.starts_with("ssm:")
}

/// `properties` with `stand_in` for each marker that stands for dynamic references, unless it `stays`.
pub(crate) fn without_recipes(properties: &Properties, stand_in: &str, stays: &dyn Fn(&str) -> bool) -> Properties {
    fn replace(value: &Value, stand_in: &str, stays: &dyn Fn(&str) -> bool) -> Value {
        match value {
            Value::String(text) if recipe(text).is_some() && !stays(text) => stand_in.into(),
            Value::Array(items) => items.iter().map(|item| replace(item, stand_in, stays)).collect(),
            Value::Object(map) => without_recipes(map, stand_in, stays).into(),
            _ => value.clone(),
        }
    }
    properties.iter().map(|(key, value)| (key.clone(), replace(value, stand_in, stays))).collect()
}

/// Whether `later` has another value for a plain parameter that the marker reads. The pins tell, with no need to read.
pub(crate) fn is_superseded(marker: &str, later: &Properties) -> bool {
    /// The name and the mark of each `ssm:NAME:VERSION@MARK`.
    fn pins(text: &str) -> impl Iterator<Item = (&str, &str)> {
        let references = recipe(text).into_iter().flat_map(|(recipe, _)| recipe.split("{{resolve:ssm:").skip(1));
        references.filter_map(|rest| {
            let (selector, mark) = rest.split_once("}}")?.0.split_once('@')?;
            Some((selector.rsplit_once(':')?.0, mark))
        })
    }
    pins(marker).any(|(name, mark)| {
        let has = |is_same: bool| {
            let holds = |text: &str| pins(text).any(|other| other.0 == name && (other.1 == mark) == is_same);
            later.values().any(|value| any_text(value, &holds))
        };
        has(false) && !has(true)
    })
}

/// Whether `later` is `earlier`, but for the marks on its pinned parameters, which format 3 did not have.
pub(crate) fn is_same_text(earlier: &str, later: &str) -> bool {
    let unmarked = |piece| match str::rsplit_once(piece, '@') {
        Some((pin, _)) if pin.rsplit("{{").next().is_some_and(|it| it.starts_with("resolve:ssm")) => pin,
        _ => piece,
    };
    earlier == later || (recipe(later).is_some() && earlier.split("}}").eq(later.split("}}").map(unmarked)))
}

/// `desired`, as it would be if every unknown value came out as it is recorded.
pub(crate) fn assume_unchanged(desired: &Properties, recorded: &Properties) -> Properties {
    fn assume(desired: &Value, recorded: Option<&Value>) -> Option<Value> {
        match (desired, recorded) {
            (Value::String(text), _) if text == UNKNOWN => recorded.cloned(),
            (Value::Object(map), Some(Value::Object(before))) => Some(assume_unchanged(map, before).into()),
            (Value::Array(items), Some(Value::Array(before))) => {
                Some(items.iter().enumerate().filter_map(|(index, item)| assume(item, before.get(index))).collect())
            }
            _ => Some(desired.clone()),
        }
    }
    desired.iter().filter_map(|(key, value)| Some((key.clone(), assume(value, recorded.get(key))?))).collect()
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

/// An output's value as it may be shown.
pub fn mask_output(output: &Output) -> &str {
    output.clear.as_deref().unwrap_or_else(|| mask_text(&output.value))
}

/// An identifier as it may be shown.
pub fn mask_identifier(identifier: &Identifier) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_that_only_gains_a_mark_is_the_same_and_one_whose_mark_changes_is_not() {
        let [bare, one, two] =
            ["", "@one", "@two"].map(|mark| format!(r#"{SEALED}{AS_TEXT}"a@b {{{{resolve:ssm:/db:1{mark}}}}}"}}}}"#));
        assert!(is_same_text(&bare, &one));
        assert!(!is_same_text(&one, &two));
        let later = Properties::from_iter([("Name".to_owned(), two.as_str().into())]);
        assert_eq!([&bare, &one, &two].map(|it| is_superseded(it, &later)), [false, true, false]);
    }
}
