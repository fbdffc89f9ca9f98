//! Plan, deploy, commit and destroy for one stack, and how a template becomes a goal.

use std::collections::BTreeMap;

use backstay_journal::{Stack, State, Tags};

use super::exchange::{Bulletin, Exchange};
use super::group::{Member, commit_together, deploy_together, destroy_together, plan_together};
use super::{Engine, Report, SavedPlan, preflight};
use crate::drift::Scope;
use crate::error::Error;
use crate::observer::{Approver, Gate};
use crate::plan::{Direction, Goal, Move, Plan, Preview, Selection};
use crate::session::Session;
use crate::stack_tags::StackTags;
use crate::template::{Blueprint, Imports, Inputs, Template};

/// What the stack is to become.
pub struct TemplateInput<'a> {
    pub template: &'a Template,
    pub parameters: BTreeMap<String, String>,
    pub tags: StackTags,
}

#[derive(Default)]
pub struct DeployOptions<'a> {
    pub allow_data_loss: Selection,
    /// Logical ids whose old resource may be deleted first, to free its name.
    pub replace: Selection,
    /// Logical ids that may take over what already has their name.
    pub adopt: Selection,
    /// By the name of the stack.
    pub moves: BTreeMap<String, Vec<Move>>,
    /// Leave a failed run as it is.
    pub no_rollback: bool,
    /// Skip the readiness waits that nothing depends on.
    pub no_wait: bool,
    pub approver: Option<&'a dyn Approver>,
    pub finish: Finish<'a>,
    /// Refuse to do more than this showed.
    pub within: Option<&'a SavedPlan>,
    /// Read these resources first, and put right what has drifted too.
    pub refresh: Option<Scope>,
    /// What a CDK app says of each stack, in the order of the members. It holds once the deploy has succeeded.
    pub termination_protection: Vec<Option<bool>>,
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
        let members = [Member { engine: self, input, after: None }];
        Ok(plan_together(&members, replace).await?.pop().unwrap_or_default())
    }

    /// The plan, and the same in a form that [`deploy_saved`](Self::deploy_saved) applies.
    pub async fn plan_to_save(
        &self,
        input: &TemplateInput<'_>,
        options: &DeployOptions<'_>,
    ) -> Result<(Preview, SavedPlan), Error> {
        let (state, bulletin) = (self.state().await?, Bulletin::default());
        let (stack, plan) = self.foresee(input, &state, &Exchange::new(self, &bulletin, &state), options).await?;
        let saved = SavedPlan::new(self, stack, &state, &plan)?;
        Ok((annotated(plan.preview, &state), saved))
    }

    /// The plan of a command that holds no lock.
    pub(super) async fn foresee(
        &self,
        input: &TemplateInput<'_>,
        state: &State,
        exchange: &Exchange<'_>,
        options: &DeployOptions<'_>,
    ) -> Result<(Stack, Plan), Error> {
        let session = Session::new(self);
        let stack = self.stack(&session, state);
        let mut plan = preflight::plan_template(&session, state, (input, &stack), exchange, options).await?;
        crate::readiness::schedule(&session, state, &mut plan)?;
        exchange.check_exports(&state.committed.outputs, &plan.preview.outputs).await?;
        exchange.post(&plan.preview.outputs);
        Ok((stack, plan))
    }

    pub async fn deploy(&self, input: &TemplateInput<'_>, options: &DeployOptions<'_>) -> Result<Report, Error> {
        only(deploy_together(&[Member { engine: self, input, after: None }], options).await)
    }

    /// What [`destroy`](Self::destroy) would do. Takes no lock and writes nothing.
    pub async fn plan_destroy(&self) -> Result<Preview, Error> {
        let state = self.state().await?;
        preview(&Session::new(self), &state, self.destruction(&state)?).await
    }

    pub async fn destroy(&self, allow_data_loss: Selection) -> Result<Report, Error> {
        only(destroy_together(&[self], allow_data_loss).await)
    }

    /// Ends a commit window by keeping the deploy.
    pub async fn commit(&self) -> Result<Report, Error> {
        only(commit_together(&[self]).await)
    }

    pub(super) fn destruction(&self, state: &State) -> Result<Goal, Error> {
        if state.stack_protected {
            let message = format!("the stack `{}` is protected, so it cannot be destroyed", self.stack_name);
            return Err(Error::refused(message, "`backstay unprotect` lifts the protection"));
        }
        Ok(Goal { direction: Direction::Destroy, ..Goal::default() })
    }

    pub(super) async fn compile(
        &self,
        input: &TemplateInput<'_>,
        state: &State,
        stack: &Stack,
        imports: &dyn Imports,
    ) -> Result<Goal, Error> {
        // A run that is being taken up was given its parameters more recently than the last commit.
        let latest = state.run.as_ref().and_then(|run| run.target.as_ref()).or(state.committed.target.as_ref());
        let remembered =
            latest.map(|target| Blueprint::stored_parameters(&target.blueprint)).transpose()?.unwrap_or_default();
        let inputs = Inputs {
            stack_name: &stack.name,
            stack_id: &stack.id,
            given: &input.parameters,
            remembered: &remembered,
            cloud: &*self.cloud,
            vault: &self.vault,
            imports,
        };
        let mut blueprint = input.template.compile(&inputs).await?;
        let flagged = latest.map(|target| Blueprint::stored_flagged_tags(&target.blueprint)).transpose()?.flatten();
        let of_flags = input.tags.of_flags(latest.map_or(&Tags::new(), |target| &target.tags), flagged.as_ref());
        let tags: Tags = input.tags.settings.clone().into_iter().chain(of_flags.clone()).collect();
        blueprint.flagged_tags = (!tags.is_empty()).then(|| of_flags.into_keys().collect());
        Ok(Goal::forward(blueprint, &tags, state))
    }

    /// The stack as it is recorded, or as its first run is to record it.
    pub(super) fn stack(&self, session: &Session<'_>, state: &State) -> Stack {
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

fn only(reports: Result<Vec<Report>, Error>) -> Result<Report, Error> {
    Ok(reports?.pop().unwrap_or_default())
}

pub(super) async fn preview(session: &Session<'_>, state: &State, goal: Goal) -> Result<Preview, Error> {
    Ok(annotated(Plan::make(session, state, goal).await?.preview, state))
}

pub(super) fn annotated(mut preview: Preview, state: &State) -> Preview {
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
