//! The span of a whole run, and the task that exports spans beside it.

use std::sync::Arc;

use backstay_engine::provider::Signal;
use backstay_providers::web::Page;
use tokio::task::JoinHandle;
use tracing::Span;
use tracing::field::Empty;

use super::otlp::Settings;
pub use super::spans::Collector;
use crate::config::variable;
use crate::exit::{Exit, Outcome, Problem};
use crate::render::Terminal;

const HINT: &str = "the command itself is not affected; OTEL_SDK_DISABLED=true turns traces off";

pub fn run_span(command: &str) -> Span {
    tracing::info_span!("run", command, stack = Empty, exit = Empty, error = Empty)
}

pub fn end(run: Span, ending: &Result<Outcome, Problem>, stack: Option<&str>) {
    let (exit, problem) = match ending {
        Ok(outcome) => (outcome.exit, outcome.problem.as_ref()),
        Err(problem) => (problem.exit, Some(problem)),
    };
    let cause = problem.and_then(|problem| problem.causes.iter().chain(&problem.diagnostics).find(|it| it.is_error()));
    let error = cause.filter(|_| exit != Exit::Differences).map(|cause| cause.message.as_str());
    run.record("stack", stack).record("exit", exit as u8).record("error", error);
    drop(run);
}

pub struct Exporter {
    pub collector: Collector,
    settings: Arc<Settings>,
    stop: Signal,
    task: JoinHandle<Result<(), String>>,
}

impl Exporter {
    /// `None` unless the environment names a collector.
    pub fn start(terminal: &Terminal) -> Option<Self> {
        let found = Settings::read(variable).and_then(|found| found.map(|it| Ok((it.page()?, it))).transpose());
        let warn = |error: &String| super::warn(terminal, format!("no traces are sent: {error}"), HINT);
        let (page, settings) = found.inspect_err(warn).ok()??;
        let (collector, settings, stop) =
            (Collector::new(settings.caller.clone()), Arc::new(settings), Signal::default());
        let task = tokio::spawn(export(page, settings.clone(), collector.clone(), stop.clone()));
        Some(Self { collector, settings, stop, task })
    }

    /// Sends what is left, for no longer than one request may take.
    pub async fn finish(self, terminal: &Terminal) {
        self.stop.raise();
        let error = match tokio::time::timeout(self.settings.timeout, self.task).await {
            Ok(Ok(Ok(()))) => return,
            Ok(Ok(Err(error))) => error,
            Ok(Err(panic)) => panic.to_string(),
            Err(_) => self.settings.silence(),
        };
        super::warn(terminal, format!("the trace is incomplete: {error}"), HINT);
    }
}

/// Spans that the collector does not take are dropped. Gives the first reason.
async fn export(page: Page, settings: Arc<Settings>, collector: Collector, stop: Signal) -> Result<(), String> {
    let mut outcome = Ok(());
    loop {
        let is_last = tokio::time::timeout(settings.interval, stop.raised()).await.is_ok();
        let spans = collector.take();
        outcome = outcome.and(settings.send(&page, &spans).await);
        if is_last {
            return outcome;
        }
    }
}
