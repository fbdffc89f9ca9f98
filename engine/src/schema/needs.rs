//! What a create cannot do without.

use backstay_journal::Properties;
use serde_json::Value;

use super::Schema;
use super::shape::{Kind, Shape};
use crate::value::marker::UNKNOWN;

/// Definitions may refer to themselves.
const DEEPEST: usize = 8;

impl Schema {
    /// Adds the required properties that are absent, with an unknown in the place of each value.
    pub(crate) fn outline_required(&self, properties: &mut Properties) {
        let shape = self.shape();
        for name in shape.required() {
            properties.entry(name).or_insert_with(|| outline(&shape.member(name), DEEPEST));
        }
    }
}

fn outline(shape: &Shape<'_>, room: usize) -> Value {
    match room.checked_sub(1) {
        Some(room) if shape.is_only(Kind::List) => Value::Array(vec![outline(&shape.item(), room)]),
        Some(room) if shape.required().next().is_some() => {
            shape.required().map(|name| (name, outline(&shape.member(name), room))).collect()
        }
        _ => UNKNOWN.into(),
    }
}
