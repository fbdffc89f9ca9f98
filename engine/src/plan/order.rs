//! Draws the graph of a run's apply phase.

use std::collections::BTreeMap;

use backstay_journal::State;
use indexmap::IndexMap;
use petgraph::algo::{has_path_connecting, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use super::room::Handovers;
use super::{Clears, Step, Task};
use crate::diagnostic::Diagnostic;

pub(super) fn draw(
    state: &State,
    steps: &IndexMap<String, Step>,
    clears: &Clears,
    handovers: &Handovers,
) -> Result<DiGraph<Task, ()>, Diagnostic> {
    let mut graph = DiGraph::new();
    let puts: BTreeMap<&str, NodeIndex> =
        steps.keys().map(|id| (id.as_str(), graph.add_node(Task::Put(id.clone())))).collect();
    let deletes: BTreeMap<_, NodeIndex> =
        clears.keys().map(|generation| (*generation, graph.add_node(Task::Clear(*generation)))).collect();
    let put = |id: &String| puts.get(id.as_str()).copied();

    let mut edges = Vec::new();
    for (id, step) in steps {
        edges.extend(step.dependencies.iter().map(|dependency| (put(dependency), put(id))));
        edges.extend(step.subject.iter().map(|subject| (deletes.get(&subject.generation).copied(), put(id))));
    }
    edges.extend(handovers.iter().map(|(giver, taker)| (put(giver), put(taker))));
    for (generation, obstacles) in clears {
        let delete = Some(deletes[generation]);
        edges.extend(obstacles.iter().map(|obstacle| (delete, put(&obstacle.to))));
        let dependencies = &state.objects[generation].placement.dependencies;
        edges.extend(dependencies.iter().map(|dependency| (delete, deletes.get(&dependency.on).copied())));
    }
    for (first, then) in edges.into_iter().filter_map(|(first, then)| first.zip(then)) {
        graph.update_edge(first, then, ());
    }

    // A delete comes as late as it can, so that a failure elsewhere is less likely to find the data gone.
    for (generation, obstacles) in clears {
        let delete = deletes[generation];
        let wanted_first =
            obstacles.iter().filter_map(|obstacle| steps.get(&obstacle.to)).flat_map(|step| &step.dependencies);
        for first in wanted_first.filter_map(put) {
            if !has_path_connecting(&graph, delete, first, None) {
                graph.update_edge(first, delete, ());
            }
        }
    }
    match toposort(&graph, None) {
        Ok(_) => Ok(graph),
        Err(_) => Err(Diagnostic::general("the recorded dependencies of the resources to delete first form a cycle")
            .with_hint("make the replacements in separate deploys")),
    }
}
