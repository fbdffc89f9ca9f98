//! The JSON Patch of an update.
//!
//! Cloud Control reads the resource, applies the patch to what it read, and hands the result to the update handler.
//! So a patch must fit the live model, and must bring back the write-only values, which no read returns. A password
//! is the exception: sent again, it would undo a rotation.

use backstay_engine::schema::{PropertyPath, Schema};
use backstay_journal::Properties;
use serde_json::{Value, json};

/// The operations that take `live` from `previous` to `desired`, or `None` if it is there already.
pub(super) fn between(
    schema: &Schema,
    previous: &Properties,
    desired: &Properties,
    live: &Properties,
) -> Option<Vec<Value>> {
    let write_only = schema.write_only();
    let (readable, live) = (without(previous, write_only), without(live, write_only));
    let unsendable = unsendable(schema, previous, desired);
    let (previous, desired) = (without(previous, &unsendable), without(desired, &unsendable));

    let hidden_change = write_only.iter().any(|path| path.values(&previous) != path.values(&desired));
    if !hidden_change && diff(schema, &readable, &without(&desired, write_only), &live).is_empty() {
        return None;
    }
    let mut operations = diff(schema, &readable, &desired, &live);
    if operations.is_empty() {
        // A write-only value is removed by not sending it, but the handler still has to be called.
        let is_mutable = |key: &&String| !schema.is_create_only(std::slice::from_ref(*key));
        let restated = desired.keys().filter(is_mutable).find_map(|key| live.get_key_value(key));
        operations.extend(restated.map(|(key, value)| add(std::slice::from_ref(key), value)));
    }
    Some(operations)
}

/// Write-only values that must not be sent again: they would look like a change to what cannot change, or overwrite
/// one that lives its own life.
fn unsendable(schema: &Schema, previous: &Properties, desired: &Properties) -> Vec<PropertyPath> {
    let volatile = schema.omissible();
    let unchanged = schema.conditional_create_only().iter().chain(&volatile);
    let unchanged = unchanged.filter(|path| path.values(previous) == path.values(desired));
    let fixed = schema.create_only().iter().chain(unchanged);
    fixed
        .flat_map(|fixed| schema.write_only().iter().filter_map(move |hidden| overlap(fixed, hidden)))
        .cloned()
        .collect()
}

/// The deeper of two paths, if it lies within the other.
fn overlap<'a>(one: &'a PropertyPath, other: &'a PropertyPath) -> Option<&'a PropertyPath> {
    let within =
        |inner: &'a PropertyPath, outer: &PropertyPath| inner.segments().starts_with(outer.segments()).then_some(inner);
    within(one, other).or_else(|| within(other, one))
}

pub(super) fn without(properties: &Properties, paths: &[PropertyPath]) -> Properties {
    let mut rest = properties.clone();
    for path in paths {
        path.remove(&mut rest);
    }
    rest
}

fn diff(schema: &Schema, previous: &Properties, desired: &Properties, live: &Properties) -> Vec<Value> {
    let mut differ = Differ { schema, path: Vec::new(), operations: Vec::new() };
    differ.object(previous, desired, live);
    differ.operations
}

struct Differ<'a> {
    schema: &'a Schema,
    path: Vec<String>,
    operations: Vec<Value>,
}

impl Differ<'_> {
    fn object(&mut self, previous: &Properties, desired: &Properties, live: &Properties) {
        for key in desired.keys().chain(previous.keys().filter(|key| !desired.contains_key(*key))) {
            if previous.get(key) != desired.get(key) && live.get(key) != desired.get(key) {
                self.path.push(key.clone());
                self.member(previous.get(key), desired.get(key), live.get(key));
                self.path.pop();
            }
        }
    }

    /// Only objects are entered. An array is written whole, because the live one may be in any order.
    fn member(&mut self, previous: Option<&Value>, desired: Option<&Value>, live: Option<&Value>) {
        let empty = Properties::new();
        let before = previous.and_then(Value::as_object).unwrap_or(&empty);
        match (desired, live) {
            (Some(Value::Object(desired)), Some(Value::Object(live))) => self.object(before, desired, live),
            (Some(desired), _) => self.operations.push(add(&self.path, desired)),
            // What the service put into the block and cannot be changed has to stay.
            (None, Some(Value::Object(live))) if self.holds_create_only(live) => self.object(before, &empty, live),
            (None, _) => self.operations.push(json!({"op": "remove", "path": pointer(&self.path)})),
        }
    }

    fn holds_create_only(&self, block: &Properties) -> bool {
        block.keys().any(|key| self.schema.is_create_only(&[&self.path[..], std::slice::from_ref(key)].concat()))
    }
}

/// `add` also replaces, and it is the only operation allowed on a write-only value.
fn add(path: &[String], value: &Value) -> Value {
    json!({"op": "add", "path": pointer(path), "value": value})
}

fn pointer(path: &[String]) -> String {
    path.iter().flat_map(|key| ["/".to_owned(), key.replace('~', "~0").replace('/', "~1")]).collect()
}
