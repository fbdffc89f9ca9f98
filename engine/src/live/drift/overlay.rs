//! Lays live values over a record, at the paths that differ and nowhere else.

use backstay_journal::{Attributes, HandEdit, Object, Properties, Settings};
use serde_json::Value;

use super::Scope;
use super::survey::Edited;
use crate::plan::edits::{item, labels, put};
use crate::provider::unstated::{self, POLICY};
use crate::value::{Diagnostic, is_own_tag, is_within, marker};

impl Edited {
    /// For a run that leaves alone what it does not itself change.
    pub fn kept(&self, object: &Object) -> HandEdit {
        let live = self.settings(object, |_| true);
        HandEdit { recorded: object.settings.clone(), before: live.clone(), after: live }
    }

    /// For a run that puts back all that is not ignored.
    pub fn overruled(&self, object: &Object, scope: &Scope) -> HandEdit {
        HandEdit { after: self.settings(object, |path| scope.ignores(object, path)), ..self.kept(object) }
    }

    /// The record, in its stored form, with the live values at those differences that are `desired`. A property that no
    /// update could write back stays as it is recorded.
    pub fn settings(&self, object: &Object, desired: impl Fn(&str) -> bool) -> Settings {
        let driver = &self.driver;
        let mut settings = object.settings.clone();
        let mut paths: Vec<&str> = self.differences.iter().map(|each| each.path.as_str()).collect();
        paths.retain(|path| desired(path));
        if let Some(tagging) = driver.schema.tagging() {
            let live = tagging.read(&self.live.properties);
            let property = &tagging.property;
            for key in object.settings.tags.keys().filter(|key| !is_own_tag(key)) {
                let before = paths.len();
                let roots = [format!("{property}[{key}]"), format!("{property}.{key}")];
                paths.retain(|path| !roots.iter().any(|root| is_within(path, root)));
                if paths.len() < before {
                    settings.tags.remove(key);
                    settings.tags.extend(live.get(key).map(|value| (key.clone(), value.clone())));
                }
            }
        }
        let recorded = &object.settings.properties;
        let live = &self.live.properties;
        for key in recorded.keys().chain(live.keys()).filter(|key| paths.iter().any(|path| is_within(path, key))) {
            let mut properties = settings.properties.clone();
            let value = match at(live, key) {
                text @ Value::String(_) if unstated::is_secret(key, recorded) => self.sealed(at(recorded, key), text),
                live => self.overlay(key, at(recorded, key), live, &paths),
            };
            put(&mut properties, key, value);
            if driver.replacing(recorded, &properties).is_empty()
                && driver.provider.unmapped(&driver.clear(&properties)).is_empty()
            {
                settings.properties = properties;
            }
        }
        settings
    }

    /// The live attributes, with those sealed that repeat a secret of the [`settings`](Self::settings). The statements
    /// among those are noted as accepted.
    pub fn attributes(&self, settings: &Settings) -> Result<Attributes, Diagnostic> {
        let mut clear = self.live.physical.clone();
        clear.attributes.values_mut().for_each(|value| self.driver.vault.reveal_what_opens(value));
        if settings.properties.contains_key(POLICY) {
            let added = at(&self.live.properties, POLICY)["Statement"].as_array().into_iter().flatten();
            clear.attributes.insert(POLICY.to_owned(), self.accepted.iter().chain(added).cloned().collect());
        }
        let sealed = self.driver.seal(clear, &settings.properties, None);
        Ok(sealed.map_err(|failure| Diagnostic::general(failure.message))?.attributes)
    }

    fn overlay(&self, here: &str, recorded: &Value, live: &Value, paths: &[&str]) -> Value {
        let paths: Vec<&str> = paths.iter().copied().filter(|path| is_within(path, here)).collect();
        if paths.is_empty() {
            return recorded.clone();
        }
        let covers = |roots: &[String]| paths.iter().all(|path| roots.iter().any(|root| is_within(path, root)));
        if let (Value::Object(_) | Value::Null, Value::Object(map)) = (recorded, live) {
            let keys: Vec<&String> = recorded.as_object().into_iter().chain([map]).flat_map(Properties::keys).collect();
            let roots: Vec<String> = keys.iter().map(|key| format!("{here}.{key}")).collect();
            if covers(&roots) {
                let mut laid = Properties::new();
                for (key, root) in keys.into_iter().zip(&roots) {
                    put(&mut laid, key, self.overlay(root, &recorded[key], &live[key], &paths));
                }
                return laid.into();
            }
        }
        if let Some(labels) = labels(&[recorded, live]) {
            let roots: Vec<String> = labels.iter().map(|name| format!("{here}[{name}]")).collect();
            if covers(&roots) {
                let item =
                    |(name, root): (&&str, &String)| self.overlay(root, item(recorded, name), item(live, name), &paths);
                return labels.iter().zip(&roots).map(item).filter(|item| !item.is_null()).collect();
            }
        }
        self.stored(recorded, live)
    }

    /// Where a secret was, the live value is taken for one too.
    fn stored(&self, recorded: &Value, live: &Value) -> Value {
        let vault = &self.driver.vault;
        let is_secret = marker::any_text(live, &|text| marker::is_marker(text) || vault.recognises(text));
        if live.is_null() || !(is_secret || marker::has_sealed(recorded)) {
            return live.clone();
        }
        self.sealed(recorded, live)
    }

    fn sealed(&self, recorded: &Value, live: &Value) -> Value {
        self.driver.vault.seal(live).map_or_else(|_| recorded.clone(), Value::from)
    }
}

fn at<'a>(properties: &'a Properties, key: &str) -> &'a Value {
    properties.get(key).unwrap_or(&Value::Null)
}
