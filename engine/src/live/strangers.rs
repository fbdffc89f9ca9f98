//! Finds out, before the first change, whether what a plan writes to is still the stack's.

use std::collections::BTreeMap;
use std::sync::Arc;

use backstay_journal::{Condition, Generation, Object, State};
use futures::{StreamExt, stream};

use crate::plan::{Action, Goal, Kind, Plan, Step, may_coincide};
use crate::provider::Failure;
use crate::provider::ownership::Stranger;
use crate::session::{Ownership, Refusal, Session, can_host, unreadable};
use crate::value::Diagnostic;
use crate::value::marker::mask_identifier;

const LOOKS_IN_FLIGHT: usize = 512;

type Objects = BTreeMap<Generation, Arc<Object>>;

/// Asks about what is written to without being updated, so that this shares the round of the reads for hand edits.
pub(crate) async fn look_ahead(session: &Session<'_>, state: &State, plan: &Plan) {
    let mut objects = written(state, plan);
    for subject in updates(plan).filter_map(|step| step.subject.as_ref()) {
        objects.remove(&subject.generation);
    }
    look(session, state, &objects).await;
}

/// Has the goal count as vanished what is no longer the stack's. Says whether that calls for a new plan.
pub(crate) async fn search(
    session: &Session<'_>,
    state: &State,
    plan: &Plan,
    goal: &mut Goal,
) -> Result<bool, Refusal> {
    let objects = written(state, plan);
    let known = goal.vanished.len() + goal.usurped.len();
    let mut errors = Vec::new();
    for (object, ownership) in objects.values().zip(look(session, state, &objects).await) {
        match ownership {
            Ownership::Ours(_) => {}
            Ownership::Foreign(_) | Ownership::Gone => drop(goal.vanished.insert(object.generation)),
            Ownership::Unknown(failure) => {
                let span = plan.steps.get(object.logical_id()).map(|step| step.desired.span.clone());
                errors.push(Diagnostic { span: span.unwrap_or_default(), ..unreadable(object, &failure) });
            }
        }
    }
    for object in plan.goal.vanished.iter().filter_map(|generation| state.objects.get(generation)) {
        let Some(stranger) = session.owners.stranger(object.generation) else { continue };
        if object.placement.generated_name.is_some() {
            goal.usurped.insert(object.logical_id().to_owned(), object.clone());
        }
        // A deploy goes on to look for collisions, and can adopt what it finds.
        if !matches!(goal.kind, Kind::Deploy { .. }) {
            errors.extend(taken(session, plan, object, &stranger));
        }
    }
    Refusal::of_any(errors)?;
    Ok(goal.vanished.len() + goal.usurped.len() > known)
}

async fn look(session: &Session<'_>, state: &State, objects: &Objects) -> Vec<Ownership> {
    let ask = async |object: &Arc<Object>| match session.catalog.of(object) {
        Ok(driver) => session.ownership(&driver, object, &session.hosts(state, object)).await,
        Err(diagnostic) => Ownership::Unknown(Failure::other(diagnostic.message)),
    };
    stream::iter(objects.values()).map(ask).buffered(LOOKS_IN_FLIGHT).collect().await
}

fn updates(plan: &Plan) -> impl Iterator<Item = &Step> {
    plan.steps.values().filter(|step| step.diff.action > Action::Nothing && step.diff.is_possible())
}

/// What is updated, what is deleted first, and what a new or changed resource may write into.
fn written(state: &State, plan: &Plan) -> Objects {
    let subjects = updates(plan).filter_map(|step| Some(step.subject.as_ref()?.generation));
    let hosts = plan.steps.values().filter(|step| step.diff.action > Action::Nothing).flat_map(|step| {
        let read = plan.goal.blueprint.resources[&step.desired.logical_id].properties.references();
        let read = read.into_iter().filter_map(|reference| plan.steps.get(&reference.resource));
        let staying = read.filter(|host| host.diff.is_possible()).filter_map(|host| host.subject.as_ref());
        staying.filter(|host| can_host(&host.resource_type, &step.desired.resource_type)).map(|host| host.generation)
    });
    let all = subjects.chain(hosts).chain(plan.delete_first.keys().copied());
    let objects = all.filter(|generation| !plan.goal.vanished.contains(generation));
    let objects = objects.filter_map(|generation| Some((generation, state.objects.get(&generation)?.clone())));
    // One whose delete was started has been looked at by the recovery.
    objects.filter(|(_, object)| object.condition == Condition::Whole).collect()
}

/// The error for a plan that would make `object` again under a name that a stranger has.
fn taken(session: &Session<'_>, plan: &Plan, object: &Object, stranger: &Stranger) -> Option<Diagnostic> {
    let id = object.logical_id();
    let step = plan.steps.get(id).filter(|step| step.diff.action == Action::Create)?;
    let held = session.catalog.of(object).ok()?.held_claims(object);
    step.claims.iter().any(|claim| held.iter().any(|other| may_coincide(claim, other))).then(|| {
        let name = mask_identifier(&object.physical.identifier);
        Diagnostic::error(&step.desired.span, format!("`{id}` cannot be put back: {name} {stranger}")).with_hint(
            format!("deploy it under another name, or take over what exists with `deploy --refresh --adopt={id}`"),
        )
    })
}
