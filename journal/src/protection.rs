//! Protection belongs to a logical id, so it outlives a re-creation, and that of a nested stack covers what is in it.

use std::collections::BTreeMap;

use crate::object::is_within_stack;
use crate::state::State;

impl State {
    /// The innermost rule decides.
    fn protects(&self, logical_id: &str) -> bool {
        let mut outwards = std::iter::successors(Some(logical_id), |id| Some(id.rsplit_once('/')?.0));
        outwards.find_map(|id| self.protection.get(id).copied()).unwrap_or(false)
    }

    pub(crate) fn protect(&mut self, logical_id: &str, on: bool) {
        self.protection.retain(|id, _| !is_within_stack(id, logical_id));
        if on || self.protects(logical_id) {
            self.protection.insert(logical_id.to_owned(), on);
        }
        self.mark_protected();
    }

    /// For the end of a run, while `committed` is still the revision before it.
    pub(crate) fn move_protection(&mut self) {
        let mut moved = BTreeMap::new();
        for (old, object) in &self.committed.objects {
            let now = self.objects.get(&object.generation).filter(|now| self.is_current(now));
            let Some(new) = now.map(|now| now.logical_id().to_owned()).filter(|new| new != old) else { continue };
            let rule = self.protection.remove(old).or(self.protected.contains(&object.generation).then_some(true));
            moved.extend(rule.map(|on| (new, on)));
        }
        self.protection.extend(moved);
    }

    /// Only committed objects are protected: what a run has made, its rollback must be able to delete.
    pub(crate) fn mark_protected(&mut self) {
        let covered = self.committed.objects.iter().filter(|(id, _)| self.protects(id));
        self.protected = covered.map(|(_, it)| it.generation).filter(|it| self.objects.contains_key(it)).collect();
    }
}
