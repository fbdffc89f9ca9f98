//! Finds what was changed or deleted by hand, among the resources that a plan is about to update or among all.

use std::collections::BTreeSet;
use std::sync::Arc;

use backstay_journal::{Condition, Generation, Object, State};

use super::drift::{ReadResult, Reason, Scope, Status, Survey};
use crate::plan::{Action, Goal, Plan};
use crate::session::Session;
use crate::value::Diagnostic;

pub(crate) struct Edits<'a> {
    session: &'a Session<'a>,
    state: &'a State,
    /// Those that have been read, or that an unfinished run wrote to: what differs there is not someone else's doing.
    passed_over: BTreeSet<Generation>,
    pub notes: Vec<String>,
}

impl<'a> Edits<'a> {
    pub fn new(session: &'a Session<'a>, state: &'a State) -> Self {
        let passed_over = state.run.iter().flat_map(|run| &run.steps).map(|step| step.generation).collect();
        Self { session, state, passed_over, notes: Vec::new() }
    }

    /// Has the goal put right all that has drifted within `scope`.
    pub async fn overrule(&mut self, scope: &Scope, goal: &mut Goal) -> Result<(), Diagnostic> {
        let state = self.state;
        let serving = state.current.keys().filter_map(|id| state.serving(id));
        self.read(serving.filter(|object| scope.includes(object)).collect(), Some(scope), None, goal).await.map(drop)
    }

    /// Has the goal keep the edits on what `plan` updates. Says whether that calls for a new plan.
    pub async fn keep(&mut self, plan: &Plan, goal: &mut Goal) -> Result<bool, Diagnostic> {
        let updates = plan.steps.values().filter(|step| step.diff.action == Action::Update);
        let objects = updates.filter_map(|step| self.state.objects.get(&step.subject.as_ref()?.generation));
        let unknown = objects.filter(|object| !goal.edits.contains_key(&object.generation)).collect();
        self.read(unknown, None, Some(plan), goal).await
    }

    async fn read(
        &mut self,
        mut objects: Vec<&Arc<Object>>,
        overruled: Option<&Scope>,
        plan: Option<&Plan>,
        goal: &mut Goal,
    ) -> Result<bool, Diagnostic> {
        objects.retain(|object| {
            let is_whole = object.condition == Condition::Whole && object.attempted.is_empty();
            is_whole && object.established && self.passed_over.insert(object.generation)
        });
        if objects.is_empty() {
            return Ok(false);
        }
        let mut survey = Survey::new(self.session, self.state).await;
        if let Some(plan) = plan {
            survey = survey.before_updates(plan.members(self.session));
        }
        let mut found = false;
        for (object, result) in objects.iter().zip(survey.look_twice(&objects).await) {
            found |= matches!(result, ReadResult::Edited(_) | ReadResult::Gone | ReadResult::Foreign(_));
            match result {
                ReadResult::Edited(edited) => {
                    let edit = overruled.map_or_else(|| edited.kept(object), |scope| edited.overruled(object, scope));
                    goal.edits.insert(object.generation, edit?);
                }
                ReadResult::Gone | ReadResult::Foreign(_) => drop(goal.vanished.insert(object.generation)),
                ReadResult::Unseen(Status::Unobserved(reason, Some(why))) if reason != Reason::UnsupportedType => {
                    self.notes
                        .push(format!("{} could not be read, so its record is trusted: {why}", object.logical_id()));
                }
                ReadResult::Same | ReadResult::Unseen(_) => {}
            }
        }
        Ok(found)
    }
}
