//! What cannot be compiled until some resources are made, and what compiling asks of the plan.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::{Blueprint, Node};

/// The part of a template that a blueprint leaves to a later stage. A blueprint that has any is never committed.
#[derive(Clone, Debug, Default)]
pub struct Deferred {
    /// Logical ids. That of a nested stack stands for all that the blueprint lacks of it.
    pub ids: BTreeSet<String>,
    pub outputs: BTreeSet<String>,
    /// Not even its logical ids are sure.
    pub is_whole: bool,
    /// What it hangs on, by the keys that [`Planned::value`] is asked for.
    pub needs: BTreeMap<String, Need>,
}

#[derive(Clone, Debug)]
pub struct Need {
    /// A `Ref`, an `Fn::GetAtt`, or text with dynamic references.
    pub value: Node,
    /// The logical ids that its nested stack waits for.
    pub after: BTreeSet<String>,
}

/// What the plans so far can tell about the time when the template is applied.
pub trait Planned {
    /// That of a [`Need`], in stored form, if no step is going to change it.
    fn value(&self, _key: &str) -> Option<Json> {
        None
    }

    /// Whether an earlier stack has yet to write an SSM parameter, so that what it holds now says nothing.
    fn is_pending(&self, _parameter: &str, _exists: bool) -> bool {
        false
    }
}

impl Deferred {
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.outputs.is_empty() && !self.is_whole
    }

    /// Whether `id` is deferred, or lies in a nested stack that is.
    pub fn covers(&self, id: &str) -> bool {
        let mut stacks = id.match_indices('/').map(|(end, _)| &id[..end]);
        self.is_whole || self.ids.contains(id) || stacks.any(|stack| self.ids.contains(stack))
    }

    /// The exports of a nested stack are outputs called `Stack/Name`.
    pub fn covers_output(&self, name: &str) -> bool {
        self.is_whole || self.outputs.contains(name) || (name.contains('/') && self.covers(name))
    }
}

impl Blueprint {
    /// Defers all that depends on what is deferred.
    pub(super) fn defer_dependents(&mut self) {
        let mut pending: Vec<String> = self.deferred.ids.iter().cloned().collect();
        if pending.is_empty() {
            return;
        }
        let mut dependents = BTreeMap::<String, Vec<String>>::new();
        self.edges().for_each(|(id, on)| dependents.entry(on.to_owned()).or_default().push(id.to_owned()));
        let Deferred { ids, outputs, .. } = &mut self.deferred;
        while let Some(id) = pending.pop() {
            pending.extend(dependents.remove(&id).unwrap_or_default());
            ids.insert(id);
        }
        self.resources.retain(|id, _| !ids.contains(id));
        for (name, output) in &self.outputs {
            let mut read = output.export.iter().chain([&output.value]).flat_map(Node::names);
            outputs.extend(read.any(|(id, _)| ids.contains(id)).then(|| name.clone()));
        }
        self.outputs.retain(|name, _| !outputs.contains(name));
    }
}
