//! The one pipeline, for any number of stacks and every kind of goal:
//!
//! ```text
//! lock -> recover -> compile -> plan -> confirm -> apply -> commit -> clean up
//!                    \____ dry run ___/              \_ on a failure, the same again with the goal of a rollback
//! ```
//!
//! A command only says what its goal is, as a [`StackRequest`]. Every refusal that can be foreseen is made in `planning`,
//! which a dry run and a run share, and the plans that are confirmed are the ones that are applied.

mod alarms;
pub(crate) mod allowance;
mod apply;
mod arrivals;
mod cause;
pub(crate) mod commit;
mod confirm;
mod containers;
mod drafting;
mod give_up;
mod group;
pub(crate) mod keys;
pub(crate) mod lock;
pub(crate) mod naming;
mod once;
pub(crate) mod order;
mod origin;
mod planning;
mod release;
mod request;
mod rollback;
mod stages;
mod transfers;
mod turns;
mod way_back;

use backstay_journal::State;
use futures::FutureExt;
use futures::future::{OptionFuture, try_join_all};

pub use self::give_up::give_up;
pub use self::group::fellows;
pub use self::once::Once;
pub use self::origin::{Lookout, Signs};
pub(crate) use self::planning::PlannedStack;
pub(crate) use self::request::{Compiling, Input};
pub use self::request::{Finish, Options, StackRequest};
pub(crate) use self::rollback::Rollback;
use crate::execute::{Run, Unfinished};
use crate::live::exports::PendingExports;
use crate::progress::{Direction, Preview, Report};
use crate::session::{Engine, Error, Refusal, Session};

/// Carries out requests of one kind, and gives a report for each, in their order. The stacks end together.
pub async fn run(requests: &[StackRequest<'_>], options: &Options<'_>) -> Result<Vec<Report>, Error> {
    let engines: Vec<&Engine> = requests.iter().map(|request| request.engine).collect();
    if engines.is_empty() {
        return Ok(Vec::new());
    }
    let work = async |runs: &[Run<'_>]| Box::pin(pipeline(requests, &runs.iter().collect::<Vec<_>>(), options)).await;
    if requests[0].input.locks_late() {
        lock::hold_late(&engines, work).await
    } else {
        Box::pin(lock::hold(&engines, work)).await
    }
}

/// What [`run`] would do, in the order of the requests. Takes no lock and writes nothing.
pub async fn dry_run(requests: &[StackRequest<'_>], options: &Options<'_>) -> Result<Vec<Preview>, Refusal> {
    rehearse(requests, options, |stack| Ok(preview(stack))).await
}

/// A dry run that gives what `describe` makes of each plan.
pub(crate) async fn rehearse<T>(
    requests: &[StackRequest<'_>],
    options: &Options<'_>,
    describe: impl Fn(&PlannedStack<'_>) -> Result<T, Refusal>,
) -> Result<Vec<T>, Refusal> {
    let engines: Vec<&Engine> = requests.iter().map(|request| request.engine).collect();
    let states = group::read_whole(&engines).await?;
    if !requests.iter().any(|request| request.input.is_rollback() || request.input.previews_in_window()) {
        states.iter().try_for_each(lock::refuse_in_window)?;
    }
    let options = &naming::resolve(requests, &states, options)?;
    planning::admit(requests, &states, options)?;
    let sessions: Vec<Session<'_>> =
        engines.iter().zip(&states).map(|(engine, state)| Session::reading(engine, state)).collect();
    let pending = PendingExports::default();
    let mut stacks = planning::plan_all(requests, sessions.iter().collect(), states, &pending, options).await?;
    try_join_all(engines.iter().map(|engine| engine.check_keeper())).await?;
    stacks.sort_by_key(|stack| stack.index);
    stacks.iter().map(describe).collect()
}

async fn pipeline(
    requests: &[StackRequest<'_>],
    runs: &[&Run<'_>],
    options: &Options<'_>,
) -> Result<Vec<Report>, Error> {
    let is_rollback = requests.iter().any(|request| request.input.is_rollback());
    let states: Vec<State> = runs.iter().map(|run| run.state(Clone::clone)).collect();
    if !is_rollback {
        states.iter().try_for_each(lock::refuse_in_window)?;
    }
    let options = &naming::resolve(requests, &states, options)?;
    planning::admit(requests, &states, options)?;
    let turns_back = requests.iter().any(|request| request.input.turns_back());
    let long = if turns_back { Unfinished::Abort } else { Unfinished::Resume };
    let states = lock::recover_all(runs, &options.orphans, long).await?;

    let pending = PendingExports::default();
    let sessions = runs.iter().map(|run| &run.session).collect();
    // A rollback stores no new secret, and the key may be just what its run failed for.
    let keyed = if is_rollback { &[] } else { requests };
    let guard_keys = || try_join_all(keyed.iter().map(|request| request.engine.guard_key()));
    // A key that is there already is guarded while the plan is made, and one that the plan starts after that.
    let planning = Box::pin(planning::plan_all(requests, sessions, states, &pending, options));
    let (guarded, stacks) = futures::join!(guard_keys(), lock::all_or_none(runs, planning));
    let mut stacks = stacks?;
    guarded?;
    guard_keys().await?;
    let writes = stacks.iter().any(|stack| !stack.plan.is_idle(&stack.state));
    try_join_all(runs.iter().filter(|run| writes || run.journal.wants_lock()).map(|run| run.journal.locked())).await?;
    confirm::confirm(&stacks, options).await?;
    if is_rollback {
        return Box::pin(rollback::apply(stacks, runs, options)).await;
    }

    for run in runs {
        run.is_eager.set(options.is_eager);
    }
    try_join_all(stacks.iter_mut().map(|stack| way_back::secure(stack, options))).await?;
    let relatives = Box::pin(release::relatives(&stacks, options)).shared();
    // A destroy applies nothing, so its relatives would be no newer afterwards.
    let meanwhile = OptionFuture::from(stacks.iter().all(PlannedStack::is_destroy).then(|| relatives.clone()));
    if let (Err(error), _) = futures::join!(apply::apply(&mut stacks, runs, options), meanwhile) {
        return Err(Box::pin(rollback::after_failure(error, runs, options)).await);
    }
    release::number(&mut stacks, runs, relatives, options).await?;
    let reports = if matches!(options.finish, Finish::Wait) && stacks.iter().any(PlannedStack::has_changed) {
        commit::open_windows(stacks, runs).await?
    } else {
        commit::commit(stacks.into_iter().map(commit::StackCommit::of).collect(), runs, options.concurrency).await?
    };
    for (run, request) in runs.iter().zip(requests) {
        let is_due = |on: &bool| *on || run.state(|state| state.window().is_none());
        commit::follow_termination_protection(run, request.termination_protection.filter(is_due))?;
    }
    Ok(reports)
}

/// A dry run recovers nothing, and `plan` is held by no commit window. So it says where a run would differ.
pub(crate) fn preview(stack: &PlannedStack<'_>) -> Preview {
    let mut preview = stack.plan.preview.clone();
    if stack.state.window().is_some() && preview.direction != Direction::Undo {
        preview.notes.push("A deploy is waiting to be committed, and this plan starts from it.".to_owned());
    }
    if !stack.state.open.is_empty() {
        let ids: Vec<&str> = stack.state.open.values().map(|open| open.intent.placement.logical_id.as_str()).collect();
        let ids = ids.join(", ");
        preview.notes.push(format!("The outcome for {ids} is not known yet. A run looks it up before it plans."));
    }
    preview
}
