//! What a command asks of the pipeline.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU16;

use async_trait::async_trait;
use backstay_journal::{Constructs, Generation, Origin, Stack, State};

use super::{Lookout, Once};
use crate::live::drift::Scope;
use crate::plan::{Goal, Move, Plan, Selection};
use crate::progress::{Approver, Gate, Preview, Report};
use crate::session::{Engine, Error, Refusal, Session};
use crate::template::Imports;

/// What one stack is to do. The functions in [`command`](crate::command) make them.
pub struct StackRequest<'a> {
    pub engine: &'a Engine,
    pub(crate) input: Box<dyn Input + 'a>,
    /// The names of the stacks that it depends on. `None` keeps those that it had.
    pub after: Option<BTreeSet<String>>,
    /// The SNS topics that are told of its runs. `None` keeps those that it had.
    pub topics: Option<BTreeSet<String>>,
    /// What a CDK app says of the stack. It holds once the run has committed.
    pub termination_protection: Option<bool>,
    /// Where its template comes from. `None` keeps what is recorded.
    pub origin: Option<Origin>,
    /// What a CDK app calls its resources.
    pub constructs: Option<Constructs>,
    /// Asked if the stack has nothing yet.
    pub lookout: Option<&'a dyn Lookout>,
}

/// What the user has said for the whole command.
#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Options<'a> {
    pub allow_data_loss: Selection,
    /// Refuse a plan that loses data, whatever consent there is, and ask nobody.
    pub keeps_data: bool,
    /// Nothing but a loss of data stands between a plan and its run. So assets are published while the plan is still
    /// being checked, and the run's start shares a write with its first intents.
    pub is_eager: bool,
    /// Logical ids whose old resource may be deleted first, to free its name.
    pub replace: Selection,
    /// Logical ids that may take over what already has their name.
    pub adopt: Selection,
    /// Logical ids whose values are not held to their schema's constraints.
    pub allow_values: Selection,
    /// Logical ids for which a rollback is to make no call.
    pub orphans: Selection,
    pub once: Vec<Once>,
    /// Leave a failed run as it is.
    pub no_rollback: bool,
    /// Skip the readiness waits that nothing depends on.
    pub no_wait: bool,
    /// The command is for a whole project, so it is a release even if that has only one stack.
    pub is_release: bool,
    /// A destroy empties the buckets and repositories that it deletes.
    pub empty: bool,
    /// The most stacks that are applied at once.
    pub concurrency: Option<NonZeroU16>,
    pub approver: Option<&'a dyn Approver>,
    pub finish: Finish<'a>,
    /// The alarms for the gate to watch, by logical id, construct path or name. They must be quiet at the start.
    pub alarms: Vec<String>,
    /// Read these resources first, and put right what has drifted too.
    pub refresh: Option<Scope>,
}

/// What happens once everything is applied.
#[derive(Clone, Default)]
pub enum Finish<'a> {
    #[default]
    Commit,
    /// Open a commit window.
    Wait,
    /// Commit if the gate admits the deploy, else roll back.
    Check(&'a dyn Gate),
}

/// A command's own part in the pipeline. None of it can write.
#[async_trait(?Send)]
pub(crate) trait Input {
    /// Refuses a state that the command cannot start from, before anything is recovered.
    fn admit(&self, _engine: &Engine, _state: &State) -> Result<(), Refusal> {
        Ok(())
    }

    /// The `AWS::StackId` for a stack that is new to the state, if it is not to get one of its own.
    fn stack_id(&self) -> Option<&str> {
        None
    }

    /// Asked again before the stack is applied, if it imports values that were not known at first.
    async fn goal(&self, at: &Compiling<'_>) -> Result<Goal, Refusal>;

    /// Why there is nothing to plan, if there is not.
    fn reason_to_skip(&self, _state: &State) -> Option<&'static str> {
        None
    }

    /// May change or refuse each plan that is made.
    fn review(&self, plan: Plan, _state: &State) -> Result<Plan, Refusal> {
        Ok(plan)
    }

    /// Judges the plan once it agrees with those of the other stacks.
    fn check(&self, _plan: &Plan) -> Result<(), Refusal> {
        Ok(())
    }

    /// Whether it is refused at once without the stack's key. Otherwise its plan decides.
    fn needs_key(&self) -> bool {
        !self.is_rollback()
    }

    /// Whether to lock the stack only once there is something to write, beside the reads of the plan.
    fn locks_late(&self) -> bool {
        false
    }

    /// Whether its dry run may start from an open commit window, which would hold its run.
    fn previews_in_window(&self) -> bool {
        false
    }

    /// The moves of its goal, if that cannot be made without the values that they give other stacks.
    fn known_moves(&self) -> &[Move] {
        &[]
    }

    /// Whether its goal leaves out whatever the other stacks take from it.
    fn yields(&self) -> bool {
        false
    }

    /// Whether it aborts the long operations of an unfinished run, instead of waiting for their end.
    fn turns_back(&self) -> bool {
        self.is_rollback()
    }

    /// A rollback may start in a commit window, takes the stacks in reverse, and goes on past failures.
    fn is_rollback(&self) -> bool {
        false
    }
}

/// What a goal is made from.
pub(crate) struct Compiling<'a> {
    pub session: &'a Session<'a>,
    pub state: &'a State,
    pub stack: &'a Stack,
    pub imports: &'a dyn Imports,
    pub replace: Selection,
    pub orphans: BTreeSet<String>,
    pub constructs: Option<&'a Constructs>,
    /// Those of the [`Once`] that are due.
    pub moves: Vec<Move>,
    /// The objects that other stacks take, as far as that is known.
    pub ceded: &'a BTreeMap<Generation, String>,
}

impl<'a> StackRequest<'a> {
    pub(crate) fn new(engine: &'a Engine, input: impl Input + 'a) -> Self {
        Self {
            engine,
            input: Box::new(input),
            after: None,
            topics: None,
            termination_protection: None,
            origin: None,
            constructs: None,
            lookout: None,
        }
    }

    /// [`run`](super::run) for one stack.
    pub async fn run(self, options: &Options<'_>) -> Result<Report, Error> {
        Ok(Box::pin(super::run(&[self], options)).await?.pop().unwrap_or_default())
    }

    /// [`dry_run`](super::dry_run) for one stack.
    pub async fn dry_run(self, options: &Options<'_>) -> Result<Preview, Refusal> {
        Ok(Box::pin(super::dry_run(&[self], options)).await?.pop().unwrap_or_default())
    }
}
