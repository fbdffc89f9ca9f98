//! The work on one resource: its operations share a deadline, and each is journaled before its first call.

use std::sync::Arc;
use std::time::Duration;

use backstay_journal::{Event, Generation, Intent, Operation};
use tokio::time::sleep;

use super::{Run, Stop};
use crate::provider::meter::Use;
use crate::provider::{Failure, Signal};
use crate::session::Driver;
use crate::session::retry::{Circumstances, Retry};
use crate::value::{Diagnostic, Span};

pub(super) struct Job<'a> {
    pub run: &'a Run<'a>,
    pub driver: Driver,
    pub retry: Retry,
    pub span: Span,
    /// Raised when another job's failure stops the run.
    halt: Signal,
    /// The object whose intent was journaled early, for the first attempt to take up.
    pub early: Option<Generation>,
    /// Nothing needs the resource to be ready.
    pub skips_wait: bool,
}

impl<'a> Job<'a> {
    pub fn new(run: &'a Run<'a>, mut driver: Driver, circumstances: Circumstances, halt: &Signal) -> Self {
        driver.context = driver.context.stopped_by(vec![halt.clone(), run.session.engine.interrupt.clone()]);
        let retry = Retry::new(&driver.context, driver.provider.deadline(), circumstances, run.session.random());
        Self { run, driver, retry, span: Span::default(), halt: halt.clone(), early: None, skips_wait: false }
    }

    pub fn at(self, span: &Span) -> Self {
        Self { span: span.clone(), ..self }
    }

    /// Journals an attempt at `draft` under a new token, and waits until that is durable.
    pub async fn intend(&mut self, draft: &Intent) -> Result<Arc<Intent>, Stop> {
        let run = self.run;
        if self.halt.is_raised() || run.is_interrupted() {
            return Err(Stop::Halted);
        }
        let early = self.early.take().map(|generation| run.take_up(generation, draft, &self.driver)).transpose()?;
        let (intent, sequence) = if let Some(taken) = early.flatten() {
            taken
        } else {
            let intent = Arc::new(run.attempt_at(draft));
            run.record(Event::Intent(intent.clone()))?;
            (intent, run.state(|state| state.sequence))
        };
        super::trace::intends(&intent);
        run.session.healer.rewriting(intent.generation);
        self.driver.context.meter.spend(Use::Journal, run.journal.sync_through(sequence)).await?;
        Ok(intent)
    }

    /// Waits until `failure` may be tried again, or gives up.
    pub async fn back_off(&mut self, intent: &Intent, failure: &Failure) -> Result<(), Stop> {
        let pause = self.retry.pause_after(failure).ok_or_else(|| self.diagnose(intent, failure))?;
        self.wait(intent, failure, pause).await
    }

    pub async fn wait(&self, intent: &Intent, failure: &Failure, pause: Duration) -> Result<(), Stop> {
        let engine = self.run.session.engine;
        if self.halt.is_raised() || self.run.is_interrupted() {
            return Err(Stop::Halted);
        }
        let id = &intent.placement.logical_id;
        let board = engine.observer.board();
        engine.observer.retrying(id, failure);
        board.inspect(|board| board.refused(id, Some(&failure.message)));
        let waited = tokio::select! {
            biased;
            () = self.halt.raised() => Err(Stop::Halted),
            () = engine.interrupt.raised() => Err(Stop::Halted),
            () = self.driver.context.meter.spend(Use::Retries, sleep(pause)) => Ok(()),
        };
        board.inspect(|board| board.refused(id, None));
        waited
    }

    pub fn diagnose(&self, intent: &Intent, failure: &Failure) -> Diagnostic {
        let verb = match intent.operation {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "delete",
        };
        let id = &intent.placement.logical_id;
        let resource_type = &intent.resource_type;
        Diagnostic::error(&self.span, format!("cannot {verb} `{id}` ({resource_type}): {failure}"))
    }
}
