//! Conversions between the spellings of one scalar, and between JSON text and maps.

use backstay_journal::Properties;
use serde_json::{Number, Value};

use super::shape::{Kind, Shape};
use crate::value::marker;

/// Above this a float no longer holds every whole number.
const EXACT_IN_A_FLOAT: f64 = 9_007_199_254_740_992.0;

/// A scalar as the template wrote it.
#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    Bool(bool),
    Number(&'a str),
    Text(&'a str),
}

impl<'a> Scalar<'a> {
    pub fn spelling(self) -> &'a str {
        match self {
            Self::Bool(true) => "true",
            Self::Bool(false) => "false",
            Self::Number(text) | Self::Text(text) => text,
        }
    }

    /// The one form that `shape` gives this value, or `None` if it has none.
    pub fn coerce(self, shape: &Shape<'_>) -> Option<Value> {
        let text = self.spelling();
        if shape.is_free() {
            return Some(if let Self::Bool(flag) = self { flag.into() } else { text.into() });
        }
        let narrow = if let Some(flag) = boolean(text) {
            shape.declares(Kind::Boolean).then_some(Value::Bool(flag))
        } else {
            let fits =
                |value: &Value| shape.declares(Kind::Number) || (shape.declares(Kind::Integer) && !value.is_f64());
            number(text).filter(fits)
        };
        if !shape.declares(Kind::Text) {
            return narrow;
        }
        // Beside lists and maps, text and numbers are JSON of the user's choosing, not two spellings of one value.
        if matches!(self, Self::Text(_)) && (shape.declares(Kind::Map) || shape.declares(Kind::List)) {
            return Some(text.into());
        }
        narrow.filter(|value| spelling(value).as_deref() == Some(text)).or_else(|| Some(text.into()))
    }
}

fn boolean(text: &str) -> Option<bool> {
    [true, false].into_iter().find(|flag| text.eq_ignore_ascii_case(Scalar::Bool(*flag).spelling()))
}

fn is_digits(text: &str) -> bool {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether YAML could take these digits for an octal number.
pub(super) fn has_leading_zero(text: &str) -> bool {
    let digits = text.trim_start_matches(['-', '+']);
    is_digits(text) && digits.len() > 1 && digits.starts_with('0')
}

/// One form for each number: `60`, `60.0` and `6e1` are all 60. Digits beyond 64 bits stay text, not to be rounded.
fn number(text: &str) -> Option<Value> {
    let whole = |digits: &str| digits.parse::<i128>().ok().and_then(Number::from_i128).map(Value::Number);
    let trimmed = match text.split_once('.') {
        Some((digits, fraction)) if fraction.bytes().all(|byte| byte == b'0') && is_digits(digits) => digits,
        _ => text,
    };
    if is_digits(trimmed) {
        return whole(trimmed).or_else(|| Some(trimmed.into()));
    }
    let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
    whole(&float.to_string()).or_else(|| Some(float.into()))
}

/// A scalar as text.
pub(super) fn spelling(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Whether two scalars mean the same. Two texts do only if they are equal, since `1.10` may be a version.
pub(super) fn same_meaning(one: &Value, other: &Value) -> bool {
    let meaning = |value: &Value| spelling(value).and_then(|text| boolean(&text).map(Value::Bool).or(number(&text)));
    one == other
        || (!(one.is_string() && other.is_string()) && meaning(one).is_some_and(|it| Some(it) == meaning(other)))
}

/// The map that `text` holds as JSON, if it can stand in for the text without loss.
pub(super) fn json_map(text: &str) -> Option<Properties> {
    fn survives(value: &Value) -> bool {
        match value {
            Value::Number(number) => !number.is_f64() || number.as_f64().is_some_and(|it| it.abs() < EXACT_IN_A_FLOAT),
            Value::String(text) => !marker::is_marker(text),
            Value::Array(items) => items.iter().all(survives),
            Value::Object(map) => map.values().all(survives),
            Value::Null | Value::Bool(_) => true,
        }
    }
    serde_json::from_str::<Properties>(text).ok().filter(|map| map.values().all(survives))
}
