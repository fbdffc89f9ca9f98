//! A committed revision as a goal. What the stack has forgotten is not its to make again, or to take back.

use std::sync::Arc;

use backstay_journal::{Object, Revision, State, Tags};

use super::goal::Records;
use super::{Goal, Kind};
use crate::session::heal;
use crate::template::Blueprint;
use crate::value::Diagnostic;

#[derive(Default)]
pub(crate) struct Recorded {
    pub blueprint: Blueprint,
    pub objects: Records,
    tags: Tags,
    left_out: Vec<String>,
}

impl Recorded {
    /// Before the first commit there is nothing.
    pub fn of(revision: &Revision, state: &State) -> Result<Self, Diagnostic> {
        let Some(target) = &revision.target else { return Ok(Self::default()) };
        let mut recorded = Self {
            blueprint: Blueprint::load(&target.blueprint)?,
            objects: revision.objects.clone(),
            tags: target.tags.clone(),
            left_out: Vec::new(),
        };
        recorded.objects.retain(|_, object| !state.forgotten.contains_key(&object.generation));
        let declared = recorded.blueprint.resources.keys();
        let forgotten: Vec<_> = declared.filter_map(|id| Some((id.clone(), forgotten(revision, state, id)?))).collect();
        for (id, object) in &forgotten {
            recorded.blueprint.resources.shift_remove(id);
            recorded.objects.remove(id);
            recorded.left_out.push(id.clone());
            let physical = &object.physical;
            recorded.blueprint.freeze(id, &|attribute| match attribute {
                None => Some(physical.reference.0.as_str().into()),
                Some(name) => heal::recorded(&physical.attributes, name).cloned(),
            });
        }
        if let Some(id) = recorded.left_out.iter().find(|id| recorded.blueprint.refers_to(id)) {
            let message = format!("revision {} reads an attribute of the forgotten `{id}`", revision.number);
            return Err(Diagnostic::general(message).with_hint(format!("`backstay import` takes `{id}` back")));
        }
        Ok(recorded)
    }

    pub fn goal(self, kind: impl FnOnce(Records) -> Kind) -> Goal {
        Goal { forgotten: self.left_out, ..Goal::new(kind(self.objects), self.blueprint, self.tags) }
    }
}

/// The forgotten resource that stood at a logical id in `revision` or after it, unless a later commit has filled the id.
fn forgotten<'a>(revision: &Revision, state: &'a State, logical_id: &str) -> Option<&'a Arc<Object>> {
    if state.committed.objects.get(logical_id).is_some_and(|now| !state.forgotten.contains_key(&now.generation)) {
        return None;
    }
    let then = revision.objects.get(logical_id).map(|object| object.generation);
    let is_successor = |object: &&Arc<Object>| object.logical_id() == logical_id && Some(object.generation) > then;
    state.forgotten.values().rfind(is_successor).or_else(|| state.forgotten.get(&then?))
}
