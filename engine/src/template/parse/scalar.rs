//! What an unquoted YAML scalar means to CloudFormation: YAML 1.1, less its timestamps.

use crate::template::Value;

/// The value, and what its author may not have meant by it.
pub(super) fn plain(text: &str) -> (Value, Option<String>) {
    let boolean = |flag: bool| (Value::Bool(flag), Some(format!("unquoted `{text}` is the boolean {flag}")));
    let unconverted = |value: Value, read_as: &str| {
        (value, Some(format!("CloudFormation reads unquoted `{text}` as {read_as}; backstay keeps it as written")))
    };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_padded = unsigned.len() > 1 && unsigned.starts_with('0') && is_digits(unsigned, 10);
    match text {
        "" | "~" | "null" | "Null" | "NULL" => (Value::Null, None),
        "true" | "True" | "TRUE" => (Value::Bool(true), None),
        "false" | "False" | "FALSE" => (Value::Bool(false), None),
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => boolean(true),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => boolean(false),
        _ if is_padded && is_digits(unsigned, 8) => unconverted(Value::Number(text.into()), "an octal number"),
        _ if !is_padded && is_decimal(text) => (Value::Number(text.into()), None),
        _ if is_other_integer(unsigned) => unconverted(Value::Text(text.into()), "a number"),
        _ => (Value::Text(text.into()), None),
    }
}

/// Digits with an optional sign, fraction and exponent. Rust's own parser also takes `inf` and `nan`.
pub(super) fn is_decimal(text: &str) -> bool {
    text.parse::<f64>().is_ok() && text.ends_with(|last: char| last.is_ascii_digit() || last == '.')
}

fn is_digits(text: &str, radix: u32) -> bool {
    !text.is_empty() && text.chars().all(|digit| digit.is_digit(radix))
}

/// `0x1F`, `0b101` or `1_000`.
fn is_other_integer(text: &str) -> bool {
    text.strip_prefix("0x").is_some_and(|digits| is_digits(digits, 16))
        || text.strip_prefix("0b").is_some_and(|digits| is_digits(digits, 2))
        || (!text.starts_with('0') && text.split('_').all(|group| is_digits(group, 10)))
}
