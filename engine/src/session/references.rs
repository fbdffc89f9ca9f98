//! The dynamic references of one command. Each is read once, so that apply uses what the plan showed, unless something
//! that its reader waits for may write it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use futures::future::join_all;

use super::Engine;
use super::upstream::Upstream;
use super::writers::{Chance, Entry, Writer};
use crate::provider::Missing;
use crate::template::{DynamicValue, Fetched, Node};
use crate::value::{Diagnostic, Span};

#[derive(Default)]
pub(crate) struct References {
    fetched: RefCell<Fetched>,
    /// Those that a plan has left unknown, for a writer in the stack.
    awaited: RefCell<BTreeSet<String>>,
    /// Those that could not be read, while they are being [collected](Self::collecting).
    unreadable: RefCell<Option<Vec<Diagnostic>>>,
    /// The writers that the stacks before this one have yet to run.
    pub earlier: RefCell<Vec<Rc<Writer>>>,
    /// One of those may write something that was asked for, so the plan must be made again after them.
    pub waits: Cell<bool>,
}

impl References {
    /// During `work`, a reference that cannot be read is an unknown value, so that all of them are found.
    pub async fn collecting<T>(&self, work: impl Future<Output = T>) -> (T, Vec<Diagnostic>) {
        self.unreadable.replace(Some(Vec::new()));
        let outcome = work.await;
        let mut errors = self.unreadable.take().unwrap_or_default();
        let mut seen = BTreeSet::new();
        errors.retain(|error| seen.insert(error.to_string()));
        (outcome, errors)
    }

    pub(super) async fn resolve(
        &self,
        engine: &Engine,
        node: &mut Node,
        upstream: &Upstream<'_>,
    ) -> Result<(), Diagnostic> {
        let mut references = node.dynamic_references(&engine.vault)?;
        references.extend(node.references_beside_unknowns());
        if references.is_empty() {
            return Ok(());
        }
        if let Some(offline) = engine.cloud.offline() {
            for (reference, _) in &references {
                offline.lacks(&format!("`{{{{resolve:{reference}}}}}`"));
            }
            return node.resolve_dynamic(&Fetched::new(), &engine.vault);
        }
        let outcomes = join_all(references.iter().map(|(reference, _)| self.fetch(engine, reference, upstream))).await;
        let mut fetched = Fetched::new();
        for ((reference, span), outcome) in references.into_iter().zip(outcomes) {
            match (outcome, self.unreadable.borrow_mut().as_mut()) {
                (Ok(value), _) => fetched.extend(value.map(|value| (reference, value))),
                (Err(missing), Some(collected)) => collected.push(unreadable(&missing, &span)),
                (Err(missing), None) => return Err(unreadable(&missing, &span)),
            }
        }
        node.resolve_dynamic(&fetched, &engine.vault)
    }

    /// `None` while it has yet to be written.
    async fn fetch(
        &self,
        engine: &Engine,
        reference: &str,
        upstream: &Upstream<'_>,
    ) -> Result<Option<DynamicValue>, Missing> {
        let entry = Entry::of(reference);
        let own: Vec<_> = upstream.writers().iter().filter(|(it, _)| it.chance(&entry) > Chance::None).collect();
        if own.iter().any(|(_, is_done)| !is_done) {
            self.awaited.borrow_mut().insert(reference.to_owned());
            return Ok(None);
        }
        let earlier = self.chance_of_earlier(&entry);
        if earlier == Chance::Real {
            return Ok(None);
        }
        let is_rewritten = own.iter().any(|(it, _)| !it.is_handler() || self.awaited.borrow().contains(reference));
        let is_stable = !is_rewritten && earlier == Chance::None;
        let known = self.fetched.borrow().get(reference).filter(|_| is_stable).cloned();
        if known.is_some() {
            return Ok(known);
        }
        let value = match engine.dynamic_value(reference).await {
            Err(missing) if missing.is_certain && earlier == Chance::Slight => return Ok(None),
            read => read?,
        };
        if is_stable {
            self.fetched.borrow_mut().insert(reference.to_owned(), value.clone());
        }
        Ok(Some(value))
    }

    pub(super) fn chance_of_earlier(&self, entry: &Entry<'_>) -> Chance {
        let chance = self.earlier.borrow().iter().map(|writer| writer.chance(entry)).max().unwrap_or(Chance::None);
        self.waits.set(self.waits.get() || chance > Chance::None);
        chance
    }
}

fn unreadable(missing: &Missing, span: &Span) -> Diagnostic {
    let hint =
        missing.fix.as_ref().map(|fix| format!("{fix}; or, if this stack makes it, name that resource in DependsOn"));
    Diagnostic { hint, ..Diagnostic::error(span, format!("{} {}", missing.subject, missing.problem)) }
}
