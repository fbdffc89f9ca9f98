//! Undoing a run that did not commit. The journal says where to end, and the planner finds the order.

use std::collections::BTreeSet;

use backstay_journal::{ChangeType, Condition, Event, Operation, RunKind, State};

use super::deploy::annotated;
use super::exchange::{Bulletin, Exchange};
use super::{Engine, Report};
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::execute::{Run, Stop};
use crate::marker::mask_identifier;
use crate::observer::Signal;
use crate::plan::{Direction, Goal, Plan, Preview, Selection, reversed};
use crate::session::Session;
use crate::template::Blueprint;

const NOTHING_TO_UNDO: &str = "No run is unfinished, so there is nothing to undo. `backstay rollback --to previous` returns to an earlier revision.";
const WINDOW_IS_OPEN: &str = "A deploy is waiting to be committed, and was left alone. `backstay rollback --uncommitted` \
    undoes it, `backstay commit` finishes it, and `backstay rollback --to previous` goes back after that.";
const DATA_GOES_TOO: &str = "Data that was written to the new resources goes with them.";

#[derive(Clone, Debug, Default)]
pub struct RollbackOptions {
    /// Undo an open commit window too.
    pub uncommitted: bool,
    /// Logical ids for which no call is to be made.
    pub orphans: BTreeSet<String>,
    pub allow_data_loss: Selection,
}

impl Engine {
    /// What [`rollback`](Self::rollback) would do. Takes no lock and writes nothing.
    pub async fn plan_rollback(&self, options: &RollbackOptions) -> Result<Preview, Error> {
        let state = self.state().await?;
        if let Some(note) = reason_not_to_undo(&state, options) {
            return Ok(Preview { notes: vec![note.to_owned()], ..Preview::of_cleanup(&state) });
        }
        let plan = plan_undo(&Session::new(self), &state, way_back(&state, options)?).await?;
        Ok(annotated(plan.preview, &state))
    }

    /// Never undoes a committed deploy, so that CI can run it after any failure.
    pub async fn rollback(&self, options: &RollbackOptions) -> Result<Report, Error> {
        self.locked(async |run| match run.state(|state| (reason_not_to_undo(state, options), state.run.is_some())) {
            (None, _) => {
                self.vault.check_recalled()?;
                run.undo(options).await
            }
            (Some(note), true) => {
                let committed = run.state(|state| state.committed.clone());
                Ok(Report { revision: committed.number, outputs: committed.outputs, ..Report::default() }.noting(note))
            }
            (Some(note), false) => {
                run.settled(&options.orphans).await?;
                let notes = run.orphan_pending_deletes(&options.orphans)?;
                Ok(Report { notes, ..run.only_clean_up().await? }.noting(note))
            }
        })
        .await
    }
}

async fn plan_undo(session: &Session<'_>, state: &State, goal: Goal) -> Result<Plan, Error> {
    let mut plan = Plan::make(session, state, goal).await?;
    plan.preview.notes.extend(plan.presumptions());
    plan.preview.notes.extend(state.window().map(|_| DATA_GOES_TOO.to_owned()));
    Ok(plan)
}

fn reason_not_to_undo(state: &State, options: &RollbackOptions) -> Option<&'static str> {
    match &state.run {
        None => Some(NOTHING_TO_UNDO),
        Some(run) => (run.window.is_some() && !options.uncommitted).then_some(WINDOW_IS_OPEN),
    }
}

impl Run<'_> {
    pub(super) async fn undo(&self, options: &RollbackOptions) -> Result<Report, Error> {
        // Refusals come before anything is settled, so that they change nothing.
        self.state(|state| way_back(state, options))?;
        let mut done = Vec::new();
        let mut first_step = None;
        loop {
            let state = self.settled(&options.orphans).await?;
            let mut goal = way_back(&state, options)?;
            let journaled = state.run.as_ref().map_or(&[][..], |run| &run.steps);
            // A hand edit is put back once, since each write may give an attribute yet another value.
            for undone in journaled.iter().skip(*first_step.get_or_insert(journaled.len())) {
                goal.edits.entry(undone.generation).and_modify(|edit| edit.before = edit.after.clone());
            }
            let mut plan = plan_undo(&self.session, &state, goal).await?;
            self.announce(&plan, &options.allow_data_loss).await?;
            self.begin(RunKind::Rollback, None)?;
            self.seat_orphans(&plan)?;
            let stops = match self.apply(&plan, &Signal::default()).await {
                Err(stops) => stops,
                Ok(mut closing) => {
                    done.retain(|earlier: &crate::plan::Change| !closing.changes.contains_key(&earlier.id));
                    closing.changes.extend(done.iter().map(|earlier| (earlier.id.clone(), earlier.action)));
                    plan.preview.changes.extend(done);
                    self.write(Event::RolledBack(closing.clone()))?;
                    let report = self.finish(&plan.preview, &closing).await?;
                    let bulletin = Bulletin::default();
                    let stranded = Exchange::new(self.session.engine, &bulletin, &state)
                        .stranded_importers(&state.committed.outputs, &closing.outputs)
                        .await;
                    return Ok(Report { notes: self.state(skipped), stranded, ..report });
                }
            };
            let causes = self.causes(&stops)?;
            let learnt = self.state(|now| now.objects != state.objects);
            if !(learnt && stops.iter().all(|stop| matches!(stop, Stop::Unforeseen(_)))) {
                self.report(stops.iter().filter(|stop| matches!(stop, Stop::Unforeseen(_))));
                let hint = "fix the cause and run `backstay rollback` again; `--orphan ID` goes on without a resource";
                return Err(Error::unsettled("the rollback did not finish", hint).caused_by(causes));
            }
            let changed = |id: &str| {
                self.state(|now| {
                    now.serving(id) != state.serving(id) && now.serving(id).is_some_and(|each| each.is_usable())
                })
            };
            done.extend(plan.preview.changes.into_iter().filter(|change| changed(&change.id)));
        }
    }

    /// Gives a note for each resource that is let go.
    fn orphan_pending_deletes(&self, orphans: &BTreeSet<String>) -> Result<Vec<String>, Error> {
        let pending: Vec<_> = self.state(|state| state.pending_deletes().map(|(object, _)| object.clone()).collect());
        let mut notes = Vec::new();
        for object in pending.iter().filter(|object| orphans.contains(object.logical_id())) {
            self.write(Event::Forgot { generation: object.generation })?;
            let (id, name) = (object.logical_id(), mask_identifier(&object.physical.identifier));
            notes.push(format!("{id} ({name}) was not deleted, and the stack has forgotten it."));
        }
        Ok(notes)
    }

    /// An orphan gets no call, but what stands for it must be recorded as serving.
    fn seat_orphans(&self, plan: &Plan) -> Result<(), Error> {
        for id in &plan.goal.orphans {
            let standing =
                self.state(|state| plan.goal.orphan(state, id)).and_then(|each| self.object(each.generation));
            if let Some(object) = standing {
                let placement = backstay_journal::Placement { logical_id: id.clone(), ..object.placement.clone() };
                self.write(Event::Placed { generation: object.generation, placement })?;
            }
        }
        Ok(())
    }
}

fn skipped(state: &State) -> Vec<String> {
    let missing = state.committed.objects.iter().filter(|(_, object)| object.condition == Condition::Missing);
    missing
        .map(|(id, _)| format!("{id} was skipped: it was deleted outside backstay. The next deploy creates it."))
        .collect()
}

fn way_back(state: &State, options: &RollbackOptions) -> Result<Goal, Error> {
    let steps = state.run.as_ref().map_or(&[][..], |run| &run.steps);
    let known =
        || steps.iter().map(|step| step.logical_id.as_str()).chain(state.committed.objects.keys().map(String::as_str));
    if let Some(stray) = options.orphans.iter().find(|orphan| !known().any(|id| id == *orphan)) {
        let error = Diagnostic::general(format!("`{stray}` cannot be orphaned: the stack has no such resource"));
        return Err(error.with_near_miss(stray, known()).into());
    }
    let target = state.committed.target.as_deref();
    let goal = Goal {
        direction: Direction::Undo,
        blueprint: target.map(|target| Blueprint::load(&target.blueprint)).transpose()?.unwrap_or_default(),
        tags: target.map(|target| target.tags.clone()).unwrap_or_default(),
        restore: state.committed.objects.clone(),
        orphans: options.orphans.clone(),
        edits: state.run.as_ref().map(|run| reversed(&run.edits)).unwrap_or_default(),
        ..Goal::default()
    };
    let gone = goal
        .restore
        .iter()
        .filter(|(id, old)| !state.objects.contains_key(&old.generation) && !goal.orphans.contains(*id));
    let refusals: Vec<Diagnostic> = gone
        .filter_map(|(id, _)| {
            let replaces = |step: &&backstay_journal::Step| {
                step.logical_id == *id && step.operation == Operation::Create && step.change_type == ChangeType::Replace
            };
            let reason = doubt_about_old_type(steps.iter().find(replaces)?)?;
            let refusal = Diagnostic::general(format!("the old `{id}` cannot be created again: {reason}"));
            Some(
                refusal.with_hint(format!("nothing was changed; `backstay rollback --orphan {id}` goes on without it")),
            )
        })
        .collect();
    if refusals.is_empty() { Ok(goal) } else { Err(refusals.into()) }
}

/// Creating the old half through the wrong provider would be worse than not creating it.
fn doubt_about_old_type(replacement: &backstay_journal::Step) -> Option<&'static str> {
    match &replacement.previous_types[..] {
        [] => Some("the journal does not record its type"),
        [first, second] if first != second => Some("the journal records two different types for it"),
        [old, ..] if [old, &replacement.resource_type].iter().any(|each| *each == crate::plan::NESTED_STACK) => {
            Some("the replacement involves a nested stack")
        }
        _ => None,
    }
}
