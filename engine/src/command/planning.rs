//! A plan that has looked at the cloud: at what it is about to update, or with a refresh at everything.

use std::collections::BTreeSet;
use std::sync::Arc;

use backstay_journal::{Condition, Object, State};

use super::DeployOptions;
use crate::drift::{Reason, Scope, Sighting, Status, Survey};
use crate::error::Error;
use crate::plan::{Goal, Need, Plan};
use crate::session::Session;

pub(super) async fn plan(
    session: &Session<'_>,
    state: &State,
    mut goal: Goal,
    options: &DeployOptions<'_>,
) -> Result<Plan, Error> {
    for (generation, edit) in state.run.iter().flat_map(|run| &run.edits) {
        goal.edits.entry(*generation).or_insert_with(|| edit.clone());
    }
    if let Some(offline) = session.engine.cloud.offline() {
        let mut plan = Plan::make(session, state, goal).await?;
        plan.preview.notes.extend(offline.notes().iter().map(|note| session.engine.vault.redact(note)));
        return Ok(plan);
    }
    let plan = match &options.refresh {
        Some(scope) => refreshed(session, state, goal, scope).await?,
        None => around_edits(session, state, goal).await?,
    };
    Box::pin(crate::adopt::namesakes::resolve(session, state, plan, &options.adopt)).await
}

/// A resource that cannot be read is updated from its record.
async fn around_edits(session: &Session<'_>, state: &State, goal: Goal) -> Result<Plan, Error> {
    let plan = Plan::make(session, state, goal).await?;
    if !plan.is_idle(state) {
        session.expect_to_write();
    }
    let is_at_rest = at_rest(state);
    let updated =
        plan.steps.values().filter(|step| step.fit.need == Need::Update).filter_map(|step| step.subject.as_ref());
    let updated: Vec<_> =
        updated.filter(|object| is_at_rest(object) && !plan.goal.edits.contains_key(&object.generation)).collect();
    if updated.is_empty() {
        return Ok(plan);
    }
    let sightings = Survey::new(session, state).await.look_twice(&updated).await;
    let edit = |(object, sighting): (&&Arc<Object>, Sighting)| match sighting {
        Sighting::Edited(edited) => Some((object.generation, edited.kept(object))),
        _ => None,
    };
    let edits: Vec<_> = updated.iter().zip(sightings).filter_map(edit).collect();
    if edits.is_empty() {
        return Ok(plan);
    }
    let mut goal = plan.goal;
    goal.edits.extend(edits);
    Ok(Plan::make(session, state, goal).await?)
}

async fn refreshed(session: &Session<'_>, state: &State, mut goal: Goal, scope: &Scope) -> Result<Plan, Error> {
    let is_at_rest = at_rest(state);
    let serving = state.current.keys().filter_map(|id| state.serving(id));
    let objects: Vec<_> = serving.filter(|object| is_at_rest(object) && scope.includes(object)).collect();
    let (mut live, mut notes) = (state.clone(), Vec::new());
    for (object, sighting) in objects.iter().zip(Survey::new(session, state).await.look_twice(&objects).await) {
        match sighting {
            Sighting::Edited(edited) => drop(goal.edits.insert(object.generation, edited.overruled(object, scope))),
            Sighting::Gone => {
                goal.vanished.insert(object.generation);
                live.objects.insert(
                    object.generation,
                    Arc::new(Object { condition: Condition::Missing, ..(***object).clone() }),
                );
            }
            Sighting::Unseen(Status::Unobserved(reason, Some(why))) if reason != Reason::UnsupportedType => {
                notes.push(format!("{} could not be read, so its record is trusted: {why}", object.logical_id()));
            }
            Sighting::Same | Sighting::Unseen(_) => {}
        }
    }
    let mut plan = Plan::make(session, &live, goal).await?;
    plan.preview.notes.extend(notes);
    Ok(plan)
}

/// Whether no unfinished run has written to the object, so that what differs from its record is someone else's doing.
fn at_rest(state: &State) -> impl Fn(&Object) -> bool {
    let touched: BTreeSet<_> = state.run.iter().flat_map(|run| &run.steps).map(|step| step.generation).collect();
    move |object| {
        let is_whole = object.condition == Condition::Whole && object.attempted.is_empty();
        is_whole && object.established && !touched.contains(&object.generation)
    }
}
