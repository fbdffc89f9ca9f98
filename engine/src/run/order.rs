//! The order of a command's stacks.

use std::collections::{BTreeMap, BTreeSet};

use backstay_journal::State;
use petgraph::Direction::Incoming;
use petgraph::algo::{has_path_connecting, toposort};
use petgraph::graphmap::DiGraphMap;

use crate::live::exports::{exports, imports_of};
use crate::session::{Engine, Refusal};
use crate::template::Blueprint;

/// Both are indexed as the engines are.
pub(crate) struct Order {
    /// A stack has a later place than all that it depends on.
    pub places: Vec<usize>,
    pub waits_for: Vec<Vec<usize>>,
}

/// The dependencies that are `declared` come first. Those that the journals show count too, unless they are reversed now.
/// Of those, an unfinished run's go before the last commit's, since its rollback deletes what that run made.
pub(crate) fn order<'a>(
    engines: &[&Engine],
    states: &[State],
    declared: impl Fn(usize) -> Option<&'a BTreeSet<String>>,
) -> Result<Order, Refusal> {
    let mut graph = DiGraphMap::<usize, ()>::new();
    let mut named = BTreeMap::<&str, Vec<usize>>::new();
    let mut exporting = BTreeMap::<&str, Vec<usize>>::new();
    for (index, (engine, state)) in engines.iter().zip(states).enumerate() {
        graph.add_node(index);
        named.entry(&engine.stack_name).or_default().push(index);
        for name in exports(&state.committed.outputs).into_keys() {
            exporting.entry(name).or_default().push(index);
        }
    }
    let called = |name: &String| named.get(name.as_str()).into_iter().flatten().copied();
    for then in 0..engines.len() {
        let firsts = declared(then).into_iter().flatten().flat_map(called);
        graph.extend(firsts.filter(|first| *first != then).map(|first| (first, then)));
    }
    let exporters = |name: &str| exporting.get(name).into_iter().flatten().copied();
    let mut follow = |first: usize, then: usize| {
        if !graph.contains_edge(first, then) && !has_path_connecting(&graph, then, first, None) {
            graph.add_edge(first, then, ());
        }
    };
    let several = || states.iter().enumerate().filter(|_| engines.len() > 1);
    for (then, target) in several().filter_map(|(then, state)| Some((then, state.run.as_ref()?.target.as_ref()?))) {
        let imported = Blueprint::stored_imports(&target.blueprint).flat_map(exporters);
        target.after.iter().flat_map(called).chain(imported).for_each(|first| follow(first, then));
    }
    for (then, state) in several() {
        let imported = imports_of(state).into_iter().flat_map(|name| exporters(&name));
        state.after().flat_map(called).chain(imported).for_each(|first| follow(first, then));
    }
    let sorted = toposort(&graph, None).map_err(|cycle| {
        let name = &engines[cycle.node_id()].stack_name;
        Refusal::new(format!("the stack `{name}` depends on itself, through others"), "remove one of the dependencies")
    })?;
    let mut places = vec![0; sorted.len()];
    sorted.iter().enumerate().for_each(|(place, &index)| places[index] = place);
    let waits_for = (0..engines.len()).map(|index| graph.neighbors_directed(index, Incoming).collect()).collect();
    Ok(Order { places, waits_for })
}
