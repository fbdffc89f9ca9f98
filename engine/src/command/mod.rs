//! The commands: what each one locks, plans and runs, and how it ends.

mod advance;
mod allowance;
mod deploy;
mod exchange;
pub mod group;
mod hand_over;
mod import;
mod lock;
mod manage;
mod planning;
mod preflight;
mod reconcile;
mod revert;
mod rollback;
mod saved;

use std::rc::Rc;
use std::sync::Arc;

use backstay_journal::{Actor, Began, ChangeType, Clock, Closing, Event, Outputs, RunKind, State, Store, Target};

pub use deploy::{DeployOptions, Finish, TemplateInput};
pub use exchange::Neighbours;
pub use group::Member;
pub use hand_over::{HandOver, Handed};
pub use manage::no_such_resource;
pub use reconcile::TemplateEdit;
pub use revert::Destination;
pub use rollback::RollbackOptions;
pub use saved::SavedPlan;

use crate::diagnostic::Diagnostic;
use crate::error::{Error, ErrorKind};
use crate::execute::{Run, Stop};
use crate::observer::{Observer, Signal};
use crate::plan::{Change, Plan, Preview, Selection};
use crate::provider::Cloud;
use crate::secret::Vault;

/// One stack, and everything that the engine needs from outside to work on it.
pub struct Engine {
    pub stack_name: String,
    pub cloud: Arc<dyn Cloud>,
    pub store: Arc<dyn Store>,
    pub neighbours: Option<Rc<dyn Neighbours>>,
    pub vault: Arc<Vault>,
    pub clock: Clock,
    /// Seeds tokens, generated names and jitter.
    pub entropy: Box<dyn Fn() -> u64>,
    pub actor: Actor,
    pub observer: Box<dyn Observer>,
    /// Stops new work when it is raised.
    pub interrupt: Signal,
}

/// What a command did.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub revision: u64,
    pub changes: Vec<Change>,
    pub outputs: Outputs,
    /// The deletes that are still to be done. Later runs try them again.
    pub pending: Vec<Change>,
    /// Why they are.
    pub causes: Vec<Diagnostic>,
    /// One for each other stack that a rollback has left with the old value of an export.
    pub stranded: Vec<Diagnostic>,
    /// The run waits in a commit window.
    pub uncommitted: bool,
    /// The logical ids that may not be ready yet.
    pub not_awaited: Vec<String>,
    pub notes: Vec<String>,
}

impl Report {
    pub fn pending_summary(&self) -> String {
        let ids: Vec<&str> = self.pending.iter().map(|change| change.id.as_str()).collect();
        format!("these could not be deleted yet: {}", ids.join(", "))
    }

    fn noting(mut self, note: &str) -> Self {
        self.notes.push(note.to_owned());
        self
    }
}

impl Engine {
    /// Takes no lock.
    pub async fn state(&self) -> Result<State, Error> {
        let state = backstay_journal::fold(&self.store.read().await?)?.authoritative()?;
        self.unseal(&state).await;
        Ok(state)
    }
}

fn interrupted(state: &State) -> Error {
    if state.run.is_none() && state.open.is_empty() && state.pending_deletes().next().is_none() {
        return Diagnostic::general("interrupted; nothing was changed").into();
    }
    Error::unsettled(
        "interrupted before the run was done",
        "`backstay deploy` finishes it, and `backstay rollback` undoes it",
    )
}

/// The phases that every run is made of.
impl Run<'_> {
    fn write(&self, event: Event) -> Result<(), Error> {
        self.record(event).map_err(|error| Error::mid_run(&error))
    }

    async fn write_durably(&self, event: Event) -> Result<(), Error> {
        self.write(event)?;
        self.journal.sync().await.map_err(|error| Error::mid_run(&error))
    }

    fn begin(&self, kind: RunKind, target: Option<Arc<Target>>) -> Result<(), Error> {
        if self.is_interrupted() {
            return Err(self.state(interrupted));
        }
        let key = self.session.engine.vault.wrapped_key();
        if let Some(key) = key.filter(|key| self.state(|state| state.wrapped_key.as_ref() != Some(key))) {
            self.write(Event::Keyed(key.clone()))?;
        }
        self.write(Event::Began(Began { kind, actor: self.session.engine.actor.clone(), target }))
    }

    /// The causes among `stops`. An interrupt or a failed journal ends the command instead.
    fn causes(&self, stops: &[Stop]) -> Result<Vec<Diagnostic>, Error> {
        let causes = Stop::causes(stops).map_err(|error| Error::mid_run(&error))?;
        if !stops.is_empty() && self.is_interrupted() {
            return Err(self.state(interrupted).caused_by(causes));
        }
        Ok(causes)
    }

    async fn settled(&self, orphans: &std::collections::BTreeSet<String>) -> Result<State, Error> {
        self.session.engine.observer.planning();
        let open: Vec<_> = self.state(|state| state.open.values().map(|open| open.intent.clone()).collect());
        if !open.is_empty() {
            let ids: Vec<&str> = open.iter().map(|intent| intent.placement.logical_id.as_str()).collect();
            self.session.engine.observer.settling(&ids);
        }
        let undecided = self.causes(&self.settle(orphans).await)?;
        if !undecided.is_empty() {
            return Err(Error { kind: ErrorKind::Unsettled, ..undecided.into() });
        }
        Ok(self.state(Clone::clone))
    }

    fn refuse_in_window(&self) -> Result<(), Error> {
        if self.state(|state| state.window().is_none()) {
            return Ok(());
        }
        let held = Diagnostic::general("a deploy is waiting to be committed")
            .with_hint("`backstay commit` finishes it, and `backstay rollback --uncommitted` undoes it");
        Err(Error::new(ErrorKind::Held, held))
    }

    /// Shows the plan, and gets consent for the data that it would lose.
    async fn announce(&self, plan: &Plan, allowed: &Selection) -> Result<(), Error> {
        let observer = &self.session.engine.observer;
        observer.planned(&plan.preview);
        let losses: Vec<&Change> = plan.preview.losses().filter(|loss| !allowed.covers(&loss.id)).collect();
        if losses.is_empty() || observer.consents(&losses).await {
            return Ok(());
        }
        let ids = losses.iter().map(|loss| loss.id.as_str()).collect::<Vec<_>>().join(",");
        let all = plan.preview.losses().map(|loss| loss.id.as_str()).collect::<Vec<_>>().join(",");
        let rename = |loss: &&Change| Some(format!("--move {}={}", loss.id, loss.likely_rename.as_ref()?));
        let keep = match losses.iter().filter_map(rename).collect::<Vec<_>>().join(" ") {
            moves if moves.is_empty() => "a Retain or Snapshot policy".to_owned(),
            moves => format!("`{moves}` if this is a rename"),
        };
        Err(Error::refused(
            format!("this would lose the data in {}, so nothing was changed", ids.replace(',', ", ")),
            format!("pass `--allow-data-loss={all}` to go ahead, or keep the data with {keep}"),
        ))
    }

    async fn approved(&self, plan: &Plan, options: &DeployOptions<'_>) -> Result<(), Error> {
        let (engine, Some(approver)) = (self.session.engine, options.approver) else { return Ok(()) };
        tokio::select! {
            biased;
            () = engine.interrupt.raised() => Err(self.state(interrupted)),
            verdict = approver.approves(&engine.stack_name, &plan.goal.blueprint, &plan.preview) => Ok(verdict?),
        }
    }

    /// Cleans up after the record that ended a run, and says what was done.
    async fn finish(&self, preview: &Preview, closing: &Closing) -> Result<Report, Error> {
        let causes = self.causes(&self.clean_up().await)?;
        let mut report = report(preview, closing);
        report.pending =
            self.state(|state| state.pending_deletes().map(|(object, _)| Change::deletion(object)).collect());
        report
            .changes
            .retain(|done| done.action != ChangeType::Delete || !report.pending.iter().any(|left| left.id == done.id));
        Ok(Report { causes, not_awaited: self.not_awaited(closing), ..report })
    }

    /// For a command that has nothing to apply.
    async fn only_clean_up(&self) -> Result<Report, Error> {
        let (pending, closing) = self.state(|state| {
            let pending = state.pending_deletes().filter(|(object, _)| state.serving(object.logical_id()).is_none());
            let changes: Vec<Change> = pending.map(|(object, _)| Change::deletion(object)).collect();
            let closing = Closing {
                revision: state.committed.number,
                outputs: state.committed.outputs.clone(),
                changes: changes.iter().map(|change| (change.id.clone(), change.action)).collect(),
                ..Closing::default()
            };
            (changes, closing)
        });
        self.finish(&Preview { changes: pending, ..Preview::default() }, &closing).await
    }
}

/// The planned changes that came about, each as what it turned out to be.
fn report(preview: &Preview, closing: &Closing) -> Report {
    let done = preview.changes.iter().filter_map(|planned| {
        let action = *closing.changes.get(&planned.id)?;
        let done = Change { action, certain: true, ..planned.clone() };
        Some(if action == planned.action { done } else { done.in_place() })
    });
    Report {
        revision: closing.revision,
        changes: done.collect(),
        outputs: closing.outputs.clone(),
        ..Report::default()
    }
}
