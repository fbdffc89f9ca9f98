//! The paths of paginators and endpoint rules: `Name.Items[0].Id`, where `[-1]` is the last item.

use serde_json::Value;

pub(super) fn get<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split(['.', '[']).filter(|step| !step.is_empty()).try_fold(value, |value, step| match step.strip_suffix(']') {
        Some("-1") => value.as_array()?.last(),
        Some(index) => value.get(index.parse::<usize>().ok()?),
        None => value.get(step),
    })
}

/// The place that a dotted path names, made as null if it is not there.
pub(super) fn entry<'a>(value: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    path.split('.').try_fold(value, |value, step| {
        if value.is_null() {
            *value = Value::Object(serde_json::Map::new());
        }
        Some(value.as_object_mut()?.entry(step).or_insert(Value::Null))
    })
}

/// Does nothing unless the path is a dotted one that exists.
pub(super) fn remove(value: &mut Value, path: &str) {
    let mut steps = path.split('.');
    let last = steps.next_back().unwrap_or_default();
    if let Some(Value::Object(parent)) = steps.try_fold(value, |value, step| value.get_mut(step)) {
        parent.shift_remove(last);
    }
}
