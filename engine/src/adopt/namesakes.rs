//! Looks for what holds the names and slots that a plan would create, and adopts it if that was asked for.

use std::collections::BTreeSet;
use std::sync::Arc;

use backstay_journal::{Condition, Object, Route, Settings, State};
use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::{check_unowned, enrol, holder, live_tags, record};
use crate::diagnostic::Diagnostic;
use crate::drift::unstated::POLICY;
use crate::drift::{Sighting, Status, Survey};
use crate::driver::Driver;
use crate::error::Error;
use crate::ownership::TOKEN_TAG;
use crate::plan::{Direction, Need, Plan, Selection, Step, is_known};
use crate::provider::{Claim, ClaimKind, Failure, FailureKind, Recovery};
use crate::retry::patiently;
use crate::session::Session;
use crate::{READ_LAG, marker};

const LOOKS_IN_FLIGHT: usize = 512;

/// `plan`, if none of its creates collides. Else the plan that adopts what is there, or the refusal that names it all.
pub(crate) async fn resolve(
    session: &Session<'_>,
    state: &State,
    mut plan: Plan,
    adopt: &Selection,
) -> Result<Plan, Error> {
    // A return to an earlier state takes no `--adopt`.
    if plan.goal.direction != Direction::Forward || plan.goal.returns_to.is_some() || !plan.goal.restore.is_empty() {
        return Ok(plan);
    }
    if let Some(stray) = adopt.named.iter().find(|id| !plan.goal.declares(id)) {
        let error = Diagnostic::general(format!("`{stray}` cannot be adopted: the template has no such resource"));
        return Err(error.with_near_miss(stray, plan.steps.keys().map(String::as_str)).into());
    }
    if plan.steps.values().all(|step| step.fit.need < Need::Create) {
        return Ok(plan);
    }
    let mut search = Search::new(session, state, &plan);
    // What is found gives values to its readers, whose own names and slots can then be looked at.
    while search.round(&plan).await {
        match Plan::make(session, &search.state, plan.goal.clone()).await {
            Ok(next) => plan = Plan { preview: next.preview.noting(&plan.preview.notes), ..next },
            Err(errors) => {
                return Err(search.refusals(&plan, adopt).into_iter().chain(errors).collect::<Vec<_>>().into());
            }
        }
    }
    let refusals = search.refusals(&plan, adopt);
    if !refusals.is_empty() {
        return Err(refusals.into());
    }
    if !search.found.is_empty() {
        let mut goal = plan.goal.clone();
        goal.adopted = search.as_they_are(&plan).await?;
        search.state.objects.extend(goal.adopted.iter().map(|object| (object.generation, object.clone())));
        let next = Plan::make(session, &search.state, goal).await?;
        plan = Plan { preview: next.preview.noting(&plan.preview.notes), ..next };
    }
    plan.preview.notes.append(&mut search.notes);
    Ok(plan)
}

struct Search<'a> {
    session: &'a Session<'a>,
    /// As if all that was found had been adopted.
    state: State,
    looked: BTreeSet<String>,
    found: Vec<Arc<Object>>,
    /// What exists, and cannot be adopted.
    foreign: Vec<Diagnostic>,
    notes: Vec<String>,
}

impl<'a> Search<'a> {
    fn new(session: &'a Session<'a>, state: &State, plan: &Plan) -> Self {
        let mut state = state.clone();
        for (_, object) in state.objects.iter_mut().filter(|(generation, _)| plan.goal.vanished.contains(generation)) {
            Arc::make_mut(object).condition = Condition::Missing;
        }
        let (looked, found, foreign, notes) = Default::default();
        Self { session, state, looked, found, foreign, notes }
    }

    /// Says whether it found anything that could be adopted.
    async fn round(&mut self, plan: &Plan) -> bool {
        let objects = self.state.objects.values().filter(|object| object.condition != Condition::Missing);
        let held = objects.filter_map(|object| Some(self.session.catalog.of(object).ok()?.held_claims(object)));
        let held: BTreeSet<Claim> = held.flatten().collect();
        let steps: Vec<&Step> = plan.steps.values().filter(|step| self.may_collide(plan, step, &held)).collect();
        let looks = stream::iter(&steps).map(|step| self.look_twice(step)).buffered(LOOKS_IN_FLIGHT);
        let (outcomes, before) = (looks.collect::<Vec<_>>().await, self.found.len());
        for (step, outcome) in steps.into_iter().zip(outcomes) {
            let id = &step.wanted.logical_id;
            self.looked.insert(id.clone());
            match outcome {
                Ok(Some(Ok(object))) => {
                    let object = Arc::new(enrol(&self.state, object, false));
                    self.state.objects.insert(object.generation, object.clone());
                    self.found.push(object);
                }
                Ok(Some(Err(refusal))) => self.foreign.push(refusal),
                // What is gone, or going, is not in the way.
                Ok(None) | Err(Failure { kind: FailureKind::NotFound | FailureKind::Busy, .. }) => {}
                Err(failure) => self.notes.push(format!("Could not check whether {id} exists already: {failure}")),
            }
        }
        self.found.len() > before
    }

    fn may_collide(&self, plan: &Plan, step: &Step, held: &BTreeSet<Claim>) -> bool {
        let (wanted, provider) = (&step.wanted, &step.driver.provider);
        if step.fit.need != Need::Create || !step.fit.certain || self.looked.contains(&wanted.logical_id) {
            return false;
        }
        let naming = provider.naming(&step.driver.clear(&wanted.properties));
        let is_generated = naming.is_some_and(|naming| !wanted.properties.contains_key(&naming.property));
        // What is there may be the stack's own, from a create whose outcome is not known.
        let mut undecided = self.state.open.values().chain(self.state.suspects.values());
        let is_undecided = undecided.any(|dated| dated.intent.resource_type == wanted.resource_type);
        // A parent that is written first may free the slot, and some creates are meant to write over what is in it.
        let is_written = |parent: &Step| {
            let is_adopted = |subject: &Arc<Object>| subject.is_adopted_since(self.state.committed.number);
            parent.fit.need > Need::Nothing && !parent.subject.as_ref().is_some_and(is_adopted)
        };
        let writes_over = step.driver.route == Route::Native
            && provider.recovery() == Recovery::Token
            && !provider.create_overwrites();
        let is_open_slot = step.claims.iter().any(|claim| claim.kind == ClaimKind::Slot)
            && (writes_over || step.dependencies.iter().filter_map(|id| plan.steps.get(id)).any(is_written));
        !(step.claims.is_empty() || is_generated || is_undecided || is_open_slot)
            && step.claims.iter().all(|claim| is_known(claim) && !held.contains(claim))
    }

    /// A read may still show what an earlier run has just deleted.
    async fn look_twice(&self, step: &Step) -> Result<Option<Result<Object, Diagnostic>>, Failure> {
        if self.look(step).await?.is_none() {
            return Ok(None);
        }
        tokio::time::sleep(READ_LAG).await;
        self.look(step).await
    }

    async fn look(&self, step: &Step) -> Result<Option<Result<Object, Diagnostic>>, Failure> {
        let (wanted, driver, token) = (&step.wanted, &step.driver, self.session.token());
        let mut settings = Settings { properties: wanted.properties.clone(), tags: wanted.tags.clone() };
        settings.tags.insert(TOKEN_TAG.to_owned(), token.clone());
        let (asked, candidates) = (Instant::now(), patiently(|| driver.find(&settings, &token)).await?);
        if candidates.is_empty() {
            self.session.vacancies.note(&wanted.logical_id, &step.claims, asked);
        }
        for candidate in candidates {
            if holder(&self.state, &wanted.resource_type, &candidate.physical.identifier).is_some() {
                continue;
            }
            let mut object = record(wanted, driver, candidate.physical, settings.clone());
            let Some(live) = driver.read(&object).await? else { continue };
            let theirs = driver.provider.claims(&live.properties);
            if !theirs.is_empty() && !theirs.iter().any(|claim| step.claims.contains(claim)) {
                continue;
            }
            let mut tags = candidate.tags.unwrap_or_else(|| live_tags(driver, &live));
            let verdict = check_unowned(wanted, &live.physical, &tags);
            tags.retain(|key, _| settings.tags.contains_key(key));
            let mut properties = marker::assume_unchanged(&wanted.properties, &live.properties);
            properties.retain(|_, value| !marker::has_unknown(value));
            (object.physical, object.settings) = (live.physical, Settings { properties, tags });
            return Ok(Some(verdict.map(|()| object)));
        }
        Ok(None)
    }

    fn refusals(&self, plan: &Plan, adopt: &Selection) -> Vec<Diagnostic> {
        let all: Vec<&str> = self.found.iter().map(|object| object.logical_id()).collect();
        let hint = format!("choose another name, or pass `--adopt={}` to take over what exists", all.join(","));
        let unasked = self.found.iter().filter(|object| !adopt.covers(object.logical_id())).map(|object| {
            let (id, name) = (object.logical_id(), marker::mask_identifier(&object.physical.identifier));
            let step = plan.steps.get(id);
            let claim = step.and_then(|step| step.claims.first()).map_or(name, ToString::to_string);
            let message = format!("`{id}` cannot be created: {claim} already exists, and is not this stack's");
            let span = step.map(|step| step.wanted.span.clone()).unwrap_or_default();
            Diagnostic::error(&span, self.session.engine.vault.redact(&message)).with_hint(&hint)
        });
        unasked.chain(self.foreign.iter().cloned()).collect()
    }

    /// The records with their live values, so that the plan shows what the template changes. They are read together,
    /// since one resource may own a part of another.
    async fn as_they_are(&self, plan: &Plan) -> Result<Vec<Arc<Object>>, Vec<Diagnostic>> {
        let objects: Vec<_> = self.found.iter().collect();
        let sightings = Survey::new(self.session, &self.state).await.look(&objects).await;
        let (mut adopted, mut errors) = (Vec::new(), Vec::new());
        for (object, sighting) in objects.into_iter().zip(sightings) {
            let driver = self.session.catalog.of(object).map_err(|one| vec![one])?;
            match as_it_is(object, &driver, sighting) {
                Ok(object) => adopted.push(Arc::new(object)),
                Err(why) => {
                    let id = object.logical_id();
                    let span = plan.steps.get(id).map(|step| step.wanted.span.clone()).unwrap_or_default();
                    errors.push(Diagnostic::error(&span, format!("`{id}` cannot be adopted: {why}")));
                }
            }
        }
        if errors.is_empty() { Ok(adopted) } else { Err(errors) }
    }
}

fn as_it_is(object: &Object, driver: &Driver, sighting: Sighting) -> Result<Object, String> {
    let found = match sighting {
        Sighting::Same => object.settings.clone(),
        Sighting::Edited(edited) => {
            let is_fixed = |key: &&str| driver.schema.is_create_only(&[(*key).to_owned()]);
            let stated = edited.differences.iter().filter(|each| !each.expected.is_null());
            if let Some(key) = stated.filter_map(|each| each.path.split(['.', '[']).next()).find(is_fixed) {
                return Err(format!("its {key} is not what the template states, and no update can change that"));
            }
            // Its policy is another resource's to declare, so adopting it takes no grant away.
            edited.settings(object, |path| path != POLICY)
        }
        Sighting::Unseen(Status::Unobserved(_, Some(why))) => return Err(why),
        Sighting::Gone | Sighting::Unseen(_) => return Err("it could not be read".to_owned()),
    };
    let mut object = Object { settings: found.clone(), ..object.clone() };
    // No read shows whether these are as the template states, so they are left for the update to write.
    for path in driver.schema.write_only() {
        let mut without = object.settings.properties.clone();
        path.remove(&mut without);
        if driver.replacing(&without, &found.properties).is_empty() {
            object.settings.properties = without;
        }
    }
    if let Some(adoption) = &mut object.adopted {
        adoption.found = found;
    }
    Ok(object)
}
