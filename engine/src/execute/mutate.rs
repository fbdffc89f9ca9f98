//! Updating and deleting. Both can be repeated safely, so a lost reply is answered by calling again.

use std::collections::BTreeSet;
use std::sync::Arc;

use backstay_journal::{
    ChangeType, Condition, Disposal, Event, HandEdit, Intent, Object, Operation, Outcome, Physical, Properties,
    Settings,
};
use tokio::time::{Instant, sleep, sleep_until};

use super::job::Job;
use super::{Run, Stop, members};
use crate::plan::edits;
use crate::provider::{Effect, Failure, FailureKind};
use crate::schema::spread::READ_LAG;
use crate::session::heal::{self, Reading};
use crate::session::retry::LANDING_WINDOW;
use crate::session::{Driver, Ownership, Proof, unreadable};

/// An update of one object.
pub(super) struct Rewrite<'a> {
    pub object: &'a Arc<Object>,
    pub draft: Intent,
    /// Write every setting, not only those that changed.
    pub everything: bool,
    pub edit: Option<&'a HandEdit>,
    /// The attributes that others read.
    pub read_attributes: &'a BTreeSet<String>,
}

impl Rewrite<'_> {
    /// The object as the cloud has it, and the settings to give it.
    pub fn sides(&self) -> (Arc<Object>, Settings) {
        let Some(edit) = self.edit else { return (self.object.clone(), self.draft.settings.clone()) };
        let mut live = (**self.object).clone();
        let desired = edits::after(edit, &self.draft.settings);
        for settings in live.attempted.iter_mut().chain([&mut live.settings]) {
            *settings = edits::before(edit, settings);
        }
        // With nothing new for the record, it is as if an update had failed, and were being reverted.
        if self.object.settings == self.draft.settings && live.settings != desired {
            live.attempted.push(std::mem::replace(&mut live.settings, desired.clone()));
        }
        (Arc::new(live), desired)
    }

    /// An edit that stays must not reach the resource's readers through an attribute.
    fn as_recorded(&self, driver: &Driver, mut physical: Physical) -> Physical {
        let Some(edit) = self.edit else { return physical };
        if !self.object.established {
            // It was made again, and this update only gives it the edits of the one before it.
            return self.object.physical.clone();
        }
        let stated = &self.draft.settings.properties;
        let written = edits::after(edit, &self.draft.settings).properties;
        let [previous, desired] = [&self.object.settings.properties, stated].map(|side| driver.clear(side));
        let (live, _) = self.sides();
        let clear = driver.clear(&written);
        let found: Vec<_> =
            live.attempted.iter().chain([&live.settings]).map(|it| driver.clear(&it.properties)).collect();
        let changes = |name: &str| {
            driver.provider.changes_attribute(name, &previous, &desired)
                || found.iter().any(|found| driver.provider.changes_attribute(name, found, &clear))
        };
        for (name, value) in physical.attributes.iter_mut().filter(|_| written != *stated) {
            let echoed = stated.get(name).filter(|_| written.get(name) == Some(value));
            let unchanged = self.object.physical.attributes.get(name).filter(|_| !changes(name));
            if let Some(recorded) = echoed.or(unchanged) {
                recorded.clone_into(value);
            }
        }
        physical
    }
}

pub(super) enum Updated {
    Written,
    /// Someone else had deleted it.
    Vanished,
    /// Its own delete had gone through after all.
    Deleted,
}

/// What a delete has done away with.
#[derive(PartialEq, Eq)]
pub(super) enum Removed {
    Resource,
    /// The resource may be there still, as another record's or a stranger's.
    Record,
}

impl Job<'_> {
    pub async fn update(&mut self, rewrite: &Rewrite<'_>) -> Result<Updated, Stop> {
        let run = self.run;
        let mut driver = self.driver.clone();
        driver.context.is_unedited = run.session.unedited.take(rewrite.object.generation);
        match run.ownership(&driver, rewrite.object).await {
            Ownership::Ours(_) => {}
            Ownership::Foreign(_) | Ownership::Gone => return self.lose(rewrite.object),
            Ownership::Unknown(failure) => return Err(unreadable(rewrite.object, &failure).into()),
        }
        if driver.schema.is_custom() {
            return self.request(&rewrite.draft).await.map(|()| Updated::Written);
        }
        let (object, desired) = &rewrite.sides();
        let everything = rewrite.everything || object.condition == Condition::Partial;
        let skips_wait = self.skips_wait && rewrite.edit.is_none();
        let mut starts = starting_points(&driver, object, desired, everything);
        for previous in &mut starts {
            self.spare(object, previous, desired);
            if let Some(edit) = rewrite.edit {
                members::spare_edited(run, &driver, rewrite.object, edit, previous, desired);
            }
        }
        Box::pin(self.preserve(object, &starts, desired, &rewrite.draft)).await?;
        let call = async |intent: &Intent| {
            let gone = || Failure::rejected(FailureKind::NotFound, "it is gone, or something else has its name");
            let proof = &run.proof(&driver, rewrite.object).await?.ok_or_else(gone)?;
            let mut physical = object.physical.clone();
            for (pass, previous) in starts.iter().enumerate() {
                let token = format!("{}{pass}", intent.token);
                let previous =
                    &Box::pin(members::before_update(run, &driver, proof, object, previous, desired)).await?;
                match Box::pin(driver.update(proof, &physical, previous, desired, token, skips_wait)).await {
                    Ok(updated) => physical = updated,
                    Err(failure) if is_denial(&failure) && !everything => {
                        let now = as_desired(run, &driver, object, desired, &intent.token).await.ok_or(failure)?;
                        // A write that came and went can still have changed an attribute for good.
                        let [from, to] = [previous, desired].map(|side| driver.clear(&side.properties));
                        let changes = |name: &str| driver.provider.changes_attribute(name, &from, &to);
                        physical.attributes.extend(now.attributes.into_iter().filter(|(name, _)| changes(name)));
                        return Ok(rewrite.as_recorded(&driver, physical));
                    }
                    Err(failure) => return Err(failure),
                }
            }
            Ok(rewrite.as_recorded(&driver, complete(&driver, object, physical, rewrite.read_attributes).await))
        };
        let Err(failure) = self.repeat(&rewrite.draft, call).await? else { return Ok(Updated::Written) };
        if failure.kind == FailureKind::NotFound && self.is_lost(object).await {
            return self.lose(object);
        }
        Err(self.diagnose(&rewrite.draft, &failure).into())
    }

    fn lose(&self, object: &Object) -> Result<Updated, Stop> {
        let generation = object.generation;
        if object.condition == Condition::Partial {
            self.run.record(Event::Dropped { generation })?;
            return Ok(Updated::Deleted);
        }
        self.run.record(Event::Vanished { generation })?;
        Ok(Updated::Vanished)
    }

    pub async fn delete(&mut self, object: &Arc<Object>, snapshot: bool) -> Result<Removed, Stop> {
        let run = self.run;
        let driver = self.driver.clone();
        let draft = deletion(object, snapshot);
        let holders = run.holders(&object.resource_type, &object.physical.identifier);
        let has_twin = !driver.schema.is_custom() && holders.iter().any(|it| it.generation != object.generation);
        if object.condition == Condition::Missing || has_twin {
            // It is gone, or another record is the same resource, so there is only this record to drop.
            run.record(Event::Dropped { generation: object.generation })?;
            return Ok(Removed::Record);
        }
        // An early intent is on its way to the store meanwhile.
        let Some(object) = &Box::pin(self.own_part(object)).await? else { return Ok(Removed::Record) };
        if driver.schema.is_custom() {
            return self.request_delete(object, &draft).await.map(|()| Removed::Resource);
        }
        Box::pin(members::look_ahead(run, object)).await;
        let unseen_until = run.session.consistency.incomplete_until(object);
        let empties = run.state(|state| {
            state.disposals.get(&object.generation) == Some(&Disposal::Empty) && !state.is_current(object)
        });
        let call = async |intent: &Intent| {
            let may_be_unseen = object.condition != Condition::Broken && Instant::now() < unseen_until;
            if let Some(proof) = &run.proof(&driver, object).await? {
                run.session.owners.forget(object.generation);
                if let Some(object) = &Box::pin(members::before_delete(run, &driver, proof, object)).await? {
                    vacate_attempted(&driver, proof, object, intent).await?;
                    super::shared::give_way(run, &driver, proof, object).await?;
                    let stored = Box::pin(super::readback::as_stored(&run.session, &driver, object)).await?;
                    if empties {
                        Box::pin(driver.empty_and_delete(proof, &stored, intent)).await?;
                    } else {
                        driver.delete(proof, &stored, intent).await?;
                    }
                    if may_be_unseen && driver.context.found_nothing() {
                        return Err(Failure::rejected(FailureKind::Busy, "it is too new for its service to find"));
                    }
                }
            }
            Ok(object.physical.clone())
        };
        self.repeat(&draft, call).await?.map(|()| Removed::Resource).map_err(|failure| match failure.kind {
            FailureKind::HeldUp => Stop::HeldUp(self.diagnose(&draft, &failure)),
            _ => self.diagnose(&draft, &failure).into(),
        })
    }

    /// Journals and retries `call`. An intent stays open, under one token, for as long as a call may yet land.
    async fn repeat(
        &mut self,
        draft: &Intent,
        call: impl AsyncFn(&Intent) -> Result<Physical, Failure>,
    ) -> Result<Result<(), Failure>, Stop> {
        loop {
            let intent = self.intend(draft).await?;
            let mut quiet_at = None;
            let outcome = loop {
                match self.retry.within(call(&intent)).await {
                    Err(failure) if failure.effect == Effect::Unknown => {
                        quiet_at = Some(Instant::now() + LANDING_WINDOW);
                        self.run.record(intent.failed(Outcome::Unknown, &failure.message))?;
                        self.back_off(&intent, &failure).await?;
                    }
                    answered => break answered,
                }
            };
            // A call that lands after the next operation would undo it.
            if let Some(quiet_at) = quiet_at {
                sleep_until(quiet_at).await;
            }
            let failure = match outcome {
                Ok(physical) => return self.finish(&intent, physical).await.map(Ok),
                Err(failure) => failure,
            };
            self.run.record(intent.failed(Outcome::Rejected, &failure.message))?;
            match self.pause_after(&intent, &failure).await {
                Some(pause) => self.wait(&intent, &failure, pause).await?,
                None => return Ok(Err(failure)),
            }
        }
    }
}

pub(super) fn deletion(object: &Arc<Object>, snapshot: bool) -> Intent {
    Intent {
        generation: object.generation,
        operation: Operation::Delete,
        change_type: ChangeType::Delete,
        resource_type: object.resource_type.clone(),
        previous_resource_type: None,
        provisioned_by: object.provisioned_by,
        token: String::new(),
        placement: object.placement.clone(),
        settings: Settings::default(),
        previous_state: Some(object.clone()),
        old_resource_retained: false,
        listing: None,
        snapshot,
        provisional: false,
    }
}

/// A half-applied update may have moved the object to slots that a delete by its recorded settings would leave filled.
/// Moving it back empties only those that it really holds.
async fn vacate_attempted(driver: &Driver, proof: &Proof, object: &Object, intent: &Intent) -> Result<(), Failure> {
    for (pass, attempted) in driver.other_slots(object).enumerate() {
        let token = format!("{}{pass}", intent.token);
        let Err(failure) = driver.update(proof, &object.physical, attempted, &object.settings, token, false).await
        else {
            continue;
        };
        if failure.effect == Effect::Unknown
            || !matches!(failure.kind, FailureKind::Other | FailureKind::Refused | FailureKind::NotFound)
        {
            return Err(failure);
        }
        // The recorded settings name something that is gone, so the slot is emptied if it holds what was attempted.
        let moved = Object { settings: attempted.clone(), ..object.clone() };
        sleep(READ_LAG).await;
        let live = driver.read(&moved).await?;
        let written = driver.clear(&attempted.properties);
        if live.is_some_and(|live| live.is(|live| driver.schema.differences(&written, live).is_empty())) {
            driver.delete(proof, &moved, intent).await?;
        }
    }
    Ok(())
}

/// The cloud may hold any mix of what was recorded and what was attempted since. Writing the difference from each
/// in turn reaches `desired` from all of them, and touches no other path.
fn starting_points(driver: &Driver, object: &Object, desired: &Settings, everything: bool) -> Vec<Settings> {
    let mut points: Vec<Settings> = object.attempted.iter().rev().chain([&object.settings]).cloned().collect();
    points.retain(|point| point != desired);
    if everything {
        points.push(super::exact::skeleton(driver, object, desired));
    }
    if points.is_empty() {
        points.push(object.settings.clone());
    }
    points
}

fn is_denial(failure: &Failure) -> bool {
    failure.effect == Effect::Rejected
        && matches!(failure.kind, FailureKind::AccessDenied | FailureKind::Refused | FailureKind::Other)
}

/// The object, if a read shows that failed updates left it as it is recorded and wanted. Without this, an update
/// that is denied could never be rolled back, since its revert is denied too.
async fn as_desired(
    run: &Run<'_>,
    driver: &Driver,
    object: &Object,
    desired: &Settings,
    token: &str,
) -> Option<Physical> {
    let readable = driver.provider.can_read() && object.attempted.iter().all(|each| each.tags == desired.tags);
    if object.settings != *desired || object.attempted.is_empty() || !readable {
        return None;
    }
    sleep(READ_LAG).await;
    for attempted in driver.other_slots(object) {
        if !driver.find(attempted, token).await.is_ok_and(|found| found.is_empty()) {
            return None;
        }
    }
    let live = driver.read(object).await.ok()??;
    // A shared list also has the members of others, so as a whole it need match neither side.
    let lists = &run.session.lists;
    let tried: Vec<_> = object.attempted.iter().flat_map(|attempted| lists.of(object, &attempted.properties)).collect();
    if lists.undeclared(object, &live).iter().any(|member| member.is_among(&tried)) {
        return None;
    }
    let desired = driver.clear(&desired.properties);
    let is_undone = object.attempted.iter().map(|attempted| driver.clear(&attempted.properties)).all(|attempted| {
        let visible = driver.schema.write_only().iter().all(|path| path.values(&attempted) == path.values(&desired));
        let only = |properties: &Properties, key: &String| {
            properties.get_key_value(key).map(|(k, v)| (k.clone(), v.clone())).into_iter().collect::<Properties>()
        };
        let matches = |properties: &Properties, key| {
            live.is(|live| driver.schema.differences(&only(properties, key), &only(live, key)).is_empty())
        };
        let mut touched = attempted.keys().chain(desired.keys()).filter(|key| attempted.get(*key) != desired.get(*key));
        visible
            && touched.all(|key| matches(&desired, key) && !(attempted.contains_key(key) && matches(&attempted, key)))
    });
    is_undone.then(|| live.into_physical())
}

/// An update is a provider's last word on a record in this run, so what its readers need must be in it.
async fn complete(driver: &Driver, object: &Object, mut physical: Physical, needed: &BTreeSet<String>) -> Physical {
    let lacks = needed.iter().any(|name| heal::recorded(&physical.attributes, name).is_none());
    if lacks && driver.provider.can_read() {
        let updated = Object { physical: physical.clone(), ..object.clone() };
        if let Ok(reading) = Reading::take(driver, &updated).await {
            physical.attributes.extend(reading.beyond(&updated.physical.attributes));
        }
    }
    physical
}
