//! Applies the stacks side by side, each after those that it waits for, and has the gate check them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backstay_journal::{ChangeType, Closing, Event, Group, Output, Outputs, Target};
use futures::FutureExt;
use futures::future::{join_all, try_join_all};
use petgraph::graph::DiGraph;
use tokio::sync::Mutex;

use super::lock::{self, interrupted};
use super::stages::Stages;
use super::{Finish, Options, PlannedStack, alarms, cause, group, origin, way_back};
use crate::execute::{self, Run, Until};
use crate::plan::Kind;
use crate::progress::Gate;
use crate::provider::Signal;
use crate::session::{Error, RunFailure};

/// Gives each stack that had something to apply its `closing`.
pub(super) async fn apply(
    stacks: &mut [PlannedStack<'_>],
    runs: &[&Run<'_>],
    options: &Options<'_>,
) -> Result<(), Error> {
    let stages = &Stages { options, halt: Signal::default(), asking: Mutex::new(()) };
    let halt = &stages.halt;
    let ended: &Vec<Signal> = &runs.iter().map(|_| Signal::default()).collect();
    let graph = graph(stacks);
    let awaited: &BTreeSet<usize> = &graph.raw_edges().iter().map(|edge| graph[edge.source()]).collect();
    let group = &group::of(runs);
    try_join_all(stacks.iter().filter(|it| it.is_source()).map(|it| begin_early(it, runs[it.index], group.clone())))
        .await?;
    let turns: &Vec<Signal> = &runs.iter().map(|_| Signal::default()).collect();
    let width = options.concurrency.map_or(runs.len(), |most| most.get().into());
    let give_turn = |&index: &usize| async move {
        turns[index].raise();
        ended[index].raised().await;
        Ok(())
    };
    execute::introduce(&stacks.iter().map(|stack| (runs[stack.index], &stack.plan)).collect::<Vec<_>>());
    let outcomes = join_all(stacks.iter_mut().map(|stack| async move {
        turns[stack.index].raised().await;
        // A gate, or a stack that comes later, may need any of its resources.
        let is_needed = awaited.contains(&stack.index) || matches!(options.finish, Finish::Check(_));
        let outcome = async {
            if halt.is_raised() {
                return Ok(());
            }
            Box::pin(stages.catch_up(stack)).await?;
            stack.plan.no_wait = options.no_wait && !is_needed;
            apply_one(stack, runs[stack.index], group.clone(), stages).await
        };
        let outcome = outcome.await.inspect_err(|_| halt.raise());
        ended[stack.index].raise();
        if outcome.is_ok() && awaited.contains(&stack.index) {
            // If a later stack is refused, it looks in this one's journal for what is new.
            runs[stack.index].sync().await.inspect_err(|_| halt.raise())?;
        }
        outcome
    }));
    // To wait for the walk too would let the journal write between the last step and the commit, which costs a round trip.
    let giving_turns = execute::walk(&graph, width, |_| (), give_turn).then(|_| std::future::pending());
    let outcomes = tokio::select! {
        biased;
        never = giving_turns => never,
        outcomes = outcomes => outcomes,
    };
    let failed =
        stacks.iter().zip(&outcomes).filter_map(|(it, outcome)| Some((Some(it.index), outcome.as_ref().err()?)));
    cause::record(runs, failed);
    let errors = outcomes.into_iter().filter_map(Result::err);
    let gravest = |one: Error, other: Error| {
        let (one, other) = (one.in_mid_run(), other.in_mid_run());
        let ending = one.ending.max(other.ending);
        Error::from(RunFailure { ending, ..one.then(other) })
    };
    errors.reduce(gravest).map_or(Ok(()), Err)?;
    Box::pin(conclude(stacks, runs, options)).await.inspect_err(|error| cause::record(runs, [(None, error)]))
}

/// Each stack's index, after those that it waits for. A destroy applies nothing, so there none waits.
fn graph(stacks: &[PlannedStack<'_>]) -> DiGraph<usize, ()> {
    let mut graph = DiGraph::new();
    let nodes: BTreeMap<_, _> = stacks.iter().map(|stack| (stack.index, graph.add_node(stack.index))).collect();
    if stacks.iter().all(PlannedStack::is_destroy) {
        return graph;
    }
    for stack in stacks {
        graph.extend_with_edges(stack.waits_for.iter().map(|earlier| (nodes[earlier], nodes[&stack.index])));
    }
    graph
}

/// What the stacks do together, once each is applied.
async fn conclude(stacks: &mut [PlannedStack<'_>], runs: &[&Run<'_>], options: &Options<'_>) -> Result<(), Error> {
    super::transfers::record_returns(stacks, runs)?;
    Box::pin(hand_over(runs)).await?;
    match options.finish {
        Finish::Check(gate) if stacks.iter().any(PlannedStack::has_changed) => check(stacks, runs, gate, options).await,
        _ => Ok(()),
    }
}

/// A stack that gives up a resource joins the group before any other has taken it, so that a kill cannot part the two.
/// Its own target may hang on theirs, and follows in its turn.
async fn begin_early(stack: &PlannedStack<'_>, run: &Run<'_>, group: Option<Group>) -> Result<(), Error> {
    lock::begin(run, stack.plan.goal.run_kind(), stack.state.targets().last().cloned(), group)?;
    Ok(run.sync().await?)
}

/// Has each stack let go of the members of shared lists that it kept until another had taken them.
async fn hand_over(runs: &[&Run<'_>]) -> Result<(), Error> {
    for run in runs.iter().filter(|run| execute::has_held(run)) {
        // It learns what the others declare from their journals.
        try_join_all(runs.iter().map(|run| run.sync())).await?;
        let stops = execute::let_go(run, Until::GroupIsApplied).await;
        if !stops.is_empty() {
            return Err(RunFailure::of_steps(lock::causes(run, &stops)?).into());
        }
    }
    Ok(())
}

async fn apply_one(
    stack: &mut PlannedStack<'_>,
    run: &Run<'_>,
    group: Option<Group>,
    stages: &Stages<'_>,
) -> Result<(), Error> {
    let PlannedStack { state, plan, .. } = &*stack;
    let last = &state.committed;
    let target = target(stack, stages.options)?;
    let is_recorded = last.target.as_deref().map_or(stack.is_destroy(), |last| *last == target);
    if plan.is_idle(state) && plan.deferred().is_empty() && (stack.is_import() || (is_recorded && state.run.is_none()))
    {
        if matches!(plan.goal.kind, Kind::Deploy { .. }) {
            way_back::republish(stack, &target.blueprint).await;
        }
        run.record_keyring()?;
        return Ok(origin::record(run, stack.request, true)?);
    }
    stack.session.engine.guard_key().await?;
    if stack.is_import() {
        way_back::publish_imported(stack).await?;
    }
    if state.stack.is_none() {
        run.write(Event::Opened(stack.stack.clone()))?;
    }
    origin::record(run, stack.request, false)?;
    if stack.is_source() {
        run.record_keyring()?;
        run.write(Event::Retargeted(Arc::new(target)))?;
    } else {
        lock::begin(run, plan.goal.run_kind(), Some(Arc::new(target)), group)?;
    }
    record_findings(stack, run)?;
    let mut closing = if stack.is_import() {
        let changes = plan.preview.changes.iter().map(|change| (change.id.clone(), change.action)).collect();
        let (outputs, disposals) = (plan.preview.outputs.clone(), plan.disposals.clone());
        Closing { revision: last.number, outputs, disposals, changes, ..Closing::default() }
    } else {
        Box::pin(stages.apply(stack, run)).await?
    };
    let PlannedStack { state, exports, .. } = &*stack;
    let last = &state.committed;
    exports.check(&last.outputs, &closing.outputs).await?;
    exports.post(&closing.outputs);
    // A template that is only written another way makes no new revision.
    let is_new = !closing.changes.is_empty() || closing.outputs != last.outputs || state.run.is_some();
    closing.revision += u64::from(is_new || last.number == 0);
    stack.closing = Some(closing);
    Ok(())
}

pub(super) fn target(stack: &PlannedStack<'_>, options: &Options<'_>) -> Result<Target, Error> {
    let goal = &stack.plan.goal;
    let last = stack.state.committed.target.as_deref();
    let now = stack.plan.preview.changes.iter().filter(|change| change.action == ChangeType::Move);
    let moved = last.into_iter().flat_map(|last| &last.moved).chain(now.map(|change| &change.id));
    let is_from_template = matches!(goal.kind, Kind::Deploy { .. } | Kind::Destroy | Kind::RollbackTo { .. });
    let is_deploy = matches!(goal.kind, Kind::Deploy { .. });
    let due = options.once.iter().filter(|once| is_deploy && once.is_due(&stack.stack.name, &stack.state));
    let kept_constructs = goal.constructs.as_ref().or(last.and_then(|last| last.constructs.as_ref()));
    let constructs = if is_deploy { stack.request.constructs.as_ref() } else { kept_constructs };
    let kept_topics = last.filter(|_| !stack.is_destroy()).map(|last| last.topics.clone());
    Ok(Target {
        topics: stack.request.topics.clone().or(kept_topics).unwrap_or_default(),
        constructs: constructs.cloned(),
        spent: last.into_iter().flat_map(|last| &last.spent).chain(due.map(|once| &once.name)).cloned().collect(),
        blueprint: goal.blueprint.store(&stack.session.engine.vault)?,
        tags: goal.tags.clone(),
        after: stack.request.after.clone().or(last.map(|last| last.after.clone())).unwrap_or_default(),
        moved: moved.filter(|_| !is_from_template).cloned().collect(),
    })
}

/// Brings the journal to the state that the plan [started from](crate::plan::Goal::start).
pub(super) fn record_findings(stack: &PlannedStack<'_>, run: &Run<'_>) -> Result<(), RunFailure> {
    let goal = &stack.plan.goal;
    if let Kind::Import { stale } = &goal.kind {
        stale.iter().try_for_each(|&generation| run.write(Event::Forgot { generation }))?;
    }
    goal.arrivals.iter().try_for_each(|object| run.write(Event::Adopted(object.clone())))?;
    goal.retained().iter().try_for_each(|object| run.write(Event::Reclaimed(object.clone())))?;
    goal.vanished.iter().try_for_each(|&generation| run.write(Event::Vanished { generation }))?;
    for object in &goal.adopted {
        run.write(Event::Adopted(object.clone()))?;
        if stack.is_import() {
            run.write(Event::Placed { generation: object.generation, placement: object.placement.clone() })?;
        }
    }
    Ok(())
}

/// With several stacks, the gate sees each output under its own name and as `Stack_Name`.
async fn check(
    stacks: &mut [PlannedStack<'_>],
    runs: &[&Run<'_>],
    gate: &dyn Gate,
    options: &Options<'_>,
) -> Result<(), Error> {
    let mut outputs = Outputs::new();
    for PlannedStack { stack, session, state, closing, .. } in &*stacks {
        for (name, output) in closing.as_ref().map_or(&state.committed.outputs, |closing| &closing.outputs) {
            // Each stack may have a key of its own.
            let value = output.clear.clone().or_else(|| session.engine.vault.open_text(&output.value).ok());
            let value = value.unwrap_or(output.value.clone());
            let names = (runs.len() > 1).then(|| format!("{}_{name}", stack.name.replace('-', "_")));
            for name in names.into_iter().chain([name.clone()]) {
                outputs.insert(name, Output { value: value.clone(), export: None, clear: None });
            }
        }
    }
    let engine = runs[0].session.engine;
    // A check may change the resources, take long, or end the process.
    join_all(runs.iter().map(|run| run.session.echoes.settle())).await;
    try_join_all(runs.iter().map(|run| run.sync())).await?;
    let asking = async { gate.admits(&outputs, &alarms::applied(stacks, runs, &options.alarms)?).await };
    let verdict = tokio::select! {
        biased;
        () = engine.interrupt.raised() => return Err(interrupted(true)),
        verdict = asking => verdict,
    };
    if let Err(cause) = verdict {
        engine.observer.diagnosed(&cause);
        return Err(RunFailure::of_steps(vec![cause]).into());
    }
    // Meanwhile another stack may have come to import what the cleanup is about to delete.
    for PlannedStack { exports, state, closing, .. } in stacks {
        let Some(closing) = closing else { continue };
        exports.forget_outsiders();
        exports.check(&state.committed.outputs, &closing.outputs).await?;
    }
    Ok(())
}
