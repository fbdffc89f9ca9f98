//! The two sides of an update. A create is a change from nothing.

use backstay_engine::provider::Settings;

use super::{ANY, Create, Kit, Tags, Tree, Update, Value, json, merged, tags};

pub struct Change {
    /// The properties as objects. If the type has tags, `Tags` lists all of them, the ownership tags included.
    pub old: Value,
    pub new: Value,
}

impl Kit {
    pub fn creation(&self, request: &Create) -> Change {
        Change { old: json!({}), new: self.with_tags(&request.settings) }
    }

    pub fn change(&self, request: &Update) -> Change {
        Change { old: self.with_tags(&request.previous), new: self.with_tags(&request.desired) }
    }

    fn with_tags(&self, settings: &Settings) -> Value {
        let mut properties = Value::Object(settings.properties.clone());
        if self.spec.tagging.is_some() {
            let mut all = tags::parse(&properties.pull("Tags"));
            all.extend(settings.tags.clone());
            if !all.is_empty() {
                properties.set("Tags", tags::list(&all));
            }
        }
        properties
    }
}

impl Change {
    /// The change of one property, or of something inside it.
    pub fn at(&self, key: &str) -> Change {
        Change { old: self.old[key].clone(), new: self.new[key].clone() }
    }

    /// The change of the item of the list in `key` whose `id` is `value`.
    pub fn item(&self, key: &str, id: &str, value: &Value) -> Change {
        Change { old: self.old[key].item_with(id, value).clone(), new: self.new[key].item_with(id, value).clone() }
    }

    /// Whether every setting is being written again, as to finish a create. The old side then has no tags.
    pub fn is_total(&self) -> bool {
        self.old["Tags"].is_null() && !self.new["Tags"].is_null()
    }

    pub fn touches(&self, key: &str) -> bool {
        self.old[key] != self.new[key]
    }

    pub fn touches_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.touches(key))
    }

    /// The new value of a property that changed, which is null if it was removed.
    pub fn changed(&self, key: &str) -> Option<&Value> {
        self.touches(key).then(|| &self.new[key])
    }

    /// What to write: those of `keys` that changed, with `defaults` in the place of whatever was removed from them.
    pub fn delta(&self, keys: &[&str], defaults: &Value) -> Value {
        let changed = keys.iter().filter(|key| self.touches(key));
        let values = changed.map(|&key| (key.to_owned(), merged(&defaults[key], &self.new[key])));
        Value::Object(values.filter(|(_, value)| !value.is_null()).collect())
    }

    /// The keys of the old object that the new one lacks.
    pub fn removed_keys(&self) -> impl Iterator<Item = &str> {
        self.old.entries().map(|(key, _)| key.as_str()).filter(|key| self.new[key].is_null())
    }

    /// The new object, with its default in the place of each setting that was removed. One that has none is emptied.
    pub fn with_resets(&self, defaults: &Value) -> Value {
        let mut all = merged(&json!({}), &self.new);
        for (key, old) in self.old.entries() {
            match (&self.new[key], &defaults[key]) {
                (Value::Null | Value::Object(_), default @ Value::Object(inner)) => {
                    // A structure is sent whole, so only those of its members that have a default need a reset.
                    let known: Vec<&str> = inner.keys().map(String::as_str).collect();
                    all.set(key, Change { old: old.pick(&known), new: self.new[key].clone() }.with_resets(default));
                }
                (Value::Null, default) if *default != ANY => all.set(key, default.or(&old.emptied()).clone()),
                _ => {}
            }
        }
        all
    }

    /// The items of the list in `key` that are new or altered.
    pub fn added(&self, key: &str) -> Vec<&Value> {
        self.new[key].items().iter().filter(|item| !self.old[key].items().contains(item)).collect()
    }

    /// The items of the list in `key` that are gone or altered.
    pub fn removed(&self, key: &str) -> Vec<&Value> {
        self.old[key].items().iter().filter(|item| !self.new[key].items().contains(item)).collect()
    }

    /// The values of `id` that no item of the list in `key` has any more.
    pub fn removed_ids(&self, key: &str, id: &str) -> Vec<&Value> {
        let ids = self.old[key].items().iter().map(|item| &item[id]);
        ids.filter(|value| self.new[key].item_with(id, value).is_null()).collect()
    }

    /// The tags to set, and the keys to remove.
    pub fn tags(&self) -> (Tags, Vec<String>) {
        let (old, mut new) = (tags::parse(&self.old["Tags"]), tags::parse(&self.new["Tags"]));
        let gone = old.keys().filter(|key| !new.contains_key(*key)).cloned().collect();
        new.retain(|key, value| old.get(key) != Some(value));
        (new, gone)
    }
}
