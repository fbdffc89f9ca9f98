//! Scalars as text, which is how XML, forms, paths and headers carry them.

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Number, Value};

use crate::client::model::{Kind, Member};
use crate::client::traits::TimestampFormat;

/// JSON has no numbers for these, so they are strings.
pub const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub fn bytes(value: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(value.as_str()?).ok()
}

/// Takes any of AWS's time formats, since services do not always use the one that their model names.
pub fn instant(value: &Value) -> Option<DateTime> {
    let parse = |text: &str| {
        [Format::DateTimeWithOffset, Format::HttpDate, Format::EpochSeconds]
            .into_iter()
            .find_map(|format| DateTime::from_str(text, format).ok())
    };
    let time = match value {
        Value::String(text) => parse(text.trim()),
        // Microseconds are all that a float of this size holds.
        Value::Number(seconds) => parse(&format!("{:.6}", seconds.as_f64()?)),
        _ => None,
    };
    time.filter(|time| time.fmt(Format::DateTime).is_ok())
}

/// `value` has been validated. `default` is the time format of the place where the text goes.
pub fn to_text(member: &Member, value: &Value, default: TimestampFormat) -> String {
    match (&member.shape().kind, value) {
        (Kind::Timestamp, _) => {
            let format = match member.timestamp_format().unwrap_or(default) {
                TimestampFormat::Iso8601 => Format::DateTime,
                TimestampFormat::Rfc822 => Format::HttpDate,
                TimestampFormat::UnixTimestamp => Format::EpochSeconds,
            };
            instant(value).and_then(|time| time.fmt(format).ok()).unwrap_or_default()
        }
        (_, Value::String(text)) => text.clone(),
        _ => value.to_string(),
    }
}

/// Null for empty text where a number, a boolean or a time belongs.
pub fn from_text(member: &Member, text: &str) -> Result<Value, String> {
    let trimmed = text.trim();
    let value = match member.shape().kind {
        Kind::String => Some(text.into()),
        Kind::Blob => Some(trimmed.into()),
        _ if trimmed.is_empty() => Some(Value::Null),
        Kind::Boolean => trimmed.to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
        Kind::Integer => trimmed.parse::<i64>().ok().map(Value::from),
        Kind::Float if NON_FINITE.contains(&trimmed) => Some(trimmed.into()),
        Kind::Float => trimmed.parse().ok().and_then(Number::from_f64).map(Value::from),
        Kind::Timestamp => timestamp(&trimmed.into()),
        _ => None,
    };
    value.ok_or_else(|| mismatch(member))
}

/// The same instant as RFC 3339 text.
pub fn timestamp(value: &Value) -> Option<Value> {
    instant(value)?.fmt(Format::DateTime).ok().map(Value::from)
}

pub fn mismatch(member: &Member) -> String {
    format!("{} is not a valid {}", member.name, member.shape().name)
}

/// Escapes all but the unreserved characters of RFC 3986.
pub fn percent_encode(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, ESCAPED).to_string()
}
