//! Which changes need a new resource.

use backstay_journal::Properties;
use indexmap::IndexSet;

use super::{Handler, PropertyPath, Schema};

impl Schema {
    /// The dotted paths whose change forces a replacement. An unknown value may turn out to be anything, so it counts.
    pub fn replacing(&self, previous: &Properties, desired: &Properties) -> Vec<String> {
        if self.is_immutable() {
            let only = |properties: &Properties, name: &str| -> Properties {
                properties.get_key_value(name).map(|(key, value)| (key.clone(), value.clone())).into_iter().collect()
            };
            let names: IndexSet<&String> = desired.keys().chain(previous.keys()).collect();
            let changed = names.into_iter().filter(|name| !self.same(&only(previous, name), &only(desired, name)));
            return changed.cloned().collect();
        }
        self.changed(&self.create_only, previous, desired)
    }

    /// The dotted paths whose change may force a replacement, depending on the values.
    pub fn conditionally_replacing(&self, previous: &Properties, desired: &Properties) -> Vec<String> {
        self.changed(&self.conditional_create_only, previous, desired)
    }

    /// Whether the value at `path` (map keys and list indexes) is, lies within or holds a create-only property.
    pub fn is_create_only(&self, path: &[String]) -> bool {
        self.is_immutable() || self.create_only.iter().any(|create_only| create_only.overlaps(path))
    }

    /// A type from before the registry lists no handlers at all, which says nothing about updates.
    fn is_immutable(&self) -> bool {
        self.handles(Handler::Create) && !self.handles(Handler::Update)
    }

    fn changed(&self, paths: &[PropertyPath], previous: &Properties, desired: &Properties) -> Vec<String> {
        let changed = paths.iter().filter(|path| !self.same(&path.isolate(previous), &path.isolate(desired)));
        changed.map(PropertyPath::to_string).collect()
    }
}
