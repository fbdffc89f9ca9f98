//! Deletes what the last commit or rollback left to be deleted, dependents first.

use std::collections::BTreeMap;

use petgraph::algo::{greedy_feedback_arc_set, is_cyclic_directed};
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;

use super::job::Job;
use super::walk::walk;
use super::{Run, Stop};
use crate::observer::Signal;
use crate::retry::Circumstances;

impl Run<'_> {
    /// A delete that fails holds back only what it depends on. All of those stay pending.
    pub async fn clean_up(&self) -> Vec<Stop> {
        let mut graph = DiGraph::new();
        let nodes: BTreeMap<_, _> = self.state(|state| {
            let pending = state.pending_deletes();
            pending.map(|(object, snapshot)| (object.generation, graph.add_node((object.clone(), snapshot)))).collect()
        });
        for &node in nodes.values() {
            let dependencies = graph[node].0.placement.dependencies.clone();
            for &dependency in dependencies.iter().filter_map(|dependency| nodes.get(&dependency.on)) {
                graph.update_edge(node, dependency, ());
            }
        }
        if is_cyclic_directed(&graph) {
            // No order is right, and any is better than deleting nothing.
            let back: Vec<_> = greedy_feedback_arc_set(&graph).map(|edge| (edge.source(), edge.target())).collect();
            graph.retain_edges(|graph, edge| graph.edge_endpoints(edge).is_none_or(|ends| !back.contains(&ends)));
        }
        let never = &Signal::default();
        let deletes = walk(&graph, |(object, snapshot)| async move {
            let driver = self.session.catalog.of(object)?;
            Job::new(self, driver, Circumstances::default(), never).delete(object, *snapshot).await
        });
        let stops = deletes.await;
        self.report(&stops);
        self.sweep_answers().await;
        stops
    }
}
