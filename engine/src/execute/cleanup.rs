//! Deletes what the last commit or rollback left to be deleted, dependents first.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backstay_journal::{Bond, Disposal, Generation, Object, State};
use petgraph::algo::{greedy_feedback_arc_set, is_cyclic_directed, toposort};
use petgraph::graph::DiGraph;
use petgraph::visit::{Dfs, EdgeRef, Walker};

use super::interfaces::Interfaces;
use super::job::Job;
use super::mutate::{Removed, deletion};
use super::walk::walk_on;
use super::{Run, Stop, children};
use crate::progress::Card;
use crate::provider::Signal;
use crate::schema::spread::{Bearing, Spread};
use crate::value::Diagnostic;

/// No failure stops the other deletes, so many may queue for their service, and share its calls.
const IN_FLIGHT: usize = 512;

pub struct Cleanup {
    pub stops: Vec<Stop>,
    /// These stay pending through no fault, and have held nothing back.
    pub held_up: BTreeSet<Generation>,
}

/// A delete that fails holds back only what it depends on. All of those stay pending.
pub async fn clean_up(run: &Run<'_>) -> Cleanup {
    run.session.lists.forget_neighbours();
    run.session.consistency.forget_others();
    let mut graph = DiGraph::new();
    let nodes: BTreeMap<_, _> = run.state(|state| {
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
    // The delete of a policy takes back what a read shows of it.
    let is_attached = |object: &&Arc<Object>| Spread::of(&object.resource_type).bearing == Bearing::Attaches;
    Box::pin(run.let_reads_catch_up(graph.node_weights().map(|(object, _)| object).filter(is_attached).collect()))
        .await;
    let readers = &run.state(readers);
    // A child that is still read must hold its parent back.
    let parents = &if nodes.keys().any(|it| readers.contains_key(it)) {
        BTreeMap::new()
    } else {
        children::put_after_parents(run, &mut graph, &nodes)
    };
    let interfaces = &Interfaces::order(run, &mut graph);
    run.state(|state| empty_last(state, &mut graph));
    let (held_up, gone) = (&RefCell::new(BTreeSet::new()), &RefCell::new(BTreeSet::new()));
    let never = &Signal::default();
    let journal_early = |(object, snapshot): &(Arc<Object>, bool)| {
        if run.early_intent(object.generation).is_some() {
            return;
        }
        let can_be_looked_up = run.session.catalog.of(object).is_ok_and(|driver| driver.can_look_up_delete());
        let is_free = !readers.contains_key(&object.generation) && !super::members::is_shared(run, object);
        if can_be_looked_up && is_free && !parents.contains_key(&object.generation) && !run.is_interrupted() {
            run.intend_early(&deletion(object, *snapshot));
        }
    };
    // All of a delete is known now, so a whole chain of them shares one write.
    toposort(&graph, None).iter().flatten().take(IN_FLIGHT).for_each(|&node| journal_early(&graph[node]));
    let card = |(object, _): &(Arc<Object>, bool)| Card::new(object.logical_id(), Some("delete"));
    let deletes = walk_on(
        run.session.engine.observer.board(),
        card,
        &graph,
        IN_FLIGHT,
        journal_early,
        |(object, snapshot), meter| async move {
            if let Some(reader) = readers.get(&object.generation) {
                let message =
                    format!("the old `{}` was not deleted, because `{reader}` may still use it", object.logical_id());
                return Err(Diagnostic::general(message)
                    .with_hint("the next deploy moves it on, and deletes this")
                    .into());
            }
            Box::pin(interfaces.before_delete(run, object, &meter)).await?;
            let driver = run.session.catalog.of(object)?.metered(&meter);
            let mut job = Job::new(run, driver, never);
            job.driver.context = job.driver.context.undoing(super::members::undo(run, object));
            job.early = run.early_intent(object.generation).map(|intent| intent.generation);
            let delete = async {
                if parents.get(&object.generation).is_some_and(|parent| gone.borrow().contains(parent)) {
                    return children::record_gone(run, object).map(|()| Removed::Resource);
                }
                job.delete(object, *snapshot).await
            };
            match super::trace::step(run.session.engine, object.logical_id(), &meter, std::pin::pin!(delete)).await {
                Ok(removed) => {
                    gone.borrow_mut().extend((removed == Removed::Resource).then_some(object.generation));
                    Box::pin(interfaces.after_delete(run, object, &meter)).await
                }
                Err(Stop::HeldUp(_)) => {
                    held_up.borrow_mut().insert(object.generation);
                    Ok(())
                }
                Err(stop) => Err(stop),
            }
        },
    );
    let doomed = graph.node_weights().map(|(object, _)| object).filter(|it| !parents.contains_key(&it.generation));
    let mut stops = run.proving(doomed.cloned().collect(), deletes).await;
    stops.extend(run.withdraw_early().err().map(Stop::from));
    Box::pin(run.read_logs(&stops)).await;
    run.report(&stops);
    super::custom::sweep_answers(run).await;
    Cleanup { stops, held_up: held_up.take() }
}

/// Anything may write to a bucket by its name, so one that is to be emptied waits for all that it does not itself need.
fn empty_last(state: &State, graph: &mut DiGraph<(Arc<Object>, bool), ()>) {
    let (emptied, others): (Vec<_>, Vec<_>) = graph
        .node_indices()
        .partition(|&node| state.disposals.get(&graph[node].0.generation) == Some(&Disposal::Empty));
    for container in emptied {
        let later: BTreeSet<_> = Dfs::new(&*graph, container).iter(&*graph).collect();
        for &other in others.iter().filter(|other| !later.contains(other)) {
            graph.update_edge(other, container, ());
        }
    }
}

/// For each object that a serving one reads, the logical id of a reader. Only a resource that a rollback was told to
/// leave alone can still read what is to be deleted.
fn readers(state: &State) -> BTreeMap<Generation, String> {
    let serving = state.current.keys().filter_map(|id| state.serving(id)).filter(|object| object.is_usable());
    let read = serving.flat_map(|object| {
        let bonds = object.placement.dependencies.iter().filter(|dependency| dependency.bond >= Bond::Reads);
        bonds.map(|dependency| (dependency.on, object.logical_id().to_owned()))
    });
    read.collect()
}
