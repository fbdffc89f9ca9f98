//! What makes a rollback exact: noting what a write is about to overwrite, putting that back, and saying what stays
//! different.

use std::collections::BTreeSet;

use backstay_journal::{
    Condition, Error as JournalError, Event, HandEdit, Intent, Object, Operation, Settings, State, UnfinishedRun,
};
use serde_json::Value;

use super::job::Job;
use super::mutate::Rewrite;
use super::put::Put;
use super::{Run, Stop};
use crate::plan::{Goal, left_out};
use crate::provider::{FailureKind, Undo};
use crate::session::Driver;
use crate::value::marker;

impl Run<'_> {
    pub(super) fn is_rolling_back(&self) -> bool {
        self.state(|state| state.run.as_ref().is_some_and(|run| run.target.is_none()))
    }

    /// Before the first step, since a rollback may have to write to what the run never reached.
    pub(super) fn record_edits(&self, goal: &Goal) -> Result<(), JournalError> {
        let news: Vec<Event> = self.state(|state| {
            let Some(run) = state.run.as_ref().filter(|_| !goal.undoes()) else { return Vec::new() };
            let is_untouched = |generation| state.objects.contains_key(&generation) && !run.has_touched(generation);
            let edits = goal.edits.iter().filter(|(generation, _)| is_untouched(**generation));
            let noticed = edits.map(|(&generation, edit)| Event::Noticed {
                generation,
                edit: Box::new(HandEdit { after: edit.before.clone(), ..edit.clone() }),
            });
            noticed.chain(goal.unread.iter().map(|&generation| Event::Unread { generation })).collect()
        });
        news.into_iter().try_for_each(|event| self.record(event))
    }

    fn record_unrestored(&self, logical_id: &str, difference: &str) -> Result<(), JournalError> {
        self.record(Event::Unrestored { difference: format!("`{logical_id}` is not as it was: it {difference}") })
    }
}

/// What the run that is ending could not bring back.
pub(super) fn unrestored(state: &State, goal: &Goal) -> BTreeSet<String> {
    let Some(run) = &state.run else { return BTreeSet::new() };
    let is_unread = |generation| run.unread.contains(generation) || goal.unread.contains(generation);
    let blind = run.steps.iter().filter(|step| goal.undoes() && is_unread(&step.generation));
    let doubts = blind.map(|step| {
        let id = &step.logical_id;
        format!("`{id}` may not be as it was: what had been changed on it by hand is not known")
    });
    run.unrestored.iter().cloned().chain(doubts).collect()
}

/// The side to start an update from when every setting is written again. A volatile value stays, unless the object's
/// own create has yet to write it.
pub(super) fn skeleton(driver: &Driver, object: &Object, desired: &Settings) -> Settings {
    let mut skeleton = driver.skeleton(desired);
    if object.established || object.condition == Condition::Whole {
        driver.schema.hold_volatile(&mut skeleton.properties, &desired.properties);
    }
    skeleton
}

impl Job<'_> {
    /// Has the job's updates return to an earlier state, if they do for this goal.
    pub fn aim(&mut self, goal: &Goal, object: &Object, draft: &Intent) -> Result<(), Stop> {
        let back = self.run.state(|state| goal.way_back(state, object, &draft.settings, &self.driver));
        back.map_or(Ok(()), |back| self.undo(back.image, draft))
    }

    fn undo(&mut self, image: Option<Value>, draft: &Intent) -> Result<(), Stop> {
        self.driver = self.driver.undoing(image).map_err(|failure| self.diagnose(draft, &failure))?;
        Ok(())
    }

    /// Makes `previous` agree with `desired` on what must not be written: the secrets and code of a resource that is
    /// being adopted, and on the way back what AWS cannot take back.
    pub fn spare(&self, object: &Object, previous: &mut Settings, desired: &Settings) {
        let driver = &self.driver;
        if self.run.state(|state| object.is_being_adopted(state.committed.number)) {
            driver.schema.hold_unreadable(&mut previous.properties, &desired.properties);
        }
        if driver.context.undo().is_some() {
            for key in left_out(driver, desired, previous, self.run.is_rolling_back()) {
                crate::plan::edits::put(&mut previous.properties, key, desired.properties.get(key).cloned().into());
            }
        }
    }

    /// Journals what the provider needs in order to undo writing `desired` to `object`, from any of the `previous`.
    pub async fn preserve(
        &self,
        object: &Object,
        previous: &[Settings],
        desired: &Settings,
        draft: &Intent,
    ) -> Result<(), Stop> {
        let generation = object.generation;
        let is_noted = |run: &UnfinishedRun| run.images.contains_key(&generation);
        if !object.established
            || self.run.is_rolling_back()
            || self.run.state(|it| it.run.as_ref().is_none_or(is_noted))
        {
            return Ok(());
        }
        for previous in previous {
            match self.driver.with_retries(|| self.driver.before_image(&object.physical, previous, desired)).await {
                Ok(Some(image)) => {
                    if marker::has_sealed(&image) {
                        self.run.guard_key().await?;
                    }
                    self.run.record(Event::Preserved { generation, image })?;
                    // An intent that was journaled early waits for no later record.
                    if self.early.is_some() {
                        self.run.journal.sync().await?;
                    }
                    return Ok(());
                }
                Err(failure) if failure.kind != FailureKind::NotFound => {
                    return Err(self.diagnose(draft, &failure).into());
                }
                Ok(None) | Err(_) => {}
            }
        }
        Ok(())
    }

    /// The same for a create that writes on what it [shares](crate::provider::Provider::shares) with a committed object.
    pub async fn preserve_shared(&self, draft: &Intent) -> Result<(), Stop> {
        let shared = |settings: &Settings| self.driver.provider.shares(&self.driver.clear(&settings.properties));
        let Some(wanted) = shared(&draft.settings) else { return Ok(()) };
        let mut writers: Vec<_> = self.run.state(|state| state.objects.values().cloned().collect());
        writers.retain(|it| it.resource_type == draft.resource_type && shared(&it.settings).as_ref() == Some(&wanted));
        let (Some(committed), Some(last)) = (writers.iter().rfind(|it| it.established), writers.last()) else {
            return Ok(());
        };
        self.preserve(committed, std::slice::from_ref(&last.settings), &draft.settings, draft).await
    }

    /// Journals what the provider has said that it could not bring back.
    pub fn record_unrestored(&self, logical_id: &str) -> Result<(), JournalError> {
        let differences = self.driver.context.undo().map(Undo::take_unrestored).unwrap_or_default();
        differences.iter().try_for_each(|difference| self.run.record_unrestored(logical_id, difference))
    }
}

impl Put<'_, '_> {
    /// Once a logical id has its settings back: deals with what those do not hold.
    pub async fn finish_undo(&self) -> Result<(), Stop> {
        let run = self.apply.run;
        let goal = &self.apply.plan.goal;
        let id = &self.desired.logical_id;
        let Some(object) = self.apply.serving(id) else { return Ok(()) };
        let is_lost = |text: &str| marker::recipe(text).is_some() && run.session.engine.vault.open(text).is_err();
        let original = goal.restore().get(id).filter(|it| goal.undoes() && it.settings != object.settings);
        if original.is_some_and(|it| it.settings.properties.values().any(|value| marker::any_text(value, &is_lost))) {
            let difference =
                "has the present value of a dynamic reference, whose earlier version can no longer be read";
            run.record_unrestored(id, difference)?;
        }
        let Some(edit) = goal.inherited_edit(&object) else { return Ok(()) };
        let mut job = self.job(run.session.catalog.of(&object)?);
        let name = object.placement.generated_name.clone();
        let draft = self.draft(Operation::Update, &job.driver, Some(&object), object.settings.clone(), name);
        job.undo(None, &draft)?;
        let none = BTreeSet::new();
        job.update(&Rewrite { object: &object, draft, everything: false, edit: Some(&edit), read_attributes: &none })
            .await?;
        Ok(job.record_unrestored(id)?)
    }
}
