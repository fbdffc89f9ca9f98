//! Reading and combining JSON trees. Indexing a [`Value`] gives null for what is absent, so nothing here can panic.

use backstay_journal::Properties;
use serde_json::{Value, json};

use super::spelling::capitalised;

pub trait Tree {
    /// Empty unless this is a string.
    fn text(&self) -> &str;
    /// A string as it is, null as empty text, and anything else as JSON.
    fn to_text(&self) -> String;
    /// Empty unless this is a list.
    fn items(&self) -> &[Value];
    /// The strings of a list.
    fn texts(&self) -> Vec<&str>;
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// Services that keep attributes as text say `"true"`.
    fn is_true(&self) -> bool;
    /// Null, or empty text, list or object.
    fn is_blank(&self) -> bool;
    fn or<'a>(&'a self, fallback: &'a Value) -> &'a Value;
    /// The item of a list whose `key` is `value`, or null.
    fn item_with(&self, key: &str, value: &Value) -> &Value;
    /// An object of these keys alone.
    fn pick(&self, keys: &[&str]) -> Value;
    /// An object of all the other keys.
    fn without(&self, keys: &[&str]) -> Value;
    /// An object whose own keys start with a capital, as a template's do.
    fn capitalised(&self) -> Value;
    /// The empty value of the same kind. A number has none, and gives null.
    fn emptied(&self) -> Value;
    /// Makes this an object if it is none.
    fn set(&mut self, key: &str, value: impl Into<Value>);
    /// Removes `key`, giving null if it was absent.
    fn pull(&mut self, key: &str) -> Value;
    /// The items of the list at a JSON pointer.
    fn items_at(&mut self, pointer: &str) -> &mut [Value];
}

impl Tree for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn to_text(&self) -> String {
        if self.is_string() || self.is_null() { self.text().to_owned() } else { self.to_string() }
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self) -> Vec<&str> {
        self.items().iter().filter_map(Value::as_str).collect()
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn is_true(&self) -> bool {
        *self == true || self.text().eq_ignore_ascii_case("true")
    }

    fn is_blank(&self) -> bool {
        match self {
            Value::Null => true,
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(map) => map.is_empty(),
            Value::Bool(_) | Value::Number(_) => false,
        }
    }

    fn or<'a>(&'a self, fallback: &'a Value) -> &'a Value {
        if self.is_null() { fallback } else { self }
    }

    fn item_with(&self, key: &str, value: &Value) -> &Value {
        self.items().iter().find(|item| item[key] == *value).unwrap_or(&Value::Null)
    }

    fn pick(&self, keys: &[&str]) -> Value {
        let picked = self.entries().filter(|(key, _)| keys.contains(&key.as_str()));
        Value::Object(picked.map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    fn without(&self, keys: &[&str]) -> Value {
        self.entries()
            .filter(|(key, _)| !keys.contains(&key.as_str()))
            .map(|(key, value)| (key, value.clone()))
            .collect()
    }

    fn capitalised(&self) -> Value {
        self.entries().map(|(key, value)| (capitalised(key), value.clone())).collect()
    }

    fn emptied(&self) -> Value {
        match self {
            Value::Null | Value::Number(_) => Value::Null,
            Value::Bool(_) => json!(false),
            Value::String(_) => json!(""),
            Value::Array(_) => json!([]),
            Value::Object(_) => json!({}),
        }
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        if !self.is_object() {
            *self = Value::Object(Properties::new());
        }
        self[key] = value.into();
    }

    fn pull(&mut self, key: &str) -> Value {
        self.as_object_mut().and_then(|map| map.shift_remove(key)).unwrap_or_default()
    }

    fn items_at(&mut self, pointer: &str) -> &mut [Value] {
        self.pointer_mut(pointer).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
    }
}

/// Null if absent. Indexing [`Properties`] itself would panic.
pub fn property<'a>(properties: &'a Properties, key: &str) -> &'a Value {
    properties.get(key).unwrap_or(&Value::Null)
}

/// Those of `keys` whose value is not the same on both sides.
pub fn differing(keys: &[&str], previous: &Properties, desired: &Properties) -> Vec<String> {
    keys.iter().filter(|&&key| previous.get(key) != desired.get(key)).map(|&key| key.to_owned()).collect()
}

/// `base` with `over` laid on it, object by object. Null in `over` changes nothing.
pub fn merged(base: &Value, over: &Value) -> Value {
    if !(base.is_object() && over.is_object()) {
        return over.or(base).clone();
    }
    let mut result = base.clone();
    over.entries().for_each(|(key, value)| result.set(key, merged(&base[key], value)));
    result
}

/// The dotted paths of the scalars and empty collections in `value`, without list indexes.
pub fn leaves(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Object(map) if !map.is_empty() || path.is_empty() => {
            map.iter().flat_map(|(key, item)| leaves(item, &child(path, key))).collect()
        }
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(|item| leaves(item, path)).collect(),
        _ => vec![path.to_owned()],
    }
}

pub(super) fn child(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}
