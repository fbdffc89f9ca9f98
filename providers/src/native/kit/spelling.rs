//! The mapper in reverse: from a reply to template properties.
//!
//! The reply is walked along the shape of a request, so what only the service can set (a status, a size) falls away.

use serde_json::{Map, Value};

use super::is_within;
use super::mapper::{Renames, locate, renames_below};
use super::tree::{Tree, child};
use crate::client::model::{Kind, Shape};

pub(super) fn spell(live: &Value, shape: &Shape, renames: Renames, path: &str) -> Value {
    match (&shape.kind, live) {
        (Kind::Structure(_), Value::Object(_)) => structure(live, shape, renames, path),
        (Kind::Structure(_), Value::Array(items)) => items.iter().map(|one| spell(one, shape, renames, path)).collect(),
        (Kind::List(item), Value::Array(items)) => {
            items.iter().map(|one| spell(one, item.shape(), renames, path)).collect()
        }
        (Kind::Map { .. }, Value::Object(map)) => {
            let name = |key: &String| {
                let pair = renames_below(renames, path).find(|(_, target)| target == key);
                pair.map_or_else(|| key.clone(), |(name, _)| name.to_owned())
            };
            Value::Object(map.iter().map(|(key, value)| (name(key), value.clone())).collect())
        }
        _ => live.clone(),
    }
}

fn structure(live: &Value, shape: &Shape, renames: Renames, path: &str) -> Value {
    let located =
        renames_below(renames, path).filter_map(|(key, target)| Some((key.to_owned(), locate(shape, target)?)));
    let mut sources: Vec<_> = located.collect();
    for member in shape.members() {
        if !sources.iter().any(|(_, (names, _))| names.first() == Some(&member.name.as_str())) {
            sources.push((capitalised(&member.name), (vec![member.name.as_str()], member.shape())));
        }
    }
    let mut spelt = Map::new();
    for (key, (names, shape)) in sources {
        let value = names.iter().fold(live, |value, name| any_case(value, name));
        if !value.is_null() {
            let value = spell(value, shape, renames, &child(path, &key));
            spelt.insert(key, value);
        }
    }
    Value::Object(spelt)
}

/// The parts of `live` that lie at or below `roots`. They are under the template's names already.
pub(super) fn select(live: &Value, roots: &[&str], path: &str) -> Option<Value> {
    let selected: Value = match live {
        _ if roots.iter().any(|root| is_within(path, root)) => return Some(live.clone()),
        Value::Array(items) => items.iter().filter_map(|item| select(item, roots, path)).collect(),
        Value::Object(map) => {
            map.iter().filter_map(|(key, value)| Some((key, select(value, roots, &child(path, key))?))).collect()
        }
        _ => return None,
    };
    (!selected.is_blank()).then_some(selected)
}

pub fn any_case<'a>(value: &'a Value, name: &str) -> &'a Value {
    let other = || value.entries().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    value.get(name).or_else(other).unwrap_or(&Value::Null)
}

pub(super) fn capitalised(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
