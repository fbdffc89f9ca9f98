//! The state as it is stored: the list of its stacks, and the records of one.

use backstay_engine::value::marker::{mask, mask_identifier};
use backstay_journal::State;
use serde::Serialize;
use serde_json::Value;

use super::report::{outputs_document, standing};
use super::{Terminal, inert, inert_json, table};
use crate::backend::StackKey;
use crate::document::{Named, Outputs, to_json};
use crate::exit::Outcome;

#[derive(Serialize)]
struct Listing<'a> {
    stacks: Vec<Listed<'a>>,
}

#[derive(Serialize)]
struct Listed<'a> {
    stack: &'a str,
    account: &'a str,
    region: &'a str,
    revision: Option<u64>,
    resources: Option<usize>,
    status: &'static str,
}

#[derive(Serialize)]
struct Stored<'a> {
    stack: &'a str,
    account: &'a str,
    region: &'a str,
    revision: u64,
    status: &'static str,
    protected: bool,
    outputs: Outputs,
    resources: Vec<StoredResource>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StoredResource {
    #[serde(flatten)]
    name: Named,
    physical_id: String,
    status: &'static str,
    record: Value,
}

/// The state is `None` for a journal that cannot be read.
pub fn stacks(terminal: &Terminal, stacks: &[(StackKey, Option<State>)]) -> Outcome {
    if stacks.is_empty() {
        terminal.say("The state has no stacks.");
    }
    let listed = stacks.iter().map(|(key, state)| Listed {
        stack: &key.name,
        account: &key.account,
        region: &key.region,
        revision: state.as_ref().map(|state| state.committed.number),
        resources: state.as_ref().map(|state| state.current.len()),
        status: state.as_ref().map_or("unreadable", status),
    });
    let stacks: Vec<_> = listed.collect();
    let row = |each: &Listed<'_>| {
        let revision = to_json(&each.revision).to_string();
        let resources = to_json(&each.resources).to_string();
        [each.stack, each.account, each.region, &revision, &resources, each.status].map(inert).to_vec()
    };
    let columns = ["STACK", "ACCOUNT", "REGION", "REVISION", "RESOURCES", "STATUS"];
    let heading = stacks.first().map(|_| columns.map(str::to_owned).to_vec());
    let rows: Vec<_> = heading.into_iter().chain(stacks.iter().map(row)).collect();
    Outcome::done(table("", &rows), Listing { stacks })
}

/// One document in both forms, with secrets masked.
pub fn state(key: &StackKey, state: &State, id: Option<&str>) -> Outcome {
    let objects = state.objects.values().filter(|object| id.is_none_or(|id| object.logical_id() == id));
    let resources = objects.map(|object| StoredResource {
        name: Named::new(object.logical_id(), &object.resource_type),
        physical_id: mask_identifier(&object.physical.identifier),
        status: standing(state, object),
        record: mask(&to_json(object)),
    });
    let stored = Stored {
        stack: &key.name,
        account: &key.account,
        region: &key.region,
        revision: state.committed.number,
        status: status(state),
        protected: state.stack_protected,
        outputs: outputs_document(&state.committed.outputs),
        resources: resources.collect(),
    };
    Outcome::done(inert_json(&to_json(&stored)), stored)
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
