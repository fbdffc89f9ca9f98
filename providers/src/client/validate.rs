//! Checks a request against the model, so that nothing is dropped or mangled on the way out.
//! Messages name the place and never the value, which may be a secret.

use serde_json::{Map, Value};

use super::model::{Kind, Shape};
use super::wire::scalar;

/// Shapes can be recursive. The encoders recurse too, and rely on this bound.
const MAX_DEPTH: usize = 100;

pub(super) fn check(shape: &Shape, input: &Value) -> Result<(), String> {
    check_at(shape, input, "input", 0)
}

fn check_at(shape: &Shape, value: &Value, path: &str, depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!("the input is nested more than {MAX_DEPTH} levels deep"));
    }
    match (&shape.kind, value) {
        (Kind::Structure(_), Value::Object(fields)) => check_structure(shape, fields, path, depth),
        (Kind::List(item), Value::Array(items)) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, value)| check_at(item.shape(), value, &format!("{path}[{index}]"), depth + 1)),
        (Kind::Map { value: entry, .. }, Value::Object(entries)) => entries
            .iter()
            .try_for_each(|(key, value)| check_at(entry.shape(), value, &format!("{path}.{key}"), depth + 1)),
        (Kind::Document, _)
        | (Kind::String, Value::String(_))
        | (Kind::Boolean, Value::Bool(_))
        | (Kind::Float, Value::Number(_)) => Ok(()),
        (Kind::Integer, _) if value.is_i64() => Ok(()),
        (Kind::Float, Value::String(text)) if scalar::NON_FINITE.contains(&text.as_str()) => Ok(()),
        (Kind::Blob, _) if scalar::bytes(value).is_some() => Ok(()),
        (Kind::Timestamp, _) if scalar::instant(value).is_some() => Ok(()),
        (kind, _) => Err(format!("{path} must be {}, but is {}", wanted(kind), found(value))),
    }
}

/// A null member counts as an absent one.
fn check_structure(shape: &Shape, fields: &Map<String, Value>, path: &str, depth: usize) -> Result<(), String> {
    for (name, value) in fields {
        let member = shape.member(name).ok_or_else(|| unknown_member(shape, name, path))?;
        if !value.is_null() {
            check_at(member.shape(), value, &format!("{path}.{name}"), depth + 1)?;
        }
    }
    let is_set = |name: &str| fields.get(name).is_some_and(|value| !value.is_null());
    if let Some(missing) = shape.members().iter().find(|member| member.required && !is_set(&member.name)) {
        return Err(format!("{path}.{} is required", missing.name));
    }
    if shape.traits.union && fields.keys().filter(|name| is_set(name)).count() != 1 {
        let names: Vec<_> = shape.members().iter().map(|member| member.name.as_str()).collect();
        return Err(format!("{path} must have exactly one of {}", names.join(", ")));
    }
    Ok(())
}

fn unknown_member(shape: &Shape, name: &str, path: &str) -> String {
    match shape.members().iter().find(|member| member.name.eq_ignore_ascii_case(name)) {
        Some(member) => format!("{path} has no member {name}; it is spelt {}", member.name),
        None => format!("{path} has no member {name}"),
    }
}

fn wanted(kind: &Kind) -> &'static str {
    match kind {
        Kind::Structure(_) | Kind::Map { .. } | Kind::Document => "an object",
        Kind::List(_) => "a list",
        Kind::String => "a string",
        Kind::Boolean => "a boolean",
        Kind::Integer => "a whole number",
        Kind::Float => "a number",
        Kind::Blob => "base64 text",
        Kind::Timestamp => "an RFC 3339 time",
    }
}

fn found(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
