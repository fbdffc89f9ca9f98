//! Gets from the cloud what it takes to open a state's secrets: its key, and the values behind its references.

use std::cell::RefCell;
use std::collections::BTreeSet;

use backstay_journal::{State, WrappedKey};
use futures::future::{join_all, try_join_all};

use crate::diagnostic::{Diagnostic, Span};
use crate::provider::{DynamicValue, Failure, FailureKind};
use crate::retry::patiently;
use crate::secret::Key;
use crate::template::{Blueprint, Fetched, Node};
use crate::{Engine, marker};

impl Engine {
    /// What cannot be had is no error here. Whatever needs it says so.
    pub(crate) async fn unseal(&self, state: &State) {
        self.fetch_key(state.wrapped_key.as_ref()).await;
        if let Some(target) = &state.committed.target {
            self.vault.name_parameters(&Blueprint::stored_parameters(&target.blueprint));
        }
        let recipes = recipes(state);
        let nodes: Vec<(&String, Node)> =
            recipes.iter().filter_map(|recipe| Some((recipe, Node::from_recipe(recipe)?))).collect();
        let references = nodes.iter().flat_map(|(_, node)| node.dynamic_references(&self.vault).unwrap_or_default());
        let references: BTreeSet<String> = references.map(|(reference, _)| reference).collect();
        let values = join_all(references.into_iter().map(|reference| async {
            let value = self.dynamic_value(&reference, &Span::default()).await.ok()?;
            Some((reference, value))
        }));
        let fetched: Fetched = values.await.into_iter().flatten().collect();
        for (recipe, node) in nodes {
            let mut needed = node.dynamic_references(&self.vault).unwrap_or_default().into_iter();
            if needed.all(|(reference, _)| fetched.contains_key(&reference))
                && let Ok(clear) = node.clear_value(&fetched, &self.vault)
            {
                self.vault.refer(recipe, clear);
            }
        }
    }

    /// Opens the stack's data key, or makes one if a key service is to be used from now on.
    pub(crate) async fn fetch_key(&self, recorded: Option<&WrappedKey>) {
        let wanted = self.vault.service_key_id();
        if self.vault.has_service_key() || (recorded.is_none() && wanted.is_none()) {
            return;
        }
        let fetch = async {
            let kept = recorded.filter(|recorded| wanted.is_none_or(|id| id == recorded.key_id));
            let key = match recorded {
                Some(wrapped) => match patiently(|| self.cloud.unwrap_key(wrapped)).await {
                    // Naming another key is the way out when the old one has been deleted or disabled.
                    Err(gone) if kept.is_none() && matches!(gone.kind, FailureKind::NotFound | FailureKind::Other) => {
                        self.new_key()
                    }
                    unwrapped => unwrapped?,
                },
                None => self.new_key(),
            };
            let wrapped = match kept {
                Some(recorded) => recorded.clone(),
                None => patiently(|| self.cloud.wrap_key(wanted.unwrap_or_default(), &key)).await?,
            };
            Ok((key, wrapped))
        };
        self.vault.set_service_key(fetch.await.map_err(|failure: Failure| failure.message));
    }

    fn new_key(&self) -> Key {
        let mut key = Key::default();
        key.chunks_mut(8).for_each(|chunk| chunk.copy_from_slice(&(self.entropy)().to_le_bytes()));
        key
    }

    async fn dynamic_value(&self, reference: &str, span: &Span) -> Result<DynamicValue, Diagnostic> {
        let error = |problem: &str| {
            Diagnostic::error(span, self.vault.redact(&format!("`{{{{resolve:{reference}}}}}` {problem}")))
        };
        match patiently(|| self.cloud.dynamic_value(reference)).await {
            Ok(Some(fetched)) => {
                self.vault.remember(fetched.value.expose());
                Ok(fetched)
            }
            Ok(None) => Err(error("names something that does not exist")
                .with_hint("create it first; or, if this stack makes it, name that resource in DependsOn")),
            Err(failure) => Err(error(&format!("cannot be read: {failure}"))),
        }
    }
}

/// The dynamic references that one command has read. Each is read once, so that apply uses what the plan showed.
#[derive(Default)]
pub(crate) struct References(RefCell<Fetched>);

/// How the references in a value stand to the stack's own parameters and secrets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    /// The value depends on none of them.
    Stable,
    /// It depends on some that this run may have written.
    Reread,
    /// It depends on some that this run has yet to write.
    Unknown,
}

impl References {
    pub async fn resolve(&self, engine: &Engine, node: &mut Node, freshness: Freshness) -> Result<(), Diagnostic> {
        let references = node.dynamic_references(&engine.vault)?;
        if references.is_empty() {
            return Ok(());
        }
        let fetch = |(reference, span): (String, Span)| async move {
            let known = self.0.borrow().get(&reference).filter(|_| freshness == Freshness::Stable).cloned();
            let value = if let Some(known) = known { known } else { engine.dynamic_value(&reference, &span).await? };
            if freshness == Freshness::Stable {
                self.0.borrow_mut().insert(reference.clone(), value.clone());
            }
            Ok::<_, Diagnostic>((reference, value))
        };
        let fetched =
            try_join_all(references.into_iter().filter(|_| freshness != Freshness::Unknown).map(fetch)).await?;
        node.resolve_dynamic(&fetched.into_iter().collect(), &engine.vault)
    }
}

fn recipes(state: &State) -> BTreeSet<String> {
    let found = RefCell::new(BTreeSet::new());
    let note = |text: &str| {
        found.borrow_mut().extend(marker::recipe(text).map(|(recipe, _)| recipe.to_owned()));
        false
    };
    let objects = || state.objects.values().chain(state.committed.objects.values());
    let intents = state.open.values().chain(state.suspects.values()).map(|dated| &dated.intent.settings);
    let settings = objects().flat_map(|object| object.attempted.iter().chain([&object.settings])).chain(intents);
    let values = settings.flat_map(|settings| settings.properties.values());
    for value in values.chain(objects().flat_map(|object| object.physical.attributes.values())) {
        marker::any_text(value, &note);
    }
    found.into_inner()
}
