//! Takes stacks forward: plan them all, apply them side by side, commit them together, and clean up.
//!
//! A command on one stack is a group of one.

use std::collections::BTreeSet;
use std::sync::Arc;

use backstay_journal::{ChangeType, Closing, Decider, Event, Output, Outputs, RunKind, Stack, State, Target};
use futures::future::{join_all, try_join_all};

use super::allowance::check_within;
use super::exchange::{Bulletin, Exchange};
use super::lock::interruption;
use super::{DeployOptions, Finish, Report, RollbackOptions, TemplateInput, preflight, report};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, ErrorKind};
use crate::execute::Run;
use crate::observer::{Gate, Signal};
use crate::plan::{Goal, Plan};
use crate::readiness;
use crate::session::Session;

/// What one stack is to do.
pub(super) struct Errand<'a> {
    pub run: &'a Run<'a>,
    pub kind: RunKind,
    /// Recorded if this is the stack's first run.
    pub stack: Option<Stack>,
    pub aim: Aim<'a>,
    /// The names of the stacks that it depends on, if the command says.
    pub after: Option<BTreeSet<String>>,
    /// The errands, all earlier in the list, that are applied before it.
    pub waits_for: Vec<usize>,
}

pub(super) enum Aim<'a> {
    Goal(Box<Goal>),
    /// Compiled again before it is applied, if it imports values that were not known at first.
    Template(&'a TemplateInput<'a>),
}

/// An errand that has been planned.
struct Leg<'a> {
    errand: Errand<'a>,
    exchange: Exchange<'a>,
    /// As it was when the plan was made.
    state: State,
    plan: Plan,
    /// What its last record is to say, once it has been applied. `None` if there was nothing to apply.
    closing: Option<Closing>,
}

impl Run<'_> {
    pub(super) async fn advance(
        &self,
        kind: RunKind,
        stack: Option<Stack>,
        goal: Goal,
        options: &DeployOptions<'_>,
    ) -> Result<Report, Error> {
        let errand =
            Errand { run: self, kind, stack, aim: Aim::Goal(Box::new(goal)), after: None, waits_for: Vec::new() };
        Ok(advance(vec![errand], options).await?.pop().unwrap_or_default())
    }
}

/// One report for each errand. Every refusal that can be foreseen comes before any stack is changed.
pub(super) async fn advance(errands: Vec<Errand<'_>>, options: &DeployOptions<'_>) -> Result<Vec<Report>, Error> {
    let (bulletin, none) = (Bulletin::default(), BTreeSet::new());
    let states = join_all(errands.iter().map(|errand| errand.run.settled(&none))).await;
    let states = states.into_iter().collect::<Result<Vec<_>, _>>()?;
    let engines = errands.iter().map(|errand| errand.run.session.engine);
    let exchanges: Vec<_> =
        engines.zip(&states).map(|(engine, state)| Exchange::new(engine, &bulletin, state)).collect();
    let (mut legs, journals) = (Vec::new(), errands.iter().map(|errand| errand.run.journal).collect::<Vec<_>>());
    for ((errand, exchange), state) in errands.into_iter().zip(exchanges).zip(states) {
        let plan = errand.plan(&exchange, &state, options).await?;
        options.within.map_or(Ok(()), |saved| saved.check(&plan))?;
        if !plan.is_idle(&state) {
            try_join_all(journals.iter().map(|journal| journal.locked())).await?;
        }
        errand.run.announce(&plan, &options.allow_data_loss).await?;
        errand.run.approved(&plan, options).await?;
        legs.push(Leg { errand, exchange, state, plan, closing: None });
    }
    if let Err(error) = apply_all(&mut legs, options).await {
        return Err(fail(&legs, error, options).await);
    }
    if legs.iter().any(Leg::has_changed) {
        match options.finish {
            Finish::Wait => return try_join_all(legs.iter().map(Leg::open_window)).await,
            Finish::Check(gate) => check(&legs, gate, options).await?,
            Finish::Commit => {}
        }
    }
    commit(&legs.iter().filter_map(|leg| Some((leg.errand.run, leg.closing.clone()?))).collect::<Vec<_>>()).await?;
    // Stacks let go of what they use before the stacks that made it delete it.
    let mut reports = Vec::new();
    for Leg { errand, plan, closing, .. } in legs.iter().rev() {
        reports.push(match closing {
            Some(closing) => errand.run.finish(&plan.preview, closing).await?,
            None => errand.run.only_clean_up().await?,
        });
    }
    reports.reverse();
    Ok(reports)
}

async fn apply_all(legs: &mut [Leg<'_>], options: &DeployOptions<'_>) -> Result<(), Error> {
    let (halt, ended) = (&Signal::default(), &legs.iter().map(|_| Signal::default()).collect::<Vec<_>>());
    let awaited: &BTreeSet<usize> = &legs.iter().flat_map(|leg| leg.errand.waits_for.iter().copied()).collect();
    let outcomes = join_all(legs.iter_mut().enumerate().map(|(index, leg)| async move {
        for &earlier in &leg.errand.waits_for {
            ended[earlier].raised().await;
        }
        // A gate, or a stack that comes later, may need any of its resources.
        let no_wait = options.no_wait && !awaited.contains(&index) && !matches!(options.finish, Finish::Check(_));
        let outcome = if halt.is_raised() {
            Ok(())
        } else {
            leg.apply(halt, options, no_wait).await.inspect_err(|_| halt.raise())
        };
        ended[index].raise();
        outcome
    }));
    let errors = outcomes.await.into_iter().filter_map(Result::err);
    errors.reduce(Error::and).map_or(Ok(()), Err)
}

/// The first stack's record decides for all. The others' journals point at it before it is written.
pub(super) async fn commit(closings: &[(&Run<'_>, Closing)]) -> Result<(), Error> {
    let [(first, own), others @ ..] = closings else { return Ok(()) };
    if others.is_empty() {
        // Whatever cleanup does waits for a later record, so the two share a write.
        return first.write(Event::Committed(own.clone()));
    }
    let stack = first.state(|state| state.stack.clone());
    let decider = stack.map(|stack| Decider { stack, group: first.session.token() });
    let pointing = |closing: &Closing| Closing { decider: decider.clone(), ..closing.clone() };
    try_join_all(others.iter().map(|(run, closing)| run.write_durably(Event::Applied(pointing(closing))))).await?;
    first.write_durably(Event::Committed(pointing(own))).await?;
    try_join_all(others.iter().map(|(run, closing)| run.write_durably(Event::Committed(pointing(closing))))).await?;
    decider.map_or(Ok(()), |decider| first.write(Event::Concluded { group: decider.group }))
}

/// With several stacks, each output is there under its own name and as `Stack_Name`.
async fn check(legs: &[Leg<'_>], gate: &dyn Gate, options: &DeployOptions<'_>) -> Result<(), Error> {
    let mut outputs = Outputs::new();
    for leg in legs {
        let engine = leg.errand.run.session.engine;
        for (name, output) in leg.closing.as_ref().map_or(&leg.state.committed.outputs, |closing| &closing.outputs) {
            // Each stack may have a key of its own.
            let value = output.clear.clone().or_else(|| engine.vault.open_text(&output.value).ok());
            let output = Output { value: value.unwrap_or(output.value.clone()), export: None, clear: None };
            outputs.extend(
                (legs.len() > 1).then(|| (format!("{}_{name}", engine.stack_name.replace('-', "_")), output.clone())),
            );
            outputs.insert(name.clone(), output);
        }
    }
    let Some(engine) = legs.first().map(|leg| leg.errand.run.session.engine) else { return Ok(()) };
    // A check may take long, or end the process.
    try_join_all(legs.iter().map(|leg| leg.errand.run.journal.sync())).await.map_err(|error| Error::mid_run(&error))?;
    let verdict = tokio::select! {
        biased;
        () = engine.interrupt.raised() => return Err(interruption(legs.iter().map(|leg| leg.errand.run))),
        verdict = gate.admits(&outputs) => verdict,
    };
    let Err(cause) = verdict else { return Ok(()) };
    engine.observer.diagnosed(&cause);
    Err(fail(legs, Error::failed(vec![cause]), options).await)
}

/// Rolls every stack back, those that use another before that other.
async fn fail(legs: &[Leg<'_>], error: Error, options: &DeployOptions<'_>) -> Error {
    let unfinished = legs.iter().rev().map(|leg| leg.errand.run).filter(|run| run.state(|state| state.run.is_some()));
    let unfinished: Vec<&Run<'_>> = unfinished.collect();
    if error.kind != ErrorKind::Refused || unfinished.is_empty() {
        return error;
    }
    if unfinished.iter().any(|run| run.is_interrupted()) {
        return interruption(unfinished).caused_by(error.causes);
    }
    if options.no_rollback {
        let hint = "fix the cause and deploy again, or undo it with `backstay rollback`";
        return error.and(Error::unsettled("the run failed, and was left as it is", hint));
    }
    let allowed = RollbackOptions { allow_data_loss: options.allow_data_loss.clone(), ..RollbackOptions::default() };
    let mut left = Report::default();
    for run in unfinished {
        // A run of its own, so that it reads afresh what this one has rewritten.
        match Box::pin(Run::new(Session::new(run.session.engine), run.journal).undo(&allowed)).await {
            Ok(report) => {
                left.pending.extend(report.pending);
                left.causes.extend(report.causes);
                left.stranded.extend(report.stranded);
            }
            Err(stuck) => return error.and(Error { kind: ErrorKind::Unsettled, ..stuck }),
        }
    }
    let mut ending = if left.pending.is_empty() {
        let kind = if left.stranded.is_empty() { ErrorKind::RolledBack } else { ErrorKind::Unsettled };
        Error::new(kind, Diagnostic::general("the run failed, and was rolled back"))
    } else {
        let message = format!("the run failed and was rolled back, but {}", left.pending_summary());
        Error::unsettled(message, "every later run tries again").caused_by(left.causes)
    };
    ending.diagnostics.extend(left.stranded);
    error.and(ending)
}

impl Errand<'_> {
    async fn plan(&self, exchange: &Exchange<'_>, state: &State, options: &DeployOptions<'_>) -> Result<Plan, Error> {
        let session = &self.run.session;
        let mut plan = match (&self.aim, self.stack.as_ref().or(state.stack.as_ref())) {
            (Aim::Template(input), Some(stack)) => {
                preflight::plan_template(session, state, (input, stack), exchange, options).await?
            }
            (Aim::Goal(goal), _) => preflight::plan_goal(session, state, (**goal).clone(), exchange, options).await?,
            (Aim::Template(_), None) => return Err(Diagnostic::general("the stack has no name yet").into()),
        };
        if self.kind == RunKind::Deploy {
            readiness::schedule(session, state, &mut plan)?;
            readiness::permit(session, &plan.goal)?;
        }
        exchange.check_exports(&state.committed.outputs, &plan.preview.outputs).await?;
        exchange.post(&plan.preview.outputs);
        Ok(plan)
    }
}

impl Leg<'_> {
    async fn apply(&mut self, halt: &Signal, options: &DeployOptions<'_>, no_wait: bool) -> Result<(), Error> {
        if self.exchange.waits.take() {
            let plan = self.errand.plan(&self.exchange, &self.state, options).await?;
            check_within(&plan.preview, &self.plan.preview)?;
            self.plan = plan;
        }
        self.plan.goal.no_wait = no_wait;
        let (Errand { run, kind, .. }, state, plan) = (&self.errand, &self.state, &self.plan);
        let last = state.committed.target.as_deref();
        let kept = last.iter().flat_map(|last| &last.moved);
        let moves = plan.preview.changes.iter().filter(|change| change.action == ChangeType::Move);
        let moved = kept.chain(moves.map(|change| &change.id)).filter(|_| !plan.goal.restore.is_empty());
        let target = Target {
            moved: moved.cloned().collect(),
            blueprint: plan.goal.blueprint.store(&run.session.engine.vault)?,
            tags: plan.goal.tags.clone(),
            after: self.errand.after.clone().or(last.map(|last| last.after.clone())).unwrap_or_default(),
        };
        if last.map_or(*kind == RunKind::Destroy, |last| *last == target) && state.run.is_none() && plan.is_idle(state)
        {
            return Ok(());
        }
        if let Some(stack) = self.errand.stack.clone().filter(|_| state.stack.is_none()) {
            run.write(Event::Opened(stack))?;
        }
        run.begin(*kind, Some(Arc::new(target)))?;
        plan.goal.vanished.iter().try_for_each(|&generation| run.write(Event::Vanished { generation }))?;
        plan.goal.adopted.iter().try_for_each(|object| run.write(Event::Adopted(object.clone())))?;
        let mut closing = match run.apply(plan, halt).await {
            Ok(closing) => closing,
            Err(stops) => return Err(Error::failed(run.causes(&stops)?)),
        };
        self.exchange.check_exports(&state.committed.outputs, &closing.outputs).await?;
        self.exchange.post(&closing.outputs);
        // A template that is only written another way makes no new revision.
        closing.revision += u64::from(changes_anything(state, &closing) || state.committed.number == 0);
        self.closing = Some(closing);
        Ok(())
    }

    fn has_changed(&self) -> bool {
        self.closing.as_ref().is_some_and(|closing| changes_anything(&self.state, closing))
    }

    async fn open_window(&self) -> Result<Report, Error> {
        let Some(closing) = &self.closing else { return self.errand.run.only_clean_up().await };
        self.errand.run.write_durably(Event::Applied(closing.clone())).await?;
        let mut report = report(&self.plan.preview, closing);
        // Removed resources are still there until the commit.
        report.changes.retain(|change| change.action != ChangeType::Delete || change.deletes_first);
        Ok(Report { uncommitted: true, not_awaited: self.errand.run.not_awaited(closing), ..report })
    }
}

fn changes_anything(before: &State, closing: &Closing) -> bool {
    !closing.changes.is_empty() || closing.outputs != before.committed.outputs || before.run.is_some()
}
