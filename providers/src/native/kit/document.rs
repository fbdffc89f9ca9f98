//! JSON documents that services keep as text, and the statements of those that are policies.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Tree, arn_field};

/// The object or list in JSON text. Anything else is returned as it is.
pub fn parse(value: &Value) -> Value {
    let parsed = serde_json::from_str::<Value>(value.text()).ok();
    parsed.filter(|parsed| parsed.is_object() || parsed.is_array()).unwrap_or_else(|| value.clone())
}

/// The same for equal documents, in whatever order they have their keys.
pub fn checksum(document: &Value) -> String {
    let mut sorted = document.clone();
    sorted.sort_all_objects();
    format!("{:08x}", crc32fast::hash(sorted.to_string().as_bytes()))
}

pub fn statements(policy: &Value) -> &[Value] {
    match &policy["Statement"] {
        single @ Value::Object(_) => std::slice::from_ref(single),
        list => list.items(),
    }
}

/// `live` without the statements of the policies in `written`, or `None` if it has no others.
pub fn without(live: &Value, written: &[&Value]) -> Option<Value> {
    let written: Vec<Value> = written.iter().map(|policy| parse(policy)).collect();
    let is_ours = |statement: &Value| written.iter().flat_map(statements).any(|ours| is_same(ours, statement));
    let others: Vec<Value> = statements(live).iter().filter(|statement| !is_ours(statement)).cloned().collect();
    let mut rest = (!others.is_empty()).then(|| live.clone())?;
    rest.set("Statement", others);
    Some(rest)
}

/// Services reorder a statement, unwrap its lists of one and respell its principals.
fn is_same(written: &Value, live: &Value) -> bool {
    let (mut written, mut live) = (facts(written, ""), facts(live, ""));
    // A principal that has been deleted is shown by its unique id, which cannot be compared with its ARN.
    let is_principal = |path: &str| path.ends_with("principal.aws");
    if live.iter().any(|(path, id)| is_principal(path) && (id.starts_with("aroa") || id.starts_with("aida"))) {
        written.retain(|(path, _)| !is_principal(path));
        live.retain(|(path, _)| !is_principal(path));
    }
    written == live
}

fn facts(value: &Value, path: &str) -> BTreeSet<(String, String)> {
    let fact = |path: &str, text: &str| BTreeSet::from([(path.to_owned(), text.to_lowercase())]);
    match value {
        Value::Object(map) => {
            map.iter().flat_map(|(key, item)| facts(item, &format!("{path}.{}", key.to_lowercase()))).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| facts(item, path)).collect(),
        _ if value.is_blank() => BTreeSet::new(),
        Value::String(text) if path.ends_with("principal") => fact(&format!("{path}.aws"), text),
        Value::String(text) if arn_field(text, 5) == "root" => fact(path, arn_field(text, 4)),
        Value::String(text) => fact(path, text),
        other => fact(path, &other.to_string()),
    }
}
