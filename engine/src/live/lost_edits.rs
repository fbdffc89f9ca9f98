//! Hand edits that another machine journaled under a key which the stack did not keep.

use backstay_journal::{HandEdit, Object, Properties, State};
use serde_json::{Value, json};

use crate::plan::Goal;
use crate::plan::edits::put;
use crate::provider::Failure;
use crate::session::Session;
use crate::value::{Diagnostic, marker};

/// Reads again each value that was left in place. One that was overwritten gives way to the template's, and its
/// resource counts as unread.
pub(crate) async fn read_again(session: &Session<'_>, state: &State, goal: &mut Goal) -> Result<(), Diagnostic> {
    let vault = &session.engine.vault;
    if vault.keys.require().is_err() {
        return Ok(());
    }
    let is_lost = |text: &str| marker::is_live(text) && vault.open(text).is_err();
    for (generation, edit) in &mut goal.edits {
        let [recorded, before, after] = [&edit.recorded, &edit.before, &edit.after].map(|it| json!(it.properties));
        if !marker::any_text(&before, &is_lost) && !marker::any_text(&after, &is_lost) {
            continue;
        }
        let object = state.objects.get(generation).filter(|object| object.is_usable());
        let written = object.iter().flat_map(|object| object.attempted.iter().chain([&object.settings]));
        let written: Vec<Value> = written.map(|settings| json!(settings.properties)).collect();
        let live = match object {
            Some(object) => read(session, object, edit).await?,
            None => None,
        };
        for (side, other) in [(&mut edit.before, &after), (&mut edit.after, &before)] {
            let place = Place { recorded: &recorded, other, written: written.iter().collect(), live: live.as_ref() };
            if !place.mend_map(&mut side.properties, &is_lost) {
                goal.unread.insert(*generation);
            }
        }
    }
    Ok(())
}

async fn read(session: &Session<'_>, object: &Object, edit: &HandEdit) -> Result<Option<Value>, Diagnostic> {
    let driver = session.catalog.of(object)?;
    let unreadable = |failure: Failure| {
        Diagnostic::general(format!("what was set by hand on `{}` cannot be read: {failure}", object.logical_id()))
    };
    let live = driver.with_retries(|| driver.read(object)).await.map_err(unreadable)?;
    let sealed = live.map(|live| live.sealed(&edit.recorded.properties, Clone::clone)).transpose();
    Ok(sealed.map_err(|error| unreadable(error.into()))?.map(Value::from))
}

/// What stands at one path.
struct Place<'a> {
    recorded: &'a Value,
    /// On the other side of the edit.
    other: &'a Value,
    /// In each of the settings that have been sent since.
    written: Vec<&'a Value>,
    live: Option<&'a Value>,
}

impl Place<'_> {
    /// Says whether all that was lost has been found.
    fn mend_map(&self, map: &mut Properties, is_lost: &dyn Fn(&str) -> bool) -> bool {
        let mut is_whole = true;
        for (key, mut value) in map.clone().into_iter().filter(|(_, value)| marker::any_text(value, is_lost)) {
            let place = Place {
                recorded: &self.recorded[&key],
                other: &self.other[&key],
                written: self.written.iter().map(|written| &written[&key]).collect(),
                live: self.live.map(|live| &live[&key]),
            };
            is_whole &= place.mend(&mut value, is_lost);
            put(map, &key, value);
        }
        is_whole
    }

    fn mend(&self, value: &mut Value, is_lost: &dyn Fn(&str) -> bool) -> bool {
        if let Value::Object(map) = value {
            return self.mend_map(map, is_lost);
        }
        // The two sides may have been sealed by different runs.
        let is_on_both_sides = marker::any_text(self.other, &marker::is_live);
        let is_kept = is_on_both_sides && self.written.iter().all(|written| *written == self.recorded);
        let found = self.live.filter(|_| is_kept);
        value.clone_from(found.unwrap_or(self.recorded));
        found.is_some()
    }
}
