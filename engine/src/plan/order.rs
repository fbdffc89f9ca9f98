//! Draws the graph of a run's apply phase.

use std::collections::{BTreeMap, HashSet};

use backstay_journal::State;
use indexmap::IndexMap;
use petgraph::algo::{has_path_connecting, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use super::captures::Prunes;
use super::delete_first::Handovers;
use super::{Action, DeleteFirst, Step, Task};
use crate::provider::ClaimKind;
use crate::value::{Diagnostic, marker};

pub(super) fn draw(
    state: &State,
    steps: &IndexMap<String, Step>,
    delete_first: &DeleteFirst,
    prunes: &Prunes,
    handovers: &Handovers,
) -> Result<DiGraph<Task, ()>, Diagnostic> {
    let mut graph = DiGraph::new();
    let puts: BTreeMap<&str, NodeIndex> =
        steps.keys().map(|id| (id.as_str(), graph.add_node(Task::Put(id.clone())))).collect();
    let deletes: BTreeMap<_, NodeIndex> =
        delete_first.keys().map(|generation| (*generation, graph.add_node(Task::DeleteFirst(*generation)))).collect();
    let prunings: BTreeMap<_, NodeIndex> =
        prunes.keys().map(|generation| (*generation, graph.add_node(Task::Prune(*generation)))).collect();
    let put = |id: &String| puts.get(id.as_str()).copied();

    let mut edges = Vec::new();
    for (id, step) in steps {
        edges.extend(step.dependencies.iter().map(|dependency| (put(dependency), put(id))));
        edges.extend(step.subject.iter().map(|subject| (deletes.get(&subject.generation).copied(), put(id))));
    }
    edges.extend(handovers.iter().map(|(giver, taker)| (put(giver), put(taker))));
    for (generation, conflicts) in delete_first {
        let delete = Some(deletes[generation]);
        edges.extend(conflicts.iter().map(|conflict| (delete, put(&conflict.to))));
        let dependencies = &state.objects[generation].placement.dependencies;
        edges.extend(dependencies.iter().map(|dependency| (delete, deletes.get(&dependency.on).copied())));
        let upstream = dependencies.iter().map(|dependency| &dependency.on).chain([generation]);
        edges.extend(upstream.map(|it| (delete, prunings.get(it).copied())));
    }
    for (generation, captures) in prunes {
        let prune = Some(prunings[generation]);
        edges.extend(captures.iter().map(|capture| (prune, put(capture))));
        // It waits for what all of them wait for. Waiting for more could mean waiting for one of them.
        let is_shared = |id: &&String| captures.iter().all(|capture| steps[capture].dependencies.contains(*id));
        edges.extend(steps[&captures[0]].dependencies.iter().filter(is_shared).map(|id| (put(id), prune)));
        let dependencies = &state.objects[generation].placement.dependencies;
        edges.extend(dependencies.iter().map(|dependency| (prune, prunings.get(&dependency.on).copied())));
    }
    // `update_edge` would go through all the dependents of a hub for each of them.
    let mut drawn = HashSet::new();
    for (first, then) in
        edges.into_iter().filter_map(|(first, then)| first.zip(then)).filter(|edge| drawn.insert(*edge))
    {
        graph.add_edge(first, then, ());
    }

    // A delete comes as late as it can, so that a failure elsewhere is less likely to find the data gone.
    for (generation, conflicts) in delete_first {
        let delete = deletes[generation];
        let wanted_first =
            conflicts.iter().filter_map(|conflict| steps.get(&conflict.to)).flat_map(|step| &step.dependencies);
        for first in wanted_first.filter_map(put) {
            if !has_path_connecting(&graph, delete, first, None) {
                graph.update_edge(first, delete, ());
            }
        }
    }
    for (first, then) in undeclared(steps).filter_map(|(first, then)| put(first).zip(put(then))) {
        if !has_path_connecting(&graph, then, first, None) {
            graph.update_edge(first, then, ());
        }
    }
    match toposort(&graph, None) {
        Ok(_) => Ok(graph),
        Err(_) => Err(Diagnostic::general("the recorded dependencies of the resources to delete first form a cycle")
            .with_hint("make the replacements in separate deploys")),
    }
}

/// An attachment that spells out the name of a new resource, as a policy may its bucket's, declares no dependency on it.
/// CloudFormation is slow enough for that to work, so here it waits too.
fn undeclared(steps: &IndexMap<String, Step>) -> impl Iterator<Item = (&String, &String)> {
    let keys = |kind| {
        let made = steps.iter().filter(|(_, step)| step.diff.action == Action::Create);
        let claims = made.flat_map(|(id, step)| step.claims.iter().map(move |claim| (id, claim)));
        let first_parts = claims
            .filter(move |(_, claim)| claim.kind == kind)
            .filter_map(|(id, claim)| Some((claim.key.first()?, id)));
        first_parts.filter(|(name, _)| *name != marker::UNKNOWN)
    };
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    keys(ClaimKind::Name).for_each(|(name, id)| holders.entry(name).or_default().push(id));
    let pairs = keys(ClaimKind::Slot)
        .flat_map(move |(name, id)| holders.get(name).cloned().into_iter().flatten().map(move |holder| (holder, id)));
    pairs.filter(|(holder, id)| !steps[*id].dependencies.contains(*holder))
}
