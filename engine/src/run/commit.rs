//! The end of a run: one commit for all its stacks, or a commit window, and then the cleanup.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::num::NonZeroU16;

use backstay_journal::{ChangeType, Closing, Decider, Event};
use futures::future::try_join_all;
use petgraph::graph::DiGraph;

use super::turns::AT_ONCE;
use super::{PlannedStack, lock};
use crate::execute::{self, Cleanup, Run};
use crate::progress::{Change, Preview, Report};
use crate::session::{Error, RunFailure};

/// One stack's part in a commit.
pub(crate) struct StackCommit {
    /// Its place among the runs.
    pub index: usize,
    pub preview: Preview,
    /// `None` if it has nothing to commit.
    pub closing: Option<Closing>,
    pub cleans_up: bool,
    /// The runs that it depends on.
    pub waits_for: Vec<usize>,
}

impl StackCommit {
    pub(super) fn of(stack: PlannedStack<'_>) -> Self {
        let cleans_up = !stack.is_import();
        let PlannedStack { index, plan, closing, waits_for, .. } = stack;
        Self { index, preview: plan.preview, closing, cleans_up, waits_for }
    }

    async fn conclude(&self, run: &Run<'_>) -> Result<Report, Error> {
        let Self { preview, closing, cleans_up, .. } = self;
        match closing {
            Some(closing) if *cleans_up => finish(run, preview, closing).await,
            None if *cleans_up => only_clean_up(run).await,
            closing => {
                let idle =
                    || Closing { revision: preview.revision, outputs: preview.outputs.clone(), ..Closing::default() };
                Ok(Report::of(preview, &closing.clone().unwrap_or_else(idle)).noting(preview.notes.clone()))
            }
        }
    }
}

/// `commits` has each stack after those that it depends on. The reports are in the order of `runs`.
pub(crate) async fn commit(
    commits: Vec<StackCommit>,
    runs: &[&Run<'_>],
    concurrency: Option<NonZeroU16>,
) -> Result<Vec<Report>, Error> {
    let closings: Vec<_> = commits.iter().filter_map(|it| Some((runs[it.index], it.closing.as_ref()?))).collect();
    let group = record(&closings).await?;
    let members: Vec<_> = closings.into_iter().map(|(run, _)| (run, run.state(|state| state.sequence))).collect();
    let pending = || runs.iter().map(|run| run.state(|state| state.pending_deletes().count())).sum::<usize>();
    let mut last_pending = pending();
    let reports = clean_up_all(&commits, runs, concurrency.map_or(AT_ONCE, |most| most.get().into())).await;
    release_decider(group, &members).await?;
    let mut reports = reports?;
    // What an earlier run left to delete may have used a stack that its template no longer names, and so blocked it.
    while runs.len() > 1 && (1..last_pending).contains(&pending()) {
        last_pending = pending();
        for (report, run) in reports.iter_mut().zip(runs).filter(|(report, _)| !report.pending.is_empty()) {
            let Report { changes, pending, held_up, causes, left_alone, .. } = only_clean_up(run).await?;
            report.left_alone.extend(left_alone);
            report.changes.extend(changes);
            report.pending = pending;
            report.held_up = held_up;
            report.causes = causes;
        }
    }
    Ok(reports)
}

/// Stacks let go of what they use before the stacks that made it delete it. Otherwise they go side by side.
async fn clean_up_all(commits: &[StackCommit], runs: &[&Run<'_>], width: usize) -> Result<Vec<Report>, Error> {
    let mut graph = DiGraph::new();
    let nodes: BTreeMap<_, _> = commits.iter().rev().map(|it| (it.index, graph.add_node(it))).collect();
    let mut last_to_leave = BTreeMap::new();
    for commit in commits.iter().rev() {
        let node = nodes[&commit.index];
        for used in &commit.waits_for {
            graph.add_edge(node, nodes[used], ());
        }
        // Two that let go of one member at the same time could each leave it to the other.
        for member in (runs.len() > 1).then(|| runs[commit.index].leaving_members()).into_iter().flatten() {
            last_to_leave.insert(member, node).map(|earlier| graph.update_edge(earlier, node, ()));
        }
    }
    let (reports, failure) = (&RefCell::new(vec![Report::default(); runs.len()]), &RefCell::new(None));
    let conclude = |&commit| async move {
        if failure.borrow().is_none() {
            match Box::pin(StackCommit::conclude(commit, runs[commit.index])).await {
                Ok(report) => reports.borrow_mut()[commit.index] = report,
                Err(error) => drop(failure.borrow_mut().get_or_insert(error)),
            }
        }
        Ok(())
    };
    execute::walk(&graph, width, |_| (), conclude).await;
    failure.take().map_or_else(|| Ok(reports.take()), Err)
}

/// A two-phase commit. The others are prepared first, and the first stack's record then decides for all. Gives the
/// group that it has decided for.
///
/// The last records are not waited for: a cleanup makes its first intent durable before any call, and they come before.
async fn record(closings: &[(&Run<'_>, &Closing)]) -> Result<Option<String>, RunFailure> {
    let [(first, own), others @ ..] = closings else { return Ok(None) };
    if others.is_empty() {
        return first.write(Event::Committed((*own).clone())).map(|()| None);
    }
    let stack = first.state(|state| state.stack.clone());
    let decider = stack.map(|stack| Decider { stack, group: first.session.token() });
    let pointing = |closing: &Closing| Closing { decider: decider.clone(), ..closing.clone() };
    try_join_all(others.iter().map(|(run, closing)| run.write_durably(Event::Prepared(pointing(closing))))).await?;
    first.write_durably(Event::Committed(pointing(own))).await?;
    others.iter().try_for_each(|(run, closing)| run.write(Event::Committed(pointing(closing))))?;
    Ok(decider.map(|decider| decider.group))
}

/// The first stack may forget its decision once all the others have it. Each comes with the number of its commit.
async fn release_decider(group: Option<String>, members: &[(&Run<'_>, u64)]) -> Result<(), RunFailure> {
    let (Some(group), [(first, _), others @ ..]) = (group, members) else { return Ok(()) };
    try_join_all(others.iter().map(|(run, commit)| run.journal.sync_through(*commit))).await?;
    first.write(Event::Concluded { group })
}

pub(super) async fn open_windows(mut stacks: Vec<PlannedStack<'_>>, runs: &[&Run<'_>]) -> Result<Vec<Report>, Error> {
    // A stack's window must not open while a fellow's journal does not yet say that it has begun.
    if runs.len() > 1 {
        try_join_all(runs.iter().map(|run| run.sync())).await?;
    }
    stacks.sort_by_key(|stack| stack.index);
    try_join_all(stacks.iter().zip(runs).map(async |(stack, run)| {
        let Some(closing) = &stack.closing else { return only_clean_up(run).await };
        let lifts_protection = stack.state.protected_by_app && stack.request.termination_protection == Some(false);
        run.write_durably(Event::Applied(Closing { lifts_protection, ..closing.clone() })).await?;
        let mut report = Report::of(&stack.plan.preview, closing);
        // Removed resources are still there until the commit.
        report.changes.retain(|change| change.action != ChangeType::Delete || change.deletes_first);
        Ok(Report { uncommitted: true, not_awaited: execute::not_awaited(run, closing), ..report })
    }))
    .await
}

/// Cleans up after the record that ended a run, and says what was done.
pub(super) async fn finish(run: &Run<'_>, preview: &Preview, closing: &Closing) -> Result<Report, Error> {
    let Cleanup { stops, held_up } = execute::clean_up(run).await;
    let causes = lock::causes(run, &stops)?;
    let [pending, held_up]: [Vec<Change>; 2] = [false, true].map(|is_held_up| {
        run.state(|state| {
            let these = state.pending_deletes().filter(|(it, _)| held_up.contains(&it.generation) == is_held_up);
            these.map(|(it, _)| Change::deletion(it)).collect()
        })
    });
    let mut report = Report::of(preview, closing);
    let left_alone = run.left_alone.take();
    let left = || pending.iter().chain(&held_up).chain(left_alone.iter().map(|it| &it.change));
    report.changes.retain(|done| done.action != ChangeType::Delete || left().all(|left| left.id != done.id));
    Ok(Report { pending, held_up, causes, left_alone, not_awaited: execute::not_awaited(run, closing), ..report })
}

/// For a stack that has nothing to apply.
pub(super) async fn only_clean_up(run: &Run<'_>) -> Result<Report, Error> {
    let (preview, closing) = run.state(|state| {
        let pending = state.pending_deletes().filter(|(object, _)| state.serving(object.logical_id()).is_none());
        let changes: Vec<Change> = pending.map(|(object, _)| Change::deletion(object)).collect();
        let closing = Closing {
            revision: state.committed.number,
            outputs: state.committed.outputs.clone(),
            changes: changes.iter().map(|change| (change.id.clone(), change.action)).collect(),
            ..Closing::default()
        };
        (Preview { changes, ..Preview::default() }, closing)
    });
    finish(run, &preview, &closing).await
}

/// A protection that `backstay protect` gave stays.
pub(crate) fn follow_termination_protection(run: &Run<'_>, on: Option<bool>) -> Result<(), RunFailure> {
    let differs = |on: &bool| run.state(|state| if *on { !state.stack_protected } else { state.protected_by_app });
    on.filter(differs).map_or(Ok(()), |on| run.write(Event::TerminationProtection { on }))
}
