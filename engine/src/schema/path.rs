//! Paths to properties, as schemas list them.

use std::fmt;

use backstay_journal::Properties;
use serde_json::{Value, json};

use crate::value::marker;

const WILDCARD: &str = "*";

/// Property names from the top down, with `*` for every item of a list. Some schemas leave the `*` out, so a name
/// that meets a list applies to its items too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PropertyPath(Vec<String>);

impl PropertyPath {
    /// From a JSON pointer such as `/properties/Rules/*/Name`. The leading `/properties/` is optional.
    pub fn parse(pointer: &str) -> Self {
        let relative = pointer.strip_prefix("/properties/").unwrap_or(pointer);
        Self(relative.split('/').map(|segment| segment.replace("~1", "/").replace("~0", "~")).collect())
    }

    pub fn segments(&self) -> &[String] {
        &self.0
    }

    /// Every value at this path.
    pub fn values<'a>(&self, properties: &'a Properties) -> Vec<&'a Value> {
        let mut found = Vec::new();
        if let Some((first, rest)) = self.0.split_first()
            && let Some(value) = properties.get(first)
        {
            collect(value, rest, &mut found);
        }
        found
    }

    /// Removes every value at this path, and leaves what held it.
    pub fn remove(&self, properties: &mut Properties) {
        remove_from_map(properties, &self.0);
    }

    /// Gives `to` the value that `from` has at this path, unless the way there leads through a list.
    pub(crate) fn copy(&self, from: &Properties, to: &mut Properties) {
        let Some((last, outer)) = self.0.split_last() else { return };
        let Some(value) = outer.iter().try_fold(from, |map, key| map.get(key)?.as_object()).and_then(|it| it.get(last))
        else {
            return;
        };
        let block = outer.iter().try_fold(to, |map, key| map.entry(key).or_insert(json!({})).as_object_mut());
        if let Some(block) = block {
            block.insert(last.clone(), value.clone());
        }
    }

    pub fn is_within(&self, outer: &Self) -> bool {
        self.0.starts_with(&outer.0)
    }

    pub(super) fn has_wildcard(&self) -> bool {
        self.0.iter().any(|segment| segment == WILDCARD)
    }

    /// Whether this is the top-level property of that name.
    pub(super) fn is(&self, property: &str) -> bool {
        self.0 == [property]
    }

    /// Whether the value at `place` (keys and list indexes) is at this path, within it or on the way to it.
    pub(super) fn overlaps(&self, place: &[String]) -> bool {
        let mut ahead = self.0.iter().peekable();
        place.iter().all(|step| {
            ahead.next_if(|segment| *segment == WILDCARD || *segment == step).is_some()
                || ahead.peek().is_none()
                || step.parse::<usize>().is_ok()
        })
    }

    /// `properties` with nothing but this path. A marker on the way stays, since it may hide a value at the path.
    pub(super) fn isolate(&self, properties: &Properties) -> Properties {
        isolate_in_map(properties, &self.0)
    }
}

impl fmt::Display for PropertyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

fn selects(segment: &str, key: &str) -> bool {
    segment == WILDCARD || segment == key
}

/// What is left of a path after the step from a list to its items.
fn past_list(path: &[String]) -> &[String] {
    match path {
        [first, rest @ ..] if first == WILDCARD => rest,
        _ => path,
    }
}

fn collect<'a>(value: &'a Value, path: &[String], found: &mut Vec<&'a Value>) {
    match (value, path) {
        (_, []) => found.push(value),
        (Value::Array(items), _) => items.iter().for_each(|item| collect(item, past_list(path), found)),
        (Value::Object(map), [first, rest @ ..]) => {
            map.iter().filter(|(key, _)| selects(first, key)).for_each(|(_, item)| collect(item, rest, found));
        }
        _ => {}
    }
}

fn remove_from_map(map: &mut Properties, path: &[String]) {
    let [first, rest @ ..] = path else { return };
    map.retain(|key, value| !selects(first, key) || survives(value, rest));
}

fn survives(value: &mut Value, path: &[String]) -> bool {
    match value {
        _ if path.is_empty() => return false,
        Value::Array(items) => items.retain_mut(|item| survives(item, past_list(path))),
        Value::Object(map) => remove_from_map(map, path),
        _ => {}
    }
    true
}

fn isolate_in_map(map: &Properties, path: &[String]) -> Properties {
    let [first, rest @ ..] = path else { return map.clone() };
    let selected = map.iter().filter(|(key, _)| selects(first, key));
    selected.filter_map(|(key, value)| Some((key.clone(), isolate(value, rest)?))).collect()
}

fn isolate(value: &Value, path: &[String]) -> Option<Value> {
    match value {
        _ if path.is_empty() => Some(value.clone()),
        Value::String(text) if marker::is_marker(text) => Some(value.clone()),
        Value::Array(items) => Some(items.iter().filter_map(|item| isolate(item, past_list(path))).collect()),
        Value::Object(map) => Some(isolate_in_map(map, path)).filter(|kept| !kept.is_empty()).map(Value::Object),
        _ => None,
    }
}
