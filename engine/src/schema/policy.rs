//! The spellings of an IAM policy that mean the same. Services store a policy in a spelling of their own.

use std::collections::BTreeSet;
use std::slice;

use backstay_journal::Properties;
use serde_json::{Value, json};

use super::scalar;

/// The version of a policy that names none.
const FIRST_VERSION: &str = "2008-10-17";

/// Whether `map` is a policy, or one statement of a policy.
pub(super) fn is_policy(map: &Properties) -> bool {
    let is_statement =
        |map: &Properties| map.contains_key("Effect") && (map.contains_key("Action") || map.contains_key("NotAction"));
    let statements = map.get("Statement").map(one_or_many).unwrap_or_default();
    is_statement(map) || statements.iter().filter_map(Value::as_object).any(is_statement)
}

/// A policy may give a list of one as that one.
pub(super) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        _ => slice::from_ref(value),
    }
}

/// The one spelling of an element of a policy or a statement. An absent element is null.
pub(super) fn canonical(element: &str, value: &Value) -> Value {
    match (element, value) {
        ("Version", Value::Null) => FIRST_VERSION.into(),
        ("Sid" | "Id", Value::Null) => "".into(),
        ("Sid" | "Id", _) => scalar::spelling(value).map_or_else(|| value.clone(), Value::String),
        ("Action" | "NotAction", _) => set(value, str::to_lowercase),
        ("Resource" | "NotResource", _) => set(value, str::to_owned),
        ("Principal" | "NotPrincipal", Value::String(_)) => canonical(element, &json!({ "AWS": value })),
        ("Principal" | "NotPrincipal", Value::Object(kinds)) => {
            kinds.iter().map(|(kind, principals)| (kind, set(principals, principal))).collect()
        }
        ("Condition", Value::Null) => json!({}),
        ("Condition", Value::Object(operators)) => operators.iter().map(|(name, it)| (name, conditions(it))).collect(),
        _ => value.clone(),
    }
}

/// Context keys ignore case. Their values do not.
fn conditions(keys: &Value) -> Value {
    let Value::Object(keys) = keys else { return keys.clone() };
    keys.iter().map(|(key, values)| (key.to_lowercase(), set(values, str::to_owned))).collect()
}

/// An account's root ARN stands for the account.
fn principal(text: &str) -> String {
    match text.split(':').collect::<Vec<_>>().as_slice() {
        ["arn", _, "iam", "", account, "root"] => (*account).to_owned(),
        _ => text.to_owned(),
    }
}

fn set(value: &Value, respell: fn(&str) -> String) -> Value {
    let spell = |item: &Value| respell(&scalar::spelling(item).unwrap_or_else(|| item.to_string()));
    one_or_many(value).iter().map(spell).collect::<BTreeSet<_>>().into_iter().collect()
}
