//! Plan, deploy and destroy: apply, commit, clean up, and roll back on failure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backstay_journal::{ChangeType, Closing, Disposal, Event, RunKind, Stack, State, Tags, Target};

use super::{Engine, Report, RollbackOptions, SavedPlan, report};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, ErrorKind};
use crate::execute::Run;
use crate::observer::Gate;
use crate::plan::{Direction, Goal, Plan, Preview, Selection};
use crate::session::Session;
use crate::template::{Blueprint, Inputs, Template};

/// What the stack is to become.
pub struct TemplateInput<'a> {
    pub template: &'a Template,
    pub parameters: BTreeMap<String, String>,
    pub tags: Tags,
}

#[derive(Default)]
pub struct DeployOptions<'a> {
    pub allow_data_loss: Selection,
    /// Logical ids whose old resource may be deleted first, to free its name.
    pub replace: Selection,
    /// Leave a failed run as it is.
    pub no_rollback: bool,
    pub finish: Finish<'a>,
    /// Refuse to do more than this showed.
    pub within: Option<&'a SavedPlan>,
}

/// What happens once everything is applied.
#[derive(Default)]
pub enum Finish<'a> {
    #[default]
    Commit,
    /// Open a commit window.
    Wait,
    /// Commit if the gate admits the deploy, else roll back.
    Check(&'a dyn Gate),
}

impl Engine {
    /// What [`deploy`](Self::deploy) would do. Takes no lock and writes nothing.
    pub async fn plan(&self, input: &TemplateInput<'_>, replace: &Selection) -> Result<Preview, Error> {
        Ok(self.plan_to_save(input, replace).await?.0)
    }

    /// The plan, and the same in a form that [`deploy_saved`](Self::deploy_saved) applies.
    pub async fn plan_to_save(
        &self,
        input: &TemplateInput<'_>,
        replace: &Selection,
    ) -> Result<(Preview, SavedPlan), Error> {
        let (session, state) = (Session::new(self), self.state().await?);
        let stack = self.stack(&session, &state);
        let goal = Goal { replace: replace.clone(), ..self.compile(input, &state, &stack).await? };
        let plan = Plan::make(&session, &state, goal).await?;
        let saved = SavedPlan::new(self, stack, &state, &plan)?;
        Ok((annotated(plan.preview, &state), saved))
    }

    pub async fn deploy(&self, input: &TemplateInput<'_>, options: &DeployOptions<'_>) -> Result<Report, Error> {
        self.locked(async |run| {
            run.refuse_in_window()?;
            let state = run.state(Clone::clone);
            let stack = self.stack(&run.session, &state);
            let goal = Goal { replace: options.replace.clone(), ..self.compile(input, &state, &stack).await? };
            run.advance(RunKind::Deploy, Some(stack), goal, options).await
        })
        .await
    }

    /// What [`destroy`](Self::destroy) would do. Takes no lock and writes nothing.
    pub async fn plan_destroy(&self) -> Result<Preview, Error> {
        let state = self.state().await?;
        preview(&Session::new(self), &state, self.destruction(&state)?).await
    }

    pub async fn destroy(&self, allow_data_loss: Selection) -> Result<Report, Error> {
        self.locked(async |run| {
            run.refuse_in_window()?;
            let goal = run.state(|state| self.destruction(state))?;
            run.advance(RunKind::Destroy, None, goal, &DeployOptions { allow_data_loss, ..DeployOptions::default() })
                .await
        })
        .await
    }

    /// Ends a commit window by keeping the deploy.
    pub async fn commit(&self) -> Result<Report, Error> {
        self.locked(async |run| {
            let state = run.settled(&BTreeSet::new()).await?;
            let mut closing = match (state.window(), &state.run) {
                (Some(closing), _) => closing.clone(),
                (None, None) => return Ok(run.only_clean_up().await?.noting("No deploy is waiting to be committed.")),
                (None, Some(_)) => {
                    return Err(Error::unsettled(
                        "the last run did not get as far as its commit window",
                        "`backstay deploy` finishes it, and `backstay rollback` undoes it",
                    ));
                }
            };
            let mut protected =
                closing.disposals.iter().filter(|(it, fate)| fate.deletes() && state.protected.contains(it));
            if let Some(id) = protected.find_map(|(it, _)| Some(state.objects.get(it)?.logical_id())) {
                let message = format!("`{id}` is protected, and the commit would delete it");
                return Err(Error::refused(message, format!("`backstay unprotect {id}` lifts the protection")));
            }
            // An abandoned create may have landed since the window was opened.
            for stray in state.objects.values().filter(|object| !state.is_current(object)) {
                closing.disposals.entry(stray.generation).or_insert(Disposal::Delete);
            }
            closing.disposals.retain(|generation, _| state.objects.contains_key(generation));
            run.write_durably(Event::Committed(closing.clone())).await?;
            run.finish(&Preview::of_window(&state, &closing), &closing).await
        })
        .await
    }

    fn destruction(&self, state: &State) -> Result<Goal, Error> {
        if state.stack_protected {
            let message = format!("the stack `{}` is protected, so it cannot be destroyed", self.stack_name);
            return Err(Error::refused(message, "`backstay unprotect` lifts the protection"));
        }
        Ok(Goal { direction: Direction::Destroy, ..Goal::default() })
    }

    async fn compile(&self, input: &TemplateInput<'_>, state: &State, stack: &Stack) -> Result<Goal, Error> {
        // A run that is being taken up was given its parameters more recently than the last commit.
        let latest = state.run.as_ref().and_then(|run| run.target.as_ref()).or(state.committed.target.as_ref());
        let remembered = latest.map(|target| Blueprint::load(&target.blueprint)).transpose()?.unwrap_or_default();
        let inputs = Inputs {
            stack_name: &stack.name,
            stack_id: &stack.id,
            given: &input.parameters,
            remembered: &remembered.parameters,
            cloud: &*self.cloud,
            vault: &self.vault,
            imports: &crate::template::NoImports,
        };
        Ok(Goal::forward(input.template.compile(&inputs).await?, &input.tags, state))
    }

    /// The stack as it is recorded, or as its first run is to record it.
    fn stack(&self, session: &Session<'_>, state: &State) -> Stack {
        state.stack.clone().unwrap_or_else(|| {
            let (place, name) = (self.cloud.environment(), &self.stack_name);
            let hex = format!("{:016x}{:016x}", session.random(), session.random());
            let uuid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
            Stack {
                name: name.clone(),
                id: format!(
                    "arn:{}:cloudformation:{}:{}:stack/{name}/{uuid}",
                    place.partition, place.region, place.account
                ),
                account: place.account.clone(),
                region: place.region.clone(),
            }
        })
    }
}

pub(super) async fn preview(session: &Session<'_>, state: &State, goal: Goal) -> Result<Preview, Error> {
    Ok(annotated(Plan::make(session, state, goal).await?.preview, state))
}

fn annotated(mut preview: Preview, state: &State) -> Preview {
    if state.window().is_some() && preview.direction != Direction::Undo {
        preview.notes.push("A deploy is waiting to be committed, and this plan starts from it.".to_owned());
    }
    if !state.open.is_empty() {
        let ids: Vec<&str> = state.open.values().map(|open| open.intent.placement.logical_id.as_str()).collect();
        preview
            .notes
            .push(format!("The outcome for {} is not known yet. A run looks it up before it plans.", ids.join(", ")));
    }
    preview
}

impl Run<'_> {
    /// Takes the stack to `goal`. `stack` is recorded if this is its first run.
    pub(super) async fn advance(
        &self,
        kind: RunKind,
        stack: Option<Stack>,
        goal: Goal,
        options: &DeployOptions<'_>,
    ) -> Result<Report, Error> {
        let target = Target { blueprint: goal.blueprint.store(&self.session.engine.vault)?, tags: goal.tags.clone() };
        let state = self.settled(&BTreeSet::new()).await?;
        let plan = Plan::make(&self.session, &state, goal).await?;
        options.within.map_or(Ok(()), |saved| saved.check(&plan))?;
        self.announce(&plan, &options.allow_data_loss).await?;
        let same_target = state.committed.target.as_deref().map_or(kind == RunKind::Destroy, |last| *last == target);
        if same_target && state.run.is_none() && plan.is_idle(&state) {
            return self.only_clean_up().await;
        }
        if let Some(stack) = stack.filter(|_| state.stack.is_none()) {
            self.write(Event::Opened(stack))?;
        }
        self.begin(kind, Some(Arc::new(target)))?;
        let mut closing = match self.apply(&plan).await {
            Ok(closing) => closing,
            Err(stops) => return Err(self.fail(self.causes(&stops)?, options).await),
        };
        // A template that is only written another way makes no new revision.
        let changed = !closing.changes.is_empty() || closing.outputs != state.committed.outputs || state.run.is_some();
        closing.revision += u64::from(changed || state.committed.number == 0);
        match options.finish {
            Finish::Wait if changed => {
                self.write_durably(Event::Applied(closing.clone())).await?;
                return Ok(uncommitted(&plan.preview, &closing));
            }
            Finish::Check(gate) if changed => self.check(gate, &closing, options).await?,
            _ => {}
        }
        self.write_durably(Event::Committed(closing.clone())).await?;
        self.finish(&plan.preview, &closing).await
    }

    async fn check(&self, gate: &dyn Gate, closing: &Closing, options: &DeployOptions<'_>) -> Result<(), Error> {
        let engine = self.session.engine;
        let verdict = tokio::select! {
            biased;
            () = engine.interrupt.raised() => return Err(self.state(super::interrupted)),
            verdict = gate.admits(&closing.outputs) => verdict,
        };
        let Err(cause) = verdict else { return Ok(()) };
        engine.observer.diagnosed(&cause);
        Err(self.fail(vec![cause], options).await)
    }

    async fn fail(&self, causes: Vec<Diagnostic>, options: &DeployOptions<'_>) -> Error {
        if options.no_rollback {
            let hint = "fix the cause and deploy again, or undo it with `backstay rollback`";
            return Error::unsettled("the run failed, and was left as it is", hint).caused_by(causes);
        }
        // A run of its own, so that it reads afresh what this one has rewritten.
        let undoing = Run::new(Session::new(self.session.engine), self.journal);
        let allowed =
            RollbackOptions { allow_data_loss: options.allow_data_loss.clone(), ..RollbackOptions::default() };
        let error = match Box::pin(undoing.undo(&allowed)).await {
            Ok(report) if report.pending.is_empty() => {
                Error::new(ErrorKind::RolledBack, Diagnostic::general("the run failed, and was rolled back"))
            }
            Ok(report) => {
                let message = format!("the run failed and was rolled back, but {}", report.pending_summary());
                Error::unsettled(message, "every later run tries again").caused_by(report.causes)
            }
            Err(error) => Error { kind: ErrorKind::Unsettled, ..error },
        };
        error.caused_by(causes)
    }
}

/// Removed resources are still there until the commit.
fn uncommitted(preview: &Preview, closing: &Closing) -> Report {
    let mut report = report(preview, closing);
    report.changes.retain(|change| change.action != ChangeType::Delete || change.deletes_first);
    Report { uncommitted: true, ..report }
}
