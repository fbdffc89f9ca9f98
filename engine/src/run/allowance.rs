//! Holds a plan that was made again to what was shown of it: to a saved plan, or to one made before its imports were known.

use std::collections::BTreeSet;

use backstay_journal::ChangeType;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::plan::Plan;
use crate::progress::{Change, Preview};
use crate::session::Refusal;
use crate::value::{is_within, marker};

/// The most that a saved plan lets be done to one logical id.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Allowance {
    action: ChangeType,
    deletes_first: bool,
    loses_data: bool,
    /// What the resource was to be given, with markers for secrets and for what was not known.
    properties: Value,
    /// A digest of each hand edit that was shown to be overwritten.
    overwrites: BTreeSet<String>,
}

impl Allowance {
    pub fn of(plan: &Plan, change: &Change) -> Self {
        let &Change { action, deletes_first, loses_data, .. } = change;
        let overwrites = overwrites(plan, change);
        Self { action, deletes_first, loses_data, properties: properties(plan, change), overwrites }
    }

    pub fn covers(&self, plan: &Plan, needed: &Change) -> bool {
        let lesser = (self.action, needed.action) == (ChangeType::Replace, ChangeType::Update);
        (self.action == needed.action || lesser)
            && risks_at_most(needed, self.deletes_first, self.loses_data)
            && foresees(&self.properties, &properties(plan, needed))
    }

    pub fn covers_overwrites(&self, plan: &Plan, needed: &Change) -> bool {
        overwrites(plan, needed).is_subset(&self.overwrites)
    }
}

/// What was uncertain for want of an import may turn out as any action, but as no more of a risk.
pub(super) fn check_within(now: &Preview, shown: &Preview) -> Result<(), Refusal> {
    let covered = |needed: &&Change| {
        shown.changes.iter().chain(&shown.leftovers).any(|shown| {
            let enough = shown.action == needed.action || !shown.certain || needed.action == ChangeType::Move;
            shown.id == needed.id && enough && risks_at_most(needed, shown.deletes_first, shown.loses_data)
        })
    };
    match now.changes.iter().chain(&now.leftovers).find(|needed| !covered(needed)) {
        None => Ok(()),
        Some(needed) => Err(Refusal::new(
            format!("`{}` needs more than the plan showed, now that its imports are known", needed.id),
            "deploy the stacks that it imports from first",
        )),
    }
}

fn risks_at_most(change: &Change, deletes_first: bool, loses_data: bool) -> bool {
    change.deletes_first <= deletes_first && change.loses_data <= loses_data
}

fn properties(plan: &Plan, change: &Change) -> Value {
    plan.steps.get(&change.id).map(|step| step.desired.properties.clone()).into()
}

fn overwrites(plan: &Plan, change: &Change) -> BTreeSet<String> {
    let digest = |path: &String| {
        let there = change.differences.iter().filter(|it| is_within(&it.path, path) || is_within(path, &it.path));
        let found: Value = there.map(|difference| difference.expected.clone()).collect();
        let secret = marker::any_text(&found, &|text| text == marker::MASK).then(|| checksum(plan, change, path));
        STANDARD.encode(Sha256::digest(format!("{path}={found}{:?}", secret.flatten())))
    };
    change.overwrites.iter().map(digest).collect()
}

/// Of the live property that `path` is in. Two bytes show that a secret has changed, and are too few to guess it by.
fn checksum(plan: &Plan, change: &Change, path: &str) -> Option<[u8; 2]> {
    let step = plan.steps.get(&change.id)?;
    let live = step.driver.clear(&plan.goal.edits.get(&step.subject.as_ref()?.generation)?.before.properties);
    let (_, value) = live.iter().find(|(key, _)| is_within(path, key))?;
    Sha256::digest(value.to_string()).first_chunk().copied()
}

fn foresees(planned: &Value, now: &Value) -> bool {
    match (planned, now) {
        (Value::String(text), _) if text == marker::UNKNOWN => true,
        (Value::Object(before), Value::Object(after)) => {
            before.keys().chain(after.keys()).all(|key| foresees(&planned[key], &now[key]))
        }
        (Value::Array(before), Value::Array(after)) => {
            before.len() == after.len() && before.iter().zip(after).all(|(planned, now)| foresees(planned, now))
        }
        _ => planned == now,
    }
}
