//! Settings as the cloud has them, where someone has edited the resource by hand.
//!
//! The journal records what the template said. An update is worked out between the two sides as they really are, so
//! it keeps, overwrites or restores an edit according to the [`HandEdit`] alone, whatever calls its provider makes.

use backstay_journal::{HandEdit, Properties, Settings};
use serde_json::{Value, json};

use crate::provider::{CODE, unstated};
use crate::schema::label;

/// `settings` as the cloud has them when the run starts.
pub(crate) fn before(edit: &HandEdit, settings: &Settings) -> Settings {
    let mut before = with(&edit.recorded, &edit.before, settings);
    // The copy of code that was uploaded by hand is for the way back. Here it would make a revert look like new code.
    if let Some(code) = settings.properties.get("Code").filter(|code| code.is_object())
        && before.properties.contains_key(CODE)
    {
        before.properties.insert("Code".to_owned(), code.clone());
    }
    before
}

/// `settings` as the run is to leave them.
pub(crate) fn after(edit: &HandEdit, settings: &Settings) -> Settings {
    with(&edit.recorded, &edit.after, settings)
}

/// For an edit that an earlier run met, on a resource whose `record` has since become `live`: what people have changed
/// in between stays too.
pub(crate) fn caught_up(edit: &HandEdit, record: &Settings, live: Settings) -> HandEdit {
    let after = with(&before(edit, record), &live, &edit.after);
    HandEdit { recorded: edit.recorded.clone(), before: live, after }
}

fn with(recorded: &Settings, edited: &Settings, settings: &Settings) -> Settings {
    let merged = |part: fn(&Settings) -> Value| merge(&part(recorded), &part(edited), &part(settings));
    let mut properties: Properties = serde_json::from_value(merged(|side| json!(side.properties))).unwrap_or_default();
    // New code overwrites what was uploaded in the place of the old.
    let is_renewed = |source: String| settings.properties.get(&source) != recorded.properties.get(&source);
    properties.retain(|key, _| settings.properties.contains_key(key) || !unstated::sources(key).any(is_renewed));
    Settings { properties, tags: serde_json::from_value(merged(|side| json!(side.tags))).unwrap_or_default() }
}

/// What either side changed from `base`. Where both did, `ours` wins.
fn merge(base: &Value, edited: &Value, ours: &Value) -> Value {
    let sides = [ours, edited, base];
    if edited == base {
        return ours.clone();
    }
    if ours == base {
        return edited.clone();
    }
    // A policy is read as a whole: a mix of two could grant what neither does.
    if ours.is_object() && sides.iter().all(|side| (side.is_object() || side.is_null()) && side["Statement"].is_null())
    {
        let mut merged = Properties::new();
        for key in sides.into_iter().filter_map(Value::as_object).flat_map(Properties::keys) {
            put(&mut merged, key, merge(&base[key], &edited[key], &ours[key]));
        }
        return merged.into();
    }
    match labels(&sides) {
        Some(labels) => {
            let items = labels.iter().map(|name| merge(item(base, name), item(edited, name), item(ours, name)));
            let items: Vec<Value> = items.filter(|item| !item.is_null()).collect();
            if items.is_empty() && ours.is_null() { Value::Null } else { items.into() }
        }
        None => ours.clone(),
    }
}

pub(crate) fn put(properties: &mut Properties, key: &str, value: Value) {
    if value.is_null() {
        properties.shift_remove(key);
    } else {
        properties.insert(key.to_owned(), value);
    }
}

/// The labels of all items, in order, if each side is absent or a list whose items all have labels of their own.
pub(crate) fn labels<'a>(sides: &[&'a Value]) -> Option<Vec<&'a str>> {
    let mut all = indexmap::IndexSet::new();
    for side in sides.iter().filter(|side| !side.is_null()) {
        let items = side.as_array()?;
        let own: indexmap::IndexSet<&str> = items.iter().map(label).collect::<Option<_>>()?;
        all.extend((own.len() == items.len()).then_some(own)?);
    }
    Some(all.into_iter().collect())
}

pub(crate) fn item<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().into_iter().flatten().find(|item| label(item) == Some(name)).unwrap_or(&Value::Null)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_side_keeps_its_own_changes_and_ours_wins_a_conflict() {
        let base = json!({"Count": 1, "Size": 1, "Env": {"A": "1", "B": "1"}, "Gone": 1});
        let edited = json!({"Count": 9, "Size": 9, "Env": {"A": "1", "C": "9"}, "Gone": 9});
        let ours = json!({"Count": 1, "Size": 2, "Env": {"A": "2", "B": "1"}});
        assert_eq!(merge(&base, &edited, &ours), json!({"Count": 9, "Size": 2, "Env": {"A": "2", "C": "9"}}));
    }

    #[test]
    fn tags_merge_by_key_while_other_lists_and_policies_are_taken_whole() {
        let tag = |key: &str| json!({"Key": key, "Value": "x"});
        assert_eq!(merge(&json!([tag("a")]), &json!([tag("a"), tag("hand")]), &Value::Null), json!([tag("hand")]));
        assert_eq!(merge(&json!([1]), &json!([1, 9]), &json!([2])), json!([2]));
        let policy =
            |sids: &[&str]| json!({"Statement": sids.iter().map(|sid| json!({"Sid": sid})).collect::<Value>()});
        assert_eq!(merge(&policy(&["a"]), &policy(&["a", "hand"]), &policy(&["b"])), policy(&["b"]));
    }
}
