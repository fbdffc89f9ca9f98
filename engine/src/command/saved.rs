//! Plans that are reviewed first and applied later. Secrets in them are sealed, as in the journal.

use std::collections::BTreeMap;

use backstay_journal::{RunKind, Stack, State, Target, WrappedKey};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::allowance::Allowance;
use super::{DeployOptions, Engine, Report};
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::plan::{Change, Goal, Move, Plan, Selection};
use crate::template::Blueprint;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SavedPlan {
    backstay_plan: u32,
    pub stack: Stack,
    /// The journal's last record when the plan was made.
    sequence: u64,
    wrapped_key: Option<WrappedKey>,
    target: Target,
    replace: Selection,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    moves: Vec<Move>,
    changes: BTreeMap<String, Allowance>,
}

impl SavedPlan {
    pub(super) fn new(engine: &Engine, stack: Stack, state: &State, plan: &Plan) -> Result<Self, Error> {
        Ok(Self {
            backstay_plan: FORMAT,
            stack,
            sequence: state.sequence,
            wrapped_key: engine.vault.wrapped_key().cloned(),
            target: Target {
                blueprint: plan.goal.blueprint.store(&engine.vault)?,
                tags: plan.goal.tags.clone(),
                ..Target::default()
            },
            replace: plan.goal.replace.clone(),
            moves: plan.goal.moves.clone(),
            changes: plan
                .preview
                .changes
                .iter()
                .map(|change| (change.id.clone(), Allowance::of(plan, change)))
                .collect(),
        })
    }

    /// The stored blueprint.
    pub fn blueprint(&self) -> &Value {
        &self.target.blueprint
    }

    pub fn encode(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// The reasons quote nothing from the file.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let refuse = |problem: &str| {
            Diagnostic::general(format!("{name} {problem}")).with_hint("`backstay plan --out FILE` saves one")
        };
        let document: Value = serde_json::from_slice(bytes).unwrap_or_default();
        match document["backstayPlan"].as_u64() {
            None => Err(refuse("is not a saved plan")),
            Some(format) if format > FORMAT.into() => Err(refuse("was saved by a newer backstay")),
            Some(_) => serde_path_to_error::deserialize(document)
                .map_err(|error| refuse(&format!("is damaged at `{}`", error.path()))),
        }
    }

    /// The same template can need more later, as when a secret has been rotated.
    pub(super) fn check(&self, plan: &Plan) -> Result<(), Error> {
        let exceeds =
            |change: &&Change| !self.changes.get(&change.id).is_some_and(|allowed| allowed.covers(plan, change));
        let ids: Vec<&str> = plan.preview.changes.iter().filter(exceeds).map(|change| change.id.as_str()).collect();
        if ids.is_empty() {
            return Ok(());
        }
        Err(stale(&format!("it would now do more than it showed, to {}", ids.join(", "))))
    }
}

fn stale(reason: &str) -> Error {
    Error::refused(format!("the saved plan was not applied: {reason}"), "make a new plan, and review that")
}

impl Engine {
    /// Deploys what was saved, if the state has not moved and no more is needed than was shown.
    pub async fn deploy_saved(&self, saved: &SavedPlan, options: DeployOptions<'_>) -> Result<Report, Error> {
        let place = self.cloud.environment();
        let Stack { name, account, region, .. } = &saved.stack;
        if [name, account, region] != [&self.stack_name, &place.account, &place.region] {
            return Err(stale(&format!("it is for the stack {name} in account {account}, {region}")));
        }
        if saved.wrapped_key.is_some() {
            self.fetch_key(saved.wrapped_key.as_ref()).await;
        }
        self.locked(async |run| {
            run.refuse_in_window()?;
            let moved = |state: &State| {
                state.sequence != saved.sequence || state.stack.as_ref().is_some_and(|stack| *stack != saved.stack)
            };
            if run.state(moved) {
                return Err(stale("the state has changed since it was made"));
            }
            let blueprint = Blueprint::load(&saved.target.blueprint)?;
            self.vault.name_parameters(&blueprint.parameters);
            self.vault.check_recalled()?;
            let goal = Goal {
                replace: saved.replace.clone(),
                moves: saved.moves.clone(),
                ..run.state(|state| Goal::forward(blueprint, &saved.target.tags, state))
            };
            let options = DeployOptions { within: Some(saved), ..options };
            run.advance(RunKind::Deploy, Some(saved.stack.clone()), goal, &options).await
        })
        .await
    }
}
