//! Plans that are reviewed first and applied later. Secrets in them are sealed, as in the journal.

use std::collections::BTreeMap;

use async_trait::async_trait;
use backstay_journal::{Stack, State, Target, WrappedKey};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::plan::{Goal, Kind, Move, Plan, Selection};
use crate::progress::{Change, Preview};
use crate::run::allowance::Allowance;
use crate::run::{self, Compiling, Input, Options, PlannedStack, StackRequest};
use crate::session::{Engine, Refusal};
use crate::value::Diagnostic;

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
    fn new(PlannedStack { session, stack, state, plan, .. }: &PlannedStack<'_>) -> Result<Self, Refusal> {
        let engine = session.engine;
        Ok(Self {
            backstay_plan: FORMAT,
            stack: stack.clone(),
            sequence: state.sequence,
            wrapped_key: engine.vault.wrapped_key().cloned(),
            target: Target {
                blueprint: plan.goal.blueprint.store(&engine.vault)?,
                tags: plan.goal.tags.clone(),
                ..Target::default()
            },
            replace: plan.goal.replace().clone(),
            moves: plan.goal.moves().to_vec(),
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
}

/// A dry run, and the same in a form that [`deploy_saved`] applies.
pub async fn save_plan(request: StackRequest<'_>, options: &Options<'_>) -> Result<(Preview, SavedPlan), Refusal> {
    Ok(run::rehearse(&[request], options, |stack| Ok((run::preview(stack), SavedPlan::new(stack)?))).await?.remove(0))
}

/// Deploys what was saved, if the state has not moved and no more is needed than was shown.
pub async fn deploy_saved<'a>(engine: &'a Engine, saved: &'a SavedPlan) -> Result<StackRequest<'a>, Refusal> {
    if saved.stack.key() != engine.key() {
        let Stack { name, account, region, .. } = &saved.stack;
        return Err(stale(&format!("it is for the stack {name} in account {account}, {region}")));
    }
    if saved.wrapped_key.is_some() {
        engine.fetch_key(saved.wrapped_key.as_ref()).await;
    }
    Ok(StackRequest::new(engine, saved))
}

#[async_trait(?Send)]
impl Input for &SavedPlan {
    fn admit(&self, _: &Engine, state: &State) -> Result<(), Refusal> {
        let has_moved =
            state.sequence != self.sequence || state.stack.as_ref().is_some_and(|stack| *stack != self.stack);
        if has_moved { Err(stale("the state has changed since it was made")) } else { Ok(()) }
    }

    fn stack_id(&self) -> Option<&str> {
        Some(&self.stack.id)
    }

    async fn goal(&self, at: &Compiling<'_>) -> Result<Goal, Refusal> {
        let kind = Kind::Deploy { replace: self.replace.clone(), moves: self.moves.clone() };
        let goal = Goal::recorded(kind, Some(&self.target))?;
        at.session.engine.vault.name_parameters(&goal.blueprint.parameters);
        at.session.engine.vault.check_recalled()?;
        Ok(goal)
    }

    /// The same template can need more later, as when a secret has been rotated.
    fn review(&self, plan: Plan, _: &State) -> Result<Plan, Refusal> {
        let exceeds =
            |change: &&Change| !self.changes.get(&change.id).is_some_and(|allowed| allowed.covers(&plan, change));
        let ids: Vec<&str> = plan.preview.changes.iter().filter(exceeds).map(|change| change.id.as_str()).collect();
        if ids.is_empty() {
            Ok(plan)
        } else {
            Err(stale(&format!("it would now do more than it showed, to {}", ids.join(", "))))
        }
    }
}

fn stale(reason: &str) -> Refusal {
    Refusal::new(format!("the saved plan was not applied: {reason}"), "make a new plan, and review that")
}
