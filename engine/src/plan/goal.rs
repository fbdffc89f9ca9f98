//! Where a run must end.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backstay_journal::{Bond, Condition, Generation, HandEdits, Object, State, Tags};

use super::Move;
use crate::readiness::Scheduled;
use crate::template::Blueprint;

/// Some logical ids, or all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Selection {
    pub all: bool,
    pub named: BTreeSet<String>,
}

impl Selection {
    pub fn all() -> Self {
        Self { all: true, named: BTreeSet::new() }
    }

    pub fn covers(&self, logical_id: &str) -> bool {
        self.all || self.named.contains(logical_id)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Forward,
    /// Towards an empty stack.
    Destroy,
    /// Back to the last committed revision.
    Undo,
}

#[derive(Clone, Default)]
pub(crate) struct Goal {
    pub direction: Direction,
    pub blueprint: Blueprint,
    pub tags: Tags,
    /// Objects whose recorded settings are wanted, unless something that they read had to be made again.
    pub restore: BTreeMap<String, Arc<Object>>,
    /// Objects that served these logical ids before, and should again if they can.
    pub earlier: BTreeMap<String, Generation>,
    /// Logical ids whose old resource may be deleted first, to free its name.
    pub replace: Selection,
    pub moves: Vec<Move>,
    /// Logical ids for which no call is to be made.
    pub orphans: BTreeSet<String>,
    /// What was changed by hand, and how much of it is to stay.
    pub edits: HandEdits,
    /// Objects that a refresh found deleted. The run records that first.
    pub vanished: BTreeSet<Generation>,
    /// What the run adopts. It records that first too.
    pub adopted: Vec<Arc<Object>>,
    /// The earlier revision that the goal is.
    pub returns_to: Option<u64>,
    /// Readiness checks, by logical id. Only a deploy has any.
    pub checks: BTreeMap<String, Scheduled>,
    /// What nothing in the stack needs may be left to become ready by itself.
    pub no_wait: bool,
}

impl Goal {
    pub fn forward(blueprint: Blueprint, tags: &Tags, state: &State) -> Self {
        let earlier = state.committed.objects.iter().map(|(id, object)| (id.clone(), object.generation)).collect();
        Self { blueprint, tags: tags.clone(), earlier, ..Self::default() }
    }

    pub fn undoes(&self) -> bool {
        self.direction == Direction::Undo
    }

    pub fn declares(&self, logical_id: &str) -> bool {
        self.blueprint.resources.contains_key(logical_id)
    }

    /// What stands for an orphaned logical id: its committed object, else the one that took its place, else the
    /// record of the one that is gone.
    pub fn orphan(&self, state: &State, logical_id: &str) -> Option<Arc<Object>> {
        let original = self.restore.get(logical_id).filter(|_| self.orphans.contains(logical_id))?;
        Some(state.objects.get(&original.generation).or(state.serving(logical_id)).unwrap_or(original).clone())
    }

    /// Whether leaving the object out undoes its adoption, which never deletes.
    pub fn gives_back(&self, state: &State, object: &Object) -> bool {
        object.is_adopted_since(self.returns_to.unwrap_or(state.committed.number))
    }

    /// A rollback does not bring back what someone else deleted.
    pub fn leaves_alone(&self, object: &Object) -> bool {
        self.undoes() && object.condition == Condition::Missing
    }

    /// Whether the object, which a run has moved to `logical_id`, is to go back to the id that it had.
    pub fn restores_elsewhere(&self, logical_id: &str, object: &Object) -> bool {
        let moved_in =
            object.established && self.restore.get(logical_id).is_none_or(|own| own.generation != object.generation);
        moved_in && self.restore.values().any(|original| original.generation == object.generation)
    }

    /// Whether the object needs an update even if its record fits.
    pub fn must_rewrite(&self, state: &State, object: &Object) -> bool {
        self.edits.get(&object.generation).is_some_and(|edit| edit.before != edit.after)
            || self.has_lost_footing(state, object)
    }

    /// Whether something that the object reads has been deleted. What the object had put there went with it, so
    /// all its settings must be written again, changed or not.
    pub fn has_lost_footing(&self, state: &State, object: &Object) -> bool {
        let mut read = object.placement.dependencies.iter().filter(|dependency| dependency.bond >= Bond::Reads);
        read.any(|dependency| {
            let read = state.objects.get(&dependency.on);
            read.is_none_or(|read| read.condition == Condition::Missing && !self.undoes())
        })
    }
}

/// For the run that undoes the one which met `edits`.
pub(crate) fn reversed(edits: &HandEdits) -> HandEdits {
    edits.iter().map(|(generation, edit)| (*generation, edit.reversed())).collect()
}
