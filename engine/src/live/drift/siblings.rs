//! The resources of some stacks, by the texts in their properties: one that owns a part of another has to name it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use backstay_journal::{Properties, State, fold};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::provider::{Observed, Provider, SIBLING_REF};
use crate::session::{Engine, Refusal};
use crate::value::{Vault, marker};

const JOURNALS_IN_FLIGHT: usize = 16;

#[derive(Default)]
pub(super) struct Siblings(BTreeMap<String, OfType>);

#[derive(Default)]
struct OfType {
    /// In clear.
    all: Vec<Properties>,
    naming: HashMap<String, Vec<usize>>,
}

impl Siblings {
    pub fn of(vault: &Vault, state: &State) -> Self {
        Self::default().with(vault, state)
    }

    /// Those of the other stacks that the state holds in this account and region.
    pub async fn of_neighbours(engine: &Engine) -> Result<Self, Refusal> {
        let Some(directory) = &engine.directory else { return Ok(Self::default()) };
        let region = &engine.cloud.environment().region;
        let names = directory.names(region).await?.into_iter().filter(|name| *name != engine.stack_name);
        let read = async |name: String| Ok::<_, Refusal>(fold(&directory.store(region, &name).read().await?)?);
        let states = stream::iter(names).map(read).buffered(JOURNALS_IN_FLIGHT);
        states.try_fold(Self::default(), async |siblings, state| Ok(siblings.with(&engine.vault, &state))).await
    }

    fn with(mut self, vault: &Vault, state: &State) -> Self {
        for object in state.objects.values() {
            let of_type = self.0.entry(object.resource_type.clone()).or_default();
            let mut clear = object.settings.properties.clone();
            clear.values_mut().for_each(|value| vault.reveal_what_opens(value));
            // A custom resource owns no part of its handler.
            let naming = clear.iter().filter(|(key, _)| *key != crate::value::SERVICE_TOKEN);
            for text in naming.flat_map(|(_, value)| texts(value)) {
                of_type.naming.entry(text).or_default().push(of_type.all.len());
            }
            clear.insert(SIBLING_REF.to_owned(), object.physical.reference.0.as_str().into());
            of_type.all.push(clear);
        }
        self
    }

    /// Removes from `live` what resources of other types have put there.
    pub fn disown(&self, provider: &dyn Provider, own_type: &str, live: &mut Observed) {
        let own = live.physical.attributes.values().chain(live.properties.get("Name"));
        let mut names: Vec<String> = own.flat_map(texts).collect();
        names.extend(live.physical.identifier.0.iter().chain([&live.physical.reference.0]).cloned());
        for (sibling_type, OfType { all, naming }) in self.0.iter().filter(|(name, _)| *name != own_type) {
            let places: BTreeSet<usize> = names.iter().filter_map(|name| naming.get(name)).flatten().copied().collect();
            for place in places {
                provider.disown(live, sibling_type, &all[place]);
            }
        }
    }
}

/// Each text, the name at the end of one that is an ARN or a part of one, and the texts in one that is JSON.
fn texts(value: &Value) -> Vec<String> {
    let found = RefCell::new(Vec::new());
    marker::any_text(value, &|text| {
        let mut found = found.borrow_mut();
        if let Ok(document @ Value::Object(_)) = serde_json::from_str(text) {
            found.extend(texts(&document));
        } else if text.starts_with("arn:") || text.contains(':') && !text.contains('/') {
            found.extend(text.rsplit(['/', ':']).next().map(str::to_owned));
        }
        found.push(text.to_owned());
        false
    });
    found.into_inner()
}
