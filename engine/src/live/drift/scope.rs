//! Which resources and paths a look at drift leaves out.

use std::collections::BTreeSet;

use backstay_journal::Object;
use serde::Deserialize;

use crate::value::wildcard::fits;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Logical ids, in which `*` stands for any text. With none, every resource is looked at.
    pub resources: BTreeSet<String>,
    pub ignore: Vec<Ignore>,
}

/// What fits all the parts that are given is no drift. In each, `*` stands for any text.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ignore {
    pub resource: Option<String>,
    #[serde(rename = "type")]
    pub resource_type: Option<String>,
    /// With everything below it. Without one, the resource is not read at all.
    pub path: Option<String>,
}

impl Scope {
    pub fn includes(&self, object: &Object) -> bool {
        let is_named = self.resources.is_empty() || self.resources.iter().any(|id| fits(id, object.logical_id()));
        is_named && self.rules(object).all(|rule| rule.path.is_some())
    }

    pub(crate) fn ignores(&self, object: &Object, path: &str) -> bool {
        let ends = || path.match_indices(['.', '[']).map(|(end, _)| end).chain([path.len()]);
        self.rules(object).flat_map(|rule| &rule.path).any(|pattern| ends().any(|end| fits(pattern, &path[..end])))
    }

    /// A named resource that is none of `ids`.
    pub fn stray<'a>(&self, ids: &(impl Iterator<Item = &'a str> + Clone)) -> Option<&str> {
        self.resources.iter().map(String::as_str).find(|pattern| !ids.clone().any(|id| fits(pattern, id)))
    }

    fn rules(&self, object: &Object) -> impl Iterator<Item = &Ignore> {
        let allows = |pattern: &Option<String>, text| pattern.as_ref().is_none_or(|pattern| fits(pattern, text));
        let applies = move |rule: &&Ignore| {
            allows(&rule.resource, object.logical_id()) && allows(&rule.resource_type, &object.resource_type)
        };
        self.ignore.iter().filter(applies)
    }
}
