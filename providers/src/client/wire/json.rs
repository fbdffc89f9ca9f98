//! JSON bodies. They differ from the caller's values in member names and timestamps.

use serde_json::{Map, Value};

use super::{present, scalar};
use crate::client::model::{Kind, Member, Shape};
use crate::client::traits::TimestampFormat::UnixTimestamp;

/// The members of a structure that travel in the body.
pub fn encode(shape: &Shape, fields: &Value) -> Value {
    present(shape, fields)
        .filter(|(member, _)| member.location().is_none())
        .map(|(member, value)| (member.wire_name(), encode_member(member, value)))
        .collect()
}

pub fn encode_member(member: &Member, value: &Value) -> Value {
    match (&member.shape().kind, value) {
        (Kind::Structure(_), _) => encode(member.shape(), value),
        (Kind::List(item), Value::Array(items)) => items.iter().map(|value| encode_member(item, value)).collect(),
        (Kind::Map { value: entry, .. }, Value::Object(entries)) => {
            entries.iter().map(|(key, value)| (key, encode_member(entry, value))).collect()
        }
        (Kind::Timestamp, _) => {
            let text = scalar::to_text(member, value, UnixTimestamp);
            text.parse().map_or(Value::String(text), Value::Number)
        }
        _ => value.clone(),
    }
}

/// The parser's own limit on nesting bounds the recursion below.
pub fn parse(body: &[u8]) -> Result<Value, String> {
    serde_json::from_slice(body).map_err(|error| format!("invalid JSON: {error}"))
}

pub fn decode(shape: &Shape, body: &[u8]) -> Result<Map<String, Value>, String> {
    match parse(body)? {
        Value::Object(fields) => decode_structure(shape, fields),
        Value::Null => Ok(Map::new()),
        _ => Err("expected a JSON object".to_owned()),
    }
}

fn decode_structure(shape: &Shape, mut fields: Map<String, Value>) -> Result<Map<String, Value>, String> {
    let mut decoded = Map::new();
    for member in shape.members().iter().filter(|member| member.is_in_reply_body()) {
        let value = decode_member(member, fields.swap_remove(member.wire_name()).unwrap_or_default())?;
        if !value.is_null() {
            decoded.insert(member.name.clone(), value);
        }
    }
    Ok(decoded)
}

pub fn decode_member(member: &Member, value: Value) -> Result<Value, String> {
    match (&member.shape().kind, value) {
        (_, Value::Null) => Ok(Value::Null),
        (Kind::Structure(_), Value::Object(fields)) => decode_structure(member.shape(), fields).map(Value::from),
        (Kind::List(item), Value::Array(items)) => items.into_iter().map(|value| decode_member(item, value)).collect(),
        (Kind::Map { value: entry, .. }, Value::Object(entries)) => {
            entries.into_iter().map(|(key, value)| Ok((key, decode_member(entry, value)?))).collect()
        }
        (Kind::Structure(_) | Kind::List(_) | Kind::Map { .. }, _) => Err(scalar::mismatch(member)),
        (Kind::Timestamp, value) => scalar::timestamp(&value).ok_or_else(|| scalar::mismatch(member)),
        (Kind::Boolean | Kind::Integer | Kind::Float, Value::String(text)) => scalar::from_text(member, &text),
        (_, value) => Ok(value),
    }
}
