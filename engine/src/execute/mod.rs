//! The one executor. It carries out plans, and holds no policy of its own.
//!
//! `apply` walks a plan's graph, `cleanup` deletes what a commit or a rollback left, and `recover` learns the outcomes
//! that a failed or killed run did not. Each works through a `Job`, which journals every operation before its first
//! call, unless `early_intents` has done that already.

mod apply;
mod cleanup;
mod create;
mod custom;
mod early_creates;
mod early_intents;
mod job;
mod mutate;
mod no_wait;
mod placement;
mod presence;
mod put;
mod recover;
mod shared;
mod trace;
mod unadopt;
mod waiting;
mod walk;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backstay_journal::{Condition, Error as JournalError, Event, Generation, Identifier, Journal, Object, State};
use tokio::sync::Mutex;

pub(crate) use self::apply::apply;
pub(crate) use self::cleanup::clean_up;
pub(crate) use self::no_wait::not_awaited;
pub(crate) use self::placement::placement;
pub(crate) use self::recover::recover;
use crate::session::{RunFailure, Session};
use crate::value::Diagnostic;

/// A command that holds the stack.
pub(crate) struct Run<'a> {
    pub session: Session<'a>,
    pub journal: &'a Journal,
    /// May name objects that are gone.
    identities: RefCell<BTreeMap<(String, Identifier), Vec<Generation>>>,
    /// By type, for creates that only a listing can find again.
    turns: RefCell<BTreeMap<String, Arc<Mutex<()>>>>,
    early: early_intents::EarlyIntents,
    /// The logical ids that a rollback must orphan if it is not to wait.
    blockers: RefCell<BTreeSet<String>>,
}

/// Why a piece of work did not get done.
#[derive(Debug)]
pub(crate) enum Stop {
    /// The run is stopping for another reason.
    Halted,
    Failed(Vec<Diagnostic>),
    /// It would take more than the plan allows. A new plan knows more.
    Unforeseen(Diagnostic),
    Journal(JournalError),
}

impl From<JournalError> for Stop {
    fn from(error: JournalError) -> Self {
        Self::Journal(error)
    }
}

impl From<Diagnostic> for Stop {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Failed(vec![diagnostic])
    }
}

impl Stop {
    fn diagnostics(&self) -> &[Diagnostic] {
        match self {
            Self::Failed(diagnostics) => diagnostics,
            Self::Unforeseen(diagnostic) => std::slice::from_ref(diagnostic),
            Self::Halted | Self::Journal(_) => &[],
        }
    }

    /// The causes among `stops`, unless the journal failed, which outweighs them.
    pub fn causes(stops: &[Self]) -> Result<Vec<Diagnostic>, JournalError> {
        let cause = |stop: &Self| match stop {
            Self::Journal(error) => Err(error.clone()),
            _ => Ok(stop.diagnostics().to_vec()),
        };
        Ok(stops.iter().map(cause).collect::<Result<Vec<_>, _>>()?.concat())
    }
}

impl<'a> Run<'a> {
    pub fn new(session: Session<'a>, journal: &'a Journal) -> Self {
        let (identities, turns, early, blockers) = Default::default();
        let run = Self { session: session.writing_to(journal), journal, identities, turns, early, blockers };
        run.state(|state| state.objects.values().for_each(|object| run.index(object)));
        run
    }

    pub fn state<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.journal.state())
    }

    pub fn object(&self, generation: Generation) -> Option<Arc<Object>> {
        self.state(|state| state.objects.get(&generation).cloned())
    }

    pub fn record(&self, mut event: Event) -> Result<(), JournalError> {
        recover::dismiss_rivals(self, &event)?;
        if let Event::Done(done) = &mut event {
            done.started = self.early.take_start(done.generation);
        }
        match &event {
            // What was journaled early can be looked up, if its outcome is lost.
            Event::Done(done) if done.started.is_some() => self.journal.record_unhurried(event.clone())?,
            _ => self.journal.record(event.clone())?,
        }
        self.session.engine.observer.recorded(&event);
        let generation = match event {
            Event::Done(done) => done.generation,
            Event::Found { generation, .. } => generation,
            _ => return Ok(()),
        };
        self.object(generation).inspect(|object| self.index(object));
        Ok(())
    }

    /// [`record`](Self::record), for the pipeline.
    pub fn write(&self, event: Event) -> Result<(), RunFailure> {
        Ok(self.record(event)?)
    }

    pub async fn write_durably(&self, event: Event) -> Result<(), RunFailure> {
        self.write(event)?;
        self.sync().await
    }

    pub async fn sync(&self) -> Result<(), RunFailure> {
        Ok(self.journal.sync().await?)
    }

    pub fn record_heals(&self) -> Result<(), JournalError> {
        self.state(|state| self.session.healer.events(state)).into_iter().try_for_each(|event| self.record(event))
    }

    pub fn is_interrupted(&self) -> bool {
        self.session.engine.interrupt.is_raised()
    }

    /// The objects that are this resource. One identifier under two types is two resources.
    fn holders(&self, resource_type: &str, identifier: &Identifier) -> Vec<Arc<Object>> {
        let generations = self.identities.borrow().get(&(resource_type.to_owned(), identifier.clone())).cloned();
        let objects = generations.into_iter().flatten().filter_map(|generation| self.object(generation));
        objects
            .filter(|object| object.condition != Condition::Missing && object.physical.identifier == *identifier)
            .collect()
    }

    fn index(&self, object: &Object) {
        let mut identities = self.identities.borrow_mut();
        let known = identities.entry((object.resource_type.clone(), object.physical.identifier.clone())).or_default();
        if !known.contains(&object.generation) {
            known.push(object.generation);
        }
    }

    pub fn report<'s>(&self, stops: impl IntoIterator<Item = &'s Stop>) {
        for diagnostic in stops.into_iter().flat_map(Stop::diagnostics) {
            self.session.engine.observer.diagnosed(diagnostic);
        }
    }
}
