//! Fits a tree of template properties to the shape of an API request, and says which leaves found no place.

use std::collections::BTreeSet;

use backstay_engine::value::marker;
use serde_json::{Map, Value};

use super::tree::{Tree, child, leaves};
use crate::client::model::{Kind, Shape};

/// Pairs of a template path and the API's name for its last key, where they differ beyond the case of the first letter.
///
/// The template side is a top-level property, or the last few keys of a deeper path without list indexes. The API side
/// may be dotted too, to reach into structures that the template does not have.
pub type Renames = &'static [(&'static str, &'static str)];

/// The keys directly below `path` that are renamed, each with its target.
pub(super) fn renames_below(renames: Renames, path: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    renames.iter().filter_map(move |&(end, target)| {
        let (parent, key) = end.rsplit_once('.').unwrap_or(("", end));
        path.strip_suffix(parent).filter(|rest| rest.is_empty() || rest.ends_with('.')).map(|_| (key, target))
    })
}

pub(super) struct Mapper {
    renames: Renames,
    refused: BTreeSet<String>,
}

impl Mapper {
    /// The request, and the paths of the leaves that are not in it.
    pub fn fit(value: &Value, shape: &Shape, renames: Renames) -> (Value, BTreeSet<String>) {
        let mut mapper = Self { renames, refused: BTreeSet::new() };
        let request = mapper.value(value, shape, "");
        (request, mapper.refused)
    }

    fn value(&mut self, value: &Value, shape: &Shape, path: &str) -> Value {
        match (&shape.kind, value) {
            (_, Value::Null) | (Kind::Document, _) => value.clone(),
            (_, Value::String(text)) if marker::is_marker(text) => value.clone(),
            (Kind::Structure(_), Value::Object(map)) => self.structure(map, shape, path),
            // The API takes such a list one item to a call.
            (Kind::Structure(_), Value::Array(items)) => self.each(items, shape, path),
            (Kind::List(item), Value::Array(items)) => self.each(items, item.shape(), path),
            (Kind::List(item), _) => self.each(std::slice::from_ref(value), item.shape(), path),
            (Kind::Map { value: item, .. }, Value::Object(map)) => {
                self.map(map.iter().map(|(key, value)| (key.as_str(), value)), item.shape(), path)
            }
            (Kind::Map { value: item, .. }, Value::Array(pairs))
                if pairs.iter().all(|pair| pair["Key"].is_string()) =>
            {
                self.map(pairs.iter().map(|pair| (pair["Key"].text(), &pair["Value"])), item.shape(), path)
            }
            (Kind::String, Value::String(_)) => value.clone(),
            (Kind::String, _) => value.to_string().into(),
            (Kind::Structure(_) | Kind::Map { .. }, _) | (_, Value::Array(_) | Value::Object(_)) => {
                self.refuse(value, path);
                Value::Null
            }
            (kind, _) => scalar(value, kind).unwrap_or_else(|| value.clone()),
        }
    }

    fn each(&mut self, items: &[Value], shape: &Shape, path: &str) -> Value {
        items.iter().map(|item| self.value(item, shape, path)).collect()
    }

    fn structure(&mut self, map: &Map<String, Value>, shape: &Shape, path: &str) -> Value {
        let mut request = Value::Object(Map::new());
        for (key, value) in map {
            let (target, path) = (self.target(path, key), child(path, key));
            let Some((names, shape)) = locate(shape, target) else {
                self.refuse(value, &path);
                continue;
            };
            let value = self.value(value, shape, &path);
            if !value.is_null() {
                place(&mut request, &names, value);
            }
        }
        request
    }

    fn map<'a>(&mut self, entries: impl Iterator<Item = (&'a str, &'a Value)>, shape: &Shape, path: &str) -> Value {
        let mut request = Map::new();
        for (key, value) in entries.filter(|(_, value)| !value.is_null()) {
            request.insert(self.target(path, key).to_owned(), self.value(value, shape, &child(path, key)));
        }
        Value::Object(request)
    }

    fn target<'a>(&self, path: &str, key: &'a str) -> &'a str {
        renames_below(self.renames, path).find(|(name, _)| *name == key).map_or(key, |(_, target)| target)
    }

    fn refuse(&mut self, value: &Value, path: &str) {
        self.refused.extend(leaves(value, path));
    }
}

/// The members that a dotted target names, whatever its case, and the shape of the last.
pub(super) fn locate<'a>(mut shape: &'a Shape, target: &str) -> Option<(Vec<&'a str>, &'a Shape)> {
    let mut names = Vec::new();
    for name in target.split('.') {
        let any_case = || shape.members().iter().find(|member| member.name.eq_ignore_ascii_case(name));
        let member = shape.member(name).or_else(any_case)?;
        names.push(member.name.as_str());
        shape = member.shape();
    }
    Some((names, shape))
}

/// Two properties may land on one member: their lists are joined, and their structures merged.
fn place(slot: &mut Value, names: &[&str], value: Value) {
    match (names.split_first(), slot, value) {
        (Some((name, rest)), slot, value) => {
            let mut inner = slot.pull(name);
            place(&mut inner, rest, value);
            slot.set(name, inner);
        }
        (None, Value::Array(items), Value::Array(more)) => items.extend(more),
        (None, Value::Object(map), Value::Object(more)) => map.extend(more),
        (None, slot, value) => *slot = value,
    }
}

/// `None` leaves the value as it is, for the client to accept or to refuse by name.
fn scalar(value: &Value, kind: &Kind) -> Option<Value> {
    match kind {
        Kind::Boolean => value.as_str()?.to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
        Kind::Integer | Kind::Float => value.as_str()?.parse().ok().map(Value::Number),
        Kind::Timestamp => instant(value).map(|instant| instant.to_string().into()),
        _ => None,
    }
}

/// Seconds since the epoch, or ISO 8601 text, which is in UTC unless it says otherwise.
pub(super) fn instant(value: &Value) -> Option<jiff::Timestamp> {
    if let Some(seconds) = value.as_f64() {
        return jiff::Timestamp::from_duration(jiff::SignedDuration::try_from_secs_f64(seconds).ok()?).ok();
    }
    let text = value.as_str()?;
    text.parse().ok().or_else(|| jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok())
}
