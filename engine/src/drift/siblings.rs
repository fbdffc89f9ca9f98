//! The resources of a stack, by the texts in their properties: one that owns a part of another has to name it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use backstay_journal::{Properties, State};

use crate::catalog::Catalog;
use crate::marker;
use crate::provider::{Observed, Provider};

#[derive(Default)]
pub(super) struct Siblings<'a>(BTreeMap<&'a str, OfType>);

#[derive(Default)]
struct OfType {
    /// In clear.
    all: Vec<Properties>,
    naming: HashMap<String, Vec<usize>>,
}

impl<'a> Siblings<'a> {
    pub fn new(catalog: &Catalog, state: &'a State) -> Self {
        let mut siblings = Self::default();
        for object in state.objects.values() {
            let Ok(driver) = catalog.of(object) else { continue };
            let (of_type, clear) =
                (siblings.0.entry(&object.resource_type).or_default(), driver.clear(&object.settings.properties));
            for text in texts(&clear) {
                of_type.naming.entry(text).or_default().push(of_type.all.len());
            }
            of_type.all.push(clear);
        }
        siblings
    }

    /// Removes from `live` what resources of other types have put there.
    pub fn disown(&self, provider: &dyn Provider, own_type: &str, live: &mut Observed) {
        let mut names = texts(&live.physical.attributes);
        names.extend(live.physical.identifier.0.iter().chain([&live.physical.reference.0]).cloned());
        for (sibling_type, OfType { all, naming }) in self.0.iter().filter(|(name, _)| **name != own_type) {
            let places: BTreeSet<usize> = names.iter().filter_map(|name| naming.get(name)).flatten().copied().collect();
            for place in places {
                provider.disown(live, sibling_type, &all[place]);
            }
        }
    }
}

fn texts<'v>(map: impl IntoIterator<Item = (&'v String, &'v serde_json::Value)>) -> Vec<String> {
    let found = RefCell::new(Vec::new());
    for (_, value) in map {
        marker::any_text(value, &|text| {
            let named_by_arn = text.strip_prefix("arn:").and_then(|arn| arn.rsplit('/').next());
            found.borrow_mut().extend(named_by_arn.into_iter().chain([text]).map(str::to_owned));
            false
        });
    }
    found.into_inner()
}
