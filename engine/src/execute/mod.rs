//! The one executor. It carries out plans, and holds no policy of its own.
//!
//! `apply` walks a plan's graph, `cleanup` deletes what a commit or a rollback left, and `recover` learns the outcomes
//! that a failed or killed run did not. Each works through a `Job`, which journals every operation before its first
//! call, unless `early_intents` has done that already.

mod apply;
mod children;
mod cleanup;
mod create;
mod custom;
mod early_creates;
mod early_intents;
mod early_updates;
mod exact;
mod handover;
mod interfaces;
mod job;
mod long;
mod members;
mod mutate;
mod nested_timeout;
mod no_wait;
mod ownership;
mod placement;
mod put;
mod readback;
mod recover;
mod shared;
mod trace;
mod unadopt;
mod waiting;
mod walk;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backstay_journal::{
    Condition, Error as JournalError, Event, Generation, Identifier, Journal, Object, Operation, RunKind, State,
};
use tokio::sync::Mutex;

pub(crate) use self::apply::apply;
pub(crate) use self::cleanup::{Cleanup, clean_up};
pub(crate) use self::handover::{Until, has_held, introduce, let_go};
pub(crate) use self::long::Unfinished;
pub(crate) use self::no_wait::not_awaited;
pub(crate) use self::placement::placement;
pub(crate) use self::recover::{may_write, recover};
pub(crate) use self::unadopt::give_back;
pub(crate) use self::walk::walk;
use crate::progress::LeftAlone;
use crate::progress::Notice;
use crate::session::{Error, Refusal, RunFailure, Session};
use crate::value::{Diagnostic, ciphertexts};

/// A command that holds the stack.
pub(crate) struct Run<'a> {
    pub session: Session<'a>,
    pub journal: &'a Journal,
    /// See [`Options::is_eager`](crate::run::Options::is_eager).
    pub is_eager: Cell<bool>,
    /// May name objects that are gone.
    identities: RefCell<BTreeMap<(String, Identifier), Vec<Generation>>>,
    /// By type, for creates that only a listing can find again.
    turns: RefCell<BTreeMap<String, Arc<Mutex<()>>>>,
    /// By type, the jobs that wait for AWS.
    crowds: RefCell<BTreeMap<String, crate::provider::schedule::Crowd>>,
    /// What its own creates have answered with, and it has not written to since.
    pristine: RefCell<BTreeSet<Generation>>,
    early: early_intents::EarlyIntents,
    handovers: handover::Handovers,
    /// The logical ids that a rollback must orphan if it is not to wait.
    blockers: RefCell<BTreeSet<String>>,
    /// What was to be deleted, and turned out to be a stranger's.
    pub left_alone: RefCell<Vec<LeftAlone>>,
}

/// Why a piece of work did not get done.
#[derive(Debug)]
pub(crate) enum Stop {
    /// The run is stopping for another reason.
    Halted,
    Failed(Vec<Diagnostic>),
    /// It would take more than the plan allows. A new plan knows more.
    Unforeseen(Diagnostic),
    /// AWS is known to refuse this delete for hours. A cleanup goes on without it.
    HeldUp(Diagnostic),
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
            Self::Unforeseen(diagnostic) | Self::HeldUp(diagnostic) => std::slice::from_ref(diagnostic),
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
        let (identities, turns, early, handovers, blockers) = Default::default();
        let run = Self {
            is_eager: Cell::new(false),
            session: session.writing_to(journal),
            journal,
            identities,
            turns,
            crowds: RefCell::default(),
            pristine: RefCell::default(),
            early,
            handovers,
            blockers,
            left_alone: RefCell::default(),
        };
        run.state(|state| state.objects.values().for_each(|object| run.index(object)));
        run
    }

    pub fn state<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.journal.state())
    }

    pub fn object(&self, generation: Generation) -> Option<Arc<Object>> {
        self.state(|state| state.objects.get(&generation).cloned())
    }

    pub fn record(&self, event: Event) -> Result<(), JournalError> {
        self.record_as(event, false)
    }

    /// What `can_wait` shares a later write.
    fn record_as(&self, mut event: Event, can_wait: bool) -> Result<(), JournalError> {
        self.check_key_is_recorded(&event)?;
        if let Event::Failed(failed) = &mut event {
            failed.error = self.session.engine.vault.masker.mask_foreign(&failed.error);
        }
        recover::dismiss_rivals(self, &event)?;
        if let Event::Done(done) = &mut event {
            done.started = self.early.take_start(done.generation);
        }
        let notice = self.state(|state| Notice::of(&event, state));
        let can_wait = match &event {
            // What was journaled early can be looked up, if its outcome is lost.
            Event::Done(done) if done.started.is_some() => true,
            // Nothing is done before the first intent is durable, and a write of its own would hold that up.
            Event::Began(began) => self.is_eager.get() || began.kind == RunKind::Destroy,
            // It goes with the cleanup's first intents or beside the release of the lock, unless a decider waits for it.
            Event::Committed(closing) => closing.decider.is_none() || !closing.disposals.is_empty(),
            _ => can_wait,
        };
        if can_wait { self.journal.record_unhurried(event.clone()) } else { self.journal.record(event.clone()) }?;
        self.session.engine.observer.recorded(&event);
        if let Some(notice) = notice {
            self.session.engine.observer.notified(notice);
        }
        let (generation, is_made) = match event {
            Event::Done(done) if done.operation == Operation::Create => {
                self.pristine.borrow_mut().insert(done.generation);
                (done.generation, true)
            }
            Event::Done(done) => {
                self.pristine.borrow_mut().remove(&done.generation);
                (done.generation, false)
            }
            Event::Found { generation, .. } => (generation, true),
            _ => return Ok(()),
        };
        if is_made {
            self.session.owners.note_made(generation);
        }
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

    /// Journals what is new of the stack's key, once that is [guarded](crate::session::Engine::guard_key).
    pub fn record_keyring(&self) -> Result<(), RunFailure> {
        let is_news = |ring: &_| self.state(|state| state.stack.is_some() && state.keyring.as_ref() != Some(ring));
        let news = self.session.engine.vault.keys.keyring().filter(is_news);
        news.map_or(Ok(()), |ring| self.write(Event::Keyring(ring.into())))
    }

    /// For a secret that turns up in mid-run: gives the stack a key, if it has none, and journals that.
    pub async fn need_key(&self) -> Result<(), Stop> {
        self.session.engine.vault.keys.start().map_err(|error| Stop::Failed(Refusal::from(error).diagnostics))?;
        self.guard_key().await
    }

    async fn guard_key(&self) -> Result<(), Stop> {
        self.session.engine.guard_key().await.map_err(|refusal| Stop::Failed(refusal.diagnostics))?;
        self.record_keyring().map_err(|failure| Stop::Failed(Error::from(failure).diagnostics().to_vec()))
    }

    /// Nobody could ever open what was journaled ahead of its key.
    fn check_key_is_recorded(&self, event: &Event) -> Result<(), JournalError> {
        let keys = &self.session.engine.vault.keys;
        if keys.is_passing() && matches!(event, Event::Noticed { .. } | Event::Preserved { .. }) {
            return Ok(());
        }
        let is_unrecorded = keys.needs_wrapping() && !self.state(State::has_wrapped_key);
        let is_sealed = || ciphertexts(&serde_json::json!(event).to_string()).next().is_some();
        if is_unrecorded && !matches!(event, Event::Keyring(_)) && is_sealed() {
            return Err(JournalError::Storage("a secret was to be stored before the key that seals it".to_owned()));
        }
        Ok(())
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
