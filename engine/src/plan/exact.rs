//! What a return to an earlier state must bring back besides the recorded settings, and what it cannot.

use backstay_journal::{HandEdit, Object, Settings, State};
use serde_json::Value;

use super::{Action, Goal, Kind, Step};
use crate::session::Driver;

/// Marks an update that goes back.
pub(crate) struct WayBack {
    /// As it is stored.
    pub image: Option<Value>,
}

impl Goal {
    /// Whether giving `object` these settings returns it to an earlier state. Only a rollback of the run that
    /// overwrote a volatile value brings it back unasked. Otherwise the template must change it.
    pub fn way_back(&self, state: &State, object: &Object, desired: &Settings, driver: &Driver) -> Option<WayBack> {
        let generation = &object.generation;
        let noted = state.run.as_ref().and_then(|run| run.images.get(generation)).cloned();
        let differs = |settings: &Settings| {
            let [previous, desired] = [settings, desired].map(|side| driver.clear(&side.properties));
            !driver.schema.volatile_changes(&previous, &desired).is_empty()
        };
        let changes = || object.attempted.iter().chain([&object.settings]).any(differs);
        match self.kind {
            Kind::Rollback { .. } => Some(WayBack { image: noted }),
            Kind::RollbackTo { .. } => {
                let returns_edit = self.edits.get(generation).is_some_and(|edit| edit.before != edit.after);
                Some(WayBack { image: self.images.get(generation).filter(|_| returns_edit || changes()).cloned() })
            }
            // After a failed run, a deploy may ask for the committed value again.
            _ => {
                let image = noted?;
                let committed = state.committed.objects.values().find(|it| it.generation == *generation)?;
                (changes() && !differs(&committed.settings)).then_some(WayBack { image: Some(image) })
            }
        }
    }

    /// What had been changed by hand on the resource that `object` was made to stand for.
    pub fn inherited_edit(&self, object: &Object) -> Option<HandEdit> {
        let (Kind::Rollback { restore: records, .. } | Kind::RollbackTo { objects: records, .. }) = &self.kind else {
            return None;
        };
        let original = records.get(object.logical_id()).filter(|it| it.resource_type == object.resource_type)?;
        let edit = self.edits.get(&original.generation).filter(|edit| edit.after != edit.recorded)?;
        (!object.established && object.is_usable()).then(|| HandEdit { before: edit.recorded.clone(), ..edit.clone() })
    }

    /// Whether the object needs an update for something that its record does not show.
    pub(super) fn has_more_to_restore(&self, state: &State, object: &Object) -> bool {
        let is_noted = state.run.as_ref().is_some_and(|run| run.images.contains_key(&object.generation));
        (self.undoes() && is_noted) || self.inherited_edit(object).is_some()
    }
}

/// The properties that stay as they are on the way back from `later` to `earlier`. If that `is_at_once`, a change that
/// was left for the maintenance window can still be called off.
pub(crate) fn left_out(driver: &Driver, earlier: &Settings, later: &Settings, is_at_once: bool) -> Vec<&'static str> {
    let [earlier, later] = [earlier, later].map(|side| driver.clear(&side.properties));
    if is_at_once && later.get("ApplyImmediately") == Some(&Value::Bool(false)) {
        return Vec::new();
    }
    driver.schema.one_way(&earlier, &later)
}

impl Step {
    /// What the user must know of this step's volatile values and one-way changes.
    pub fn caveats(&self, goal: &Goal, state: &State) -> Vec<String> {
        let id = &self.desired.logical_id;
        let driver = &self.driver;
        let Some(object) = self.subject.as_ref().filter(|_| self.diff.action < Action::Create) else {
            let is_emptied = goal.undoes() && self.diff.certain && driver.schema.is_stateful();
            return Vec::from_iter(is_emptied.then(|| format!("{id} is made again, without the data that it held.")));
        };
        let desired = self.desired.settings_on(object, driver);
        if object.is_being_adopted(state.committed.number) {
            let mut found = object.settings.properties.clone();
            driver.schema.hold_unreadable(&mut found, &desired.properties);
            let mut held = driver.schema.volatile();
            held.retain(|path| {
                !path.values(&found).is_empty() && path.values(&found) == path.values(&desired.properties)
            });
            let note =
                |path| format!("{id} keeps its live {path}, which is written only when the template changes it.");
            return held.into_iter().map(note).collect();
        }
        if self.diff.action == Action::Nothing {
            return Vec::new();
        }
        let back = goal.way_back(state, object, &desired, driver);
        let now = object.attempted.last().unwrap_or(&object.settings);
        let [old, new] = [now, &desired].map(|side| driver.clear(&side.properties));
        let written = driver.schema.credential_changes(&old, &new).into_iter().map(|path| match &back {
            Some(WayBack { image: Some(_) }) => format!("{id} gets back the value that it had before {path} changed."),
            Some(_) => format!("{id} goes back to the earlier template's {path}. The live value could not be read."),
            None if self.diff.certain => format!("{id} gets a new {path}, over any that was rotated or set by hand."),
            None => format!("If its {path} changes, {id} gets that over any that was rotated or set by hand."),
        });
        let left = if back.is_some() { left_out(driver, &desired, now, goal.undoes()) } else { Vec::new() };
        let left = left.into_iter().map(|key| format!("{id} keeps any change to {key}: AWS cannot take that back."));
        let lasting = driver.schema.one_way(&old, &new).into_iter().filter(|_| !goal.undoes());
        let lasting =
            lasting.map(|key| format!("AWS cannot take back the change to {key} of {id}, nor can a rollback."));
        written.chain(left).chain(lasting).collect()
    }
}
