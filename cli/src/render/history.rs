//! The past of a stack, and the state as it is stored.

use backstay_engine::value::marker::{mask, mask_identifier};
use backstay_journal::history::Entry;
use backstay_journal::{Event, Record, State};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::report::{outputs_json, standing};
use super::{Terminal, inert, table};
use crate::backend::StackKey;
use crate::exit::Outcome;

/// Beyond this, a run's changes are only counted.
const CHANGES_LISTED: usize = 4;

impl Terminal {
    pub fn history(&self, stack: &str, entries: &[Entry]) -> Outcome {
        let row = |entry: &Entry| {
            let listed =
                entry.changes.iter().take(CHANGES_LISTED).map(|(id, action)| format!("{} {id}", action.name()));
            let more = entry.changes.len().checked_sub(CHANGES_LISTED + 1).map(|more| format!("and {} more", more + 1));
            let cells = [
                entry.revision.map_or("-".to_owned(), |revision| revision.to_string()),
                seconds(entry.began),
                word(entry.kind),
                word(entry.ending),
                entry.actor.name.clone(),
                entry.actor.git_commit.as_deref().unwrap_or("-").chars().take(8).collect(),
                listed.chain(more).collect::<Vec<_>>().join(", "),
            ];
            cells.map(|cell| inert(&cell)).to_vec()
        };
        let heading = ["REVISION", "BEGAN", "RUN", "ENDED", "BY", "COMMIT", "CHANGES"].map(str::to_owned).to_vec();
        let rows: Vec<_> = std::iter::once(heading).chain(entries.iter().map(row)).collect();
        let entry = |entry: &Entry| {
            json!({
                "revision": entry.revision,
                "kind": entry.kind,
                "outcome": entry.ending,
                "began": entry.began,
                "ended": entry.ended,
                "actor": entry.actor.name,
                "ciJob": entry.actor.ci_job,
                "gitCommit": entry.actor.git_commit,
                "changes": entry.changes.iter().map(|(id, action)| json!({"id": id, "action": action})).collect::<Value>(),
                "error": entry.error.as_ref().map(|error| self.vault.redact(error)),
            })
        };
        Outcome::done(
            table("", &rows),
            json!({"stack": stack, "history": entries.iter().map(entry).collect::<Value>()}),
        )
    }

    pub fn events(&self, stack: &str, records: &[Record]) -> Outcome {
        let told: Vec<_> = records.iter().filter_map(|record| Some((record, tell(&record.event)?))).collect();
        let row = |(record, (event, id, detail)): &(&Record, Told)| {
            vec![seconds(record.at), event.clone(), inert(id.unwrap_or_default()), self.phrase(detail)]
        };
        let entry = |(record, (event, id, detail)): &(&Record, Told)| json!({"seq": record.seq, "at": record.at, "event": event, "id": id, "detail": detail});
        let events: Value = told.iter().map(entry).collect();
        Outcome::done(table("", &told.iter().map(row).collect::<Vec<_>>()), json!({"stack": stack, "events": events}))
    }

    /// `None` for a journal that cannot be read.
    pub fn stacks(&self, stacks: &[(StackKey, Option<State>)]) -> Outcome {
        if stacks.is_empty() {
            self.say("The state has no stacks.");
        }
        let entry = |(key, state): &(StackKey, Option<State>)| {
            json!({
                "stack": key.name,
                "account": key.account,
                "region": key.region,
                "revision": state.as_ref().map(|state| state.committed.number),
                "resources": state.as_ref().map(|state| state.current.len()),
                "status": state.as_ref().map_or("unreadable", status),
            })
        };
        let entries: Vec<Value> = stacks.iter().map(entry).collect();
        let columns = ["stack", "account", "region", "revision", "resources", "status"];
        let cell = |value: &Value| inert(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let heading = entries.first().map(|_| columns.map(str::to_uppercase).to_vec());
        let rows: Vec<_> = heading
            .into_iter()
            .chain(entries.iter().map(|entry| columns.map(|column| cell(&entry[column])).to_vec()))
            .collect();
        Outcome::done(table("", &rows), json!({"stacks": entries}))
    }

    /// One document in both forms, with secrets masked.
    pub fn state(&self, key: &StackKey, state: &State, id: Option<&str>) -> Outcome {
        let objects =
            state.objects.values().filter(|object| id.is_none_or(|id| object.logical_id() == id)).map(|object| {
                json!({
                    "id": object.logical_id(),
                    "type": object.resource_type,
                    "physicalId": mask_identifier(&object.physical.identifier),
                    "status": standing(state, object),
                    "record": mask(&json!(object)),
                })
            });
        let document = json!({
            "stack": key.name,
            "account": key.account,
            "region": key.region,
            "revision": state.committed.number,
            "status": status(state),
            "protected": state.stack_protected,
            "outputs": outputs_json(&state.committed.outputs),
            "resources": objects.collect::<Value>(),
        });
        Outcome::done(super::inert_json(&self.redacted(&document)), document)
    }
}

fn status(state: &State) -> &'static str {
    match &state.run {
        _ if state.relocated.is_some() => "moved",
        Some(_) if state.window().is_some() => "awaiting-commit",
        Some(_) => "unfinished",
        None if state.pending_deletes().next().is_some() => "pending-deletes",
        None if state.is_vacant() => "empty",
        None => "settled",
    }
}

/// What happened, to which logical id, and the details.
type Told<'a> = (String, Option<&'a str>, String);

fn tell(event: &Event) -> Option<Told<'_>> {
    let stack = |event: &str, detail: String| (event.to_owned(), None, detail);
    Some(match event {
        Event::Began(began) => stack(&format!("{}-began", word(began.kind)), format!("by {}", began.actor)),
        Event::Intent(intent) => (
            format!("{}-started", word(intent.operation)),
            Some(&intent.placement.logical_id),
            intent.resource_type.clone(),
        ),
        Event::Done(done) => (
            format!("{}-done", word(done.operation)),
            Some(&done.logical_id),
            mask_identifier(&done.physical.identifier),
        ),
        Event::Failed(failed) => (
            format!("{}-{}", word(failed.operation), word(failed.outcome)),
            Some(&failed.logical_id),
            failed.error.clone(),
        ),
        Event::Found { physical, .. } => stack("found", mask_identifier(&physical.identifier)),
        Event::Adopted(object) => stack("adopted", mask_identifier(&object.physical.identifier)),
        Event::Noticed { .. } => stack("noticed", "a change made by hand".to_owned()),
        Event::Applied(_) | Event::Prepared(_) => stack("applied", "waiting to be committed".to_owned()),
        Event::Committed(closing) => stack("committed", format!("revision {}", closing.revision)),
        Event::RolledBack(closing) => stack("rolled-back", format!("to revision {}", closing.revision)),
        Event::Relocated { to } => stack("state-moved", to.clone().unwrap_or_else(|| "here".to_owned())),
        _ => return None,
    })
}

/// The name that the journal has for a variant.
pub(super) fn word(variant: impl Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().to_owned()
}

fn seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}
