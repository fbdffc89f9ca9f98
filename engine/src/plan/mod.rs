//! One planner for deploy, destroy and rollback: from a [`Goal`] and the state to a graph of steps.
//!
//! Small passes make the plan. `steps` gives each logical id an object and says what that needs. `room` finds the
//! objects that are in the way and must be deleted first, after which `steps` runs again. `disposal` says what becomes
//! of the rest, `order` draws the graph, and `preview` describes it all. `moves` and `captures` each add a rule to
//! which object may serve.

mod access;
mod captures;
mod custom;
mod differences;
mod disposal;
mod fit;
mod follow;
mod goal;
mod moves;
mod order;
mod preview;
mod room;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backstay_journal::{ChangeType, Disposal, Generation, Object, Outputs, State};
use indexmap::IndexMap;
use petgraph::graph::DiGraph;

pub use access::Access;
use captures::{Captures, Prunes};
pub(crate) use captures::{Staleness, is_capture};
pub use differences::{compare, differences_of};
pub(crate) use fit::{Fit, Need, Wanted, are_distinct, is_known};
pub use goal::{Direction, Selection};
pub(crate) use goal::{Goal, reversed};
pub use moves::Move;
use moves::Moves;
pub use preview::{Change, OutputChange, Preview, Undoing};

use crate::diagnostic::Diagnostic;
use crate::driver::Driver;
use crate::provider::Claim;
use crate::session::Session;

pub(crate) const NESTED_STACK: &str = "AWS::CloudFormation::Stack";

pub(crate) struct Plan {
    pub goal: Goal,
    /// Dependencies first.
    pub steps: IndexMap<String, Step>,
    pub clears: Clears,
    /// For every object that may be left without a logical id.
    pub disposals: BTreeMap<Generation, Disposal>,
    /// An edge runs from what must be done first.
    pub graph: DiGraph<Task, ()>,
    pub preview: Preview,
}

#[derive(Clone, Debug)]
pub(crate) enum Task {
    /// Make a logical id what the goal wants.
    Put(String),
    /// Delete an object that is in the way.
    Clear(Generation),
    /// Delete a route that no longer serves, before its API's deployment is taken.
    Prune(Generation),
}

/// What one logical id needs, at worst.
pub(crate) struct Step {
    pub wanted: Wanted,
    /// The wanted properties are recorded ones, which need no evaluation.
    pub literal: bool,
    pub dependencies: BTreeSet<String>,
    /// The object that is to serve, unless it turns out not to fit.
    pub subject: Option<Arc<Object>>,
    /// The object that has been serving.
    pub predecessor: Option<Arc<Object>>,
    pub fit: Fit,
    pub staleness: Staleness,
    /// The driver of a new object if one may be needed, else the subject's.
    pub driver: Driver,
    pub claims: Vec<Claim>,
}

/// The objects that are deleted before the commit, each with the steps that it is in the way of.
pub(crate) type Clears = BTreeMap<Generation, BTreeSet<Obstacle>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Obstacle {
    pub to: String,
    /// What is in the step's way: the cleared object, or one that it is anchored to.
    pub holder: Generation,
    /// False if values that are not known yet could show that it is not in the way.
    pub certain: bool,
}

impl Step {
    pub fn subject_is(&self, generation: Generation) -> bool {
        self.subject.as_ref().is_some_and(|subject| subject.generation == generation)
    }

    /// What the step is called if it turns out to have this need.
    pub fn change_type(&self, need: Need) -> Option<ChangeType> {
        let replaces = self.predecessor.as_ref().is_some_and(|predecessor| predecessor.is_usable());
        let Some(subject) = self.subject.as_ref().filter(|_| need < Need::Create) else {
            return Some(if replaces { ChangeType::Replace } else { ChangeType::Create });
        };
        if subject.logical_id() != self.wanted.logical_id {
            Some(ChangeType::Move)
        } else if self.predecessor.as_ref().is_some_and(|predecessor| predecessor.generation == subject.generation) {
            let placement = &subject.placement;
            let same_policies = placement.deletion_policy == self.wanted.deletion_policy
                && placement.update_replace_policy == self.wanted.update_replace_policy;
            (need == Need::Update || !same_policies).then_some(ChangeType::Update)
        } else if replaces {
            Some(ChangeType::Replace)
        } else {
            Some(if subject.established { ChangeType::Adopt } else { ChangeType::Create })
        }
    }
}

/// What every pass reads.
struct Planner<'a> {
    session: &'a Session<'a>,
    state: &'a State,
    goal: &'a Goal,
    captures: Captures,
}

/// The steps that one round of planning gives.
struct Draft {
    steps: IndexMap<String, Step>,
    outputs: Outputs,
    moves: Moves,
}

impl Plan {
    pub async fn make(session: &Session<'_>, state: &State, goal: Goal) -> Result<Self, Vec<Diagnostic>> {
        session.catalog.load(state, goal.blueprint.resources.values().map(|each| each.type_name.as_str())).await;
        let captures = Captures::of(&goal.blueprint, &session.engine.vault);
        let planner = Planner { session, state, goal: &goal, captures };
        let mut clears = Clears::new();
        // Each round can only add objects to be cleared, so this ends.
        let (draft, handovers) = loop {
            let draft = planner.draft(&clears).await?;
            let before = clears.clone();
            let handovers = planner.make_room(&draft.steps, &mut clears)?;
            if clears == before {
                break (draft, handovers);
            }
        };
        for step in draft.steps.values().filter(|step| step.fit.need > Need::Nothing) {
            let locked = |error| {
                Diagnostic::error(&step.wanted.span, format!("`{}` cannot be written: {error}", step.wanted.logical_id))
            };
            session.engine.vault.check_opens(&step.wanted.properties).map_err(|error| vec![locked(error)])?;
        }
        let disposals = planner.disposals(&draft.steps, &clears)?;
        draft.moves.check_attached(&draft.steps, &disposals)?;
        let prunes: Prunes = planner.prunes(&draft.steps, &disposals);
        let graph = order::draw(state, &draft.steps, &clears, &prunes, &handovers).map_err(|one| vec![one])?;
        let deleted_first = clears.keys().chain(prunes.keys()).copied().collect();
        let preview = planner.preview(&draft, &deleted_first, &disposals);
        Ok(Self { goal, steps: draft.steps, clears, disposals, graph, preview })
    }

    /// Whether there is nothing to apply and nothing new to commit.
    pub fn is_idle(&self, state: &State) -> bool {
        self.preview.changes.is_empty() && self.preview.output_changes.is_empty() && self.disposals == state.disposals
    }
}
