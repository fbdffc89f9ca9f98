//! Commands on several stacks, which commit together or not at all.

use std::collections::BTreeSet;

use backstay_journal::{Closing, Disposal, RunKind, State};
use petgraph::algo::{has_path_connecting, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use super::advance::{Aim, Errand, advance, commit};
use super::deploy::annotated;
use super::exchange::{Bulletin, Exchange, exports, imports_of};
use super::lock::{locked, locked_late};
use super::{DeployOptions, Engine, Report, TemplateInput};
use crate::error::Error;
use crate::execute::Run;
use crate::plan::{Preview, Selection};

/// One stack of a deploy.
pub struct Member<'a> {
    pub engine: &'a Engine,
    pub input: &'a TemplateInput<'a>,
    /// The names of the stacks that it depends on. `None` keeps those that it had.
    pub after: Option<BTreeSet<String>>,
}

/// Each stack's place in the list, dependencies first, with the places in this order of those that it waits for.
type Order = Vec<(usize, Vec<usize>)>;

/// What `deploy_together` would do, in the order of `members`. Takes no lock and writes nothing.
pub async fn plan_together(members: &[Member<'_>], replace: &Selection) -> Result<Vec<Preview>, Error> {
    plan_with(members, &DeployOptions { replace: replace.clone(), ..DeployOptions::default() }).await
}

/// The same, under all the options that bear on a plan.
pub async fn plan_with(members: &[Member<'_>], options: &DeployOptions<'_>) -> Result<Vec<Preview>, Error> {
    let states = futures::future::try_join_all(members.iter().map(|member| member.engine.state())).await?;
    let bulletin = Bulletin::default();
    let exchanges: Vec<_> =
        members.iter().zip(&states).map(|(member, state)| Exchange::new(member.engine, &bulletin, state)).collect();
    let mut previews = vec![Preview::default(); members.len()];
    for (index, _) in order(&engines(members), &states, |index| members[index].after.as_ref())? {
        let (Member { engine, input, .. }, state, exchange) = (&members[index], &states[index], &exchanges[index]);
        previews[index] = annotated(engine.foresee(input, state, exchange, options).await?.1.preview, state);
    }
    Ok(previews)
}

/// Independent stacks are applied side by side, and a failure in any rolls back all. The reports are in the order of
/// `members`, of which there must be at least one.
pub async fn deploy_together(members: &[Member<'_>], options: &DeployOptions<'_>) -> Result<Vec<Report>, Error> {
    let engines = engines(members);
    locked_late(&engines, async |runs| {
        let states = outside_windows(runs)?;
        let order = order(&engines, &states, |index| members[index].after.as_ref())?;
        let errands = order.iter().map(|(index, waits_for)| {
            let (run, member) = (&runs[*index], &members[*index]);
            let stack = Some(member.engine.stack(&run.session, &states[*index]));
            Errand {
                run,
                kind: RunKind::Deploy,
                stack,
                aim: Aim::Template(member.input),
                after: member.after.clone(),
                waits_for: waits_for.clone(),
            }
        });
        let reports = in_given_order(&order, advance(errands.collect(), options).await?);
        for (run, on) in runs.iter().zip(&options.termination_protection) {
            on.map_or(Ok(()), |on| run.follow_termination_protection(on))?;
        }
        Ok(reports)
    })
    .await
}

pub async fn destroy_together(engines: &[&Engine], allow_data_loss: Selection) -> Result<Vec<Report>, Error> {
    locked(engines, async |runs| {
        let states = outside_windows(runs)?;
        let order = order(engines, &states, |_| None)?;
        let errand = |(index, _): &(usize, _)| {
            let aim = Aim::Goal(Box::new(engines[*index].destruction(&states[*index])?));
            Ok(Errand {
                run: &runs[*index],
                kind: RunKind::Destroy,
                stack: None,
                aim,
                after: None,
                waits_for: Vec::new(),
            })
        };
        let errands = order.iter().map(errand).collect::<Result<_, Error>>()?;
        Ok(in_given_order(
            &order,
            advance(errands, &DeployOptions { allow_data_loss, ..DeployOptions::default() }).await?,
        ))
    })
    .await
}

/// Ends the stacks' commit windows by keeping their deploys.
pub async fn commit_together(engines: &[&Engine]) -> Result<Vec<Report>, Error> {
    locked(engines, async |runs| {
        let (mut states, mut closings) = (Vec::new(), Vec::new());
        for run in runs {
            let state = run.settled(&BTreeSet::new()).await?;
            closings.push(closing_of_window(&state)?);
            states.push(state);
        }
        let order = order(engines, &states, |_| None)?;
        commit(
            &runs.iter().zip(&closings).filter_map(|(run, closing)| Some((run, closing.clone()?))).collect::<Vec<_>>(),
        )
        .await?;
        let mut reports = vec![Report::default(); runs.len()];
        for &(index, _) in order.iter().rev() {
            reports[index] = match &closings[index] {
                Some(closing) => runs[index].finish(&Preview::of_window(&states[index], closing), closing).await?,
                None => runs[index].only_clean_up().await?.noting("No deploy is waiting to be committed."),
            };
        }
        Ok(reports)
    })
    .await
}

/// The places of `engines`, each stack before those that it depends on: the order to undo them in.
pub async fn dependents_first(engines: &[&Engine]) -> Result<Vec<usize>, Error> {
    let states = futures::future::try_join_all(engines.iter().map(|engine| engine.state())).await?;
    Ok(order(engines, &states, |_| None)?.into_iter().rev().map(|(index, _)| index).collect())
}

fn closing_of_window(state: &State) -> Result<Option<Closing>, Error> {
    let Some(run) = &state.run else { return Ok(None) };
    let Some(mut closing) = run.window.clone() else {
        let hint = "`backstay deploy` finishes it, and `backstay rollback` undoes it";
        return Err(Error::unsettled("the last run did not get as far as its commit window", hint));
    };
    let mut protected = closing.disposals.iter().filter(|(it, fate)| fate.deletes() && state.protected.contains(it));
    if let Some(id) = protected.find_map(|(it, _)| Some(state.objects.get(it)?.logical_id())) {
        let message = format!("`{id}` is protected, and the commit would delete it");
        return Err(Error::refused(message, format!("`backstay unprotect {id}` lifts the protection")));
    }
    // An abandoned create may have landed since the window was opened.
    for stray in state.objects.values().filter(|object| !state.is_current(object)) {
        closing.disposals.entry(stray.generation).or_insert(Disposal::Delete);
    }
    closing.disposals.retain(|generation, _| state.objects.contains_key(generation));
    Ok(Some(closing))
}

/// The dependencies that are `declared` come first. Those that the journals show count too, unless they are reversed now.
fn order<'a>(
    engines: &[&Engine],
    states: &[State],
    declared: impl Fn(usize) -> Option<&'a BTreeSet<String>>,
) -> Result<Order, Error> {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<NodeIndex> = engines.iter().map(|_| graph.add_node(())).collect();
    let pairs = || {
        nodes
            .iter()
            .flat_map(|&first| nodes.iter().map(move |&then| (first, then)))
            .filter(|(first, then)| first != then)
    };
    for (first, then) in pairs() {
        if declared(then.index()).is_some_and(|after| after.contains(&engines[first.index()].stack_name)) {
            graph.add_edge(first, then, ());
        }
    }
    let imports: Vec<Vec<String>> =
        if engines.len() > 1 { states.iter().map(imports_of).collect() } else { Vec::new() };
    for (first, then) in pairs() {
        let (giver, taker) = (&states[first.index()], &states[then.index()]);
        let mut targets = taker.committed.target.iter().chain(taker.run.iter().filter_map(|run| run.target.as_ref()));
        let offered = exports(&giver.committed.outputs);
        let depends = targets.any(|target| target.after.contains(&engines[first.index()].stack_name))
            || imports[then.index()].iter().any(|name| offered.contains_key(name.as_str()));
        if depends && !has_path_connecting(&graph, then, first, None) {
            graph.update_edge(first, then, ());
        }
    }
    let sorted = toposort(&graph, None).map_err(|cycle| {
        let name = &engines[cycle.node_id().index()].stack_name;
        Error::refused(
            format!("the stack `{name}` depends on itself, through others"),
            "remove one of the dependencies",
        )
    })?;
    let earlier = |node| (0..sorted.len()).filter(|&place| graph.contains_edge(sorted[place], node)).collect();
    Ok(sorted.iter().map(|&node| (node.index(), earlier(node))).collect())
}

fn in_given_order(order: &Order, reports: Vec<Report>) -> Vec<Report> {
    let mut placed: Vec<_> = order.iter().map(|(index, _)| *index).zip(reports).collect();
    placed.sort_by_key(|(index, _)| *index);
    placed.into_iter().map(|(_, report)| report).collect()
}

fn engines<'a>(members: &[Member<'a>]) -> Vec<&'a Engine> {
    members.iter().map(|member| member.engine).collect()
}

fn outside_windows(runs: &[Run<'_>]) -> Result<Vec<State>, Error> {
    runs.iter().map(|run| run.refuse_in_window().map(|()| run.state(Clone::clone))).collect()
}
