//! What a command tells a pipeline: events as they happen, a summary in Markdown, annotations and traces.

mod events;
pub mod github;
mod markdown;
mod otlp;
mod sink;
mod spans;
mod summary;
pub mod trace;

use std::sync::Arc;

use backstay_engine::progress::Observer;
use backstay_engine::value::{Diagnostic, Span};
use serde_json::{Value, json};

use crate::args::PipelineArgs;
use crate::exit::{Outcome, Problem};
use crate::render::Terminal;
use events::Events;
use sink::Sink;

#[derive(Clone, Default)]
pub struct Pipeline {
    /// Such as `deploy`.
    command: String,
    events: Option<Events>,
    summary: Option<Arc<Sink>>,
}

impl Pipeline {
    /// The files are opened before the command runs, so that a wrong path costs no deploy.
    pub fn open(command: &str, args: &PipelineArgs, json: bool, terminal: &Terminal) -> Result<Self, Problem> {
        let flags = [("--events", &args.events), ("--summary", &args.summary)];
        let piped = flags.iter().filter(|(_, path)| path.as_deref().is_some_and(sink::is_stdout));
        let rivals: Vec<_> = piped.map(|(flag, _)| format!("{flag} -")).chain(json.then(|| "--json".into())).collect();
        if let [one, other, ..] = &rivals[..] {
            return Err(Problem::usage(format!("`{one}` and `{other}` both need stdout"), "name a file in place of -"));
        }
        let [events, summary] =
            flags.map(|(flag, path)| path.as_deref().map(|path| Sink::open(flag, path, terminal)).transpose());
        let (events, summary) = (events?, summary?.map(Arc::new));
        let events = events.map(|sink| Events::start(sink, command, terminal));
        Ok(Self { command: command.to_owned(), events, summary })
    }

    /// `inner`, and the events beside it.
    pub fn observing(&self, stack: &str, region: &str, inner: Box<dyn Observer>) -> Box<dyn Observer> {
        match &self.events {
            Some(events) => events.beside(stack, region, inner),
            None => inner,
        }
    }

    /// Reports how the command ended. If that takes stdout, the outcome's text moves to stderr.
    pub fn finish(&self, ending: &mut Result<Outcome, Problem>, stack: Option<&str>, terminal: &Terminal) {
        if self.events.is_none() && self.summary.is_none() {
            return;
        }
        let (exit, mut result, problem) = match &*ending {
            Ok(outcome) => (outcome.exit, outcome.json.clone(), outcome.problem.as_ref()),
            Err(problem) => (problem.exit, json!({"stack": stack}), Some(problem)),
        };
        if let Some(problem) = problem {
            let all = problem.causes.iter().chain(&problem.diagnostics);
            result["diagnostics"] = all.map(|each| terminal.diagnostic_json(each)).collect::<Value>();
            result["rolledBack"] = problem.rolled_back.into();
        }
        let result = terminal.redacted(&result);
        if let Some(sink) = &self.summary {
            let text = ending.as_ref().map_or("", |outcome| &outcome.text);
            sink.write(&summary::of(&self.command, exit, &result, text));
        }
        self.events.iter().for_each(|events| events.finish(exit, &result));
        let mut sinks = self.summary.as_deref().into_iter().chain(self.events.as_ref().map(Events::sink));
        if let Some(outcome) = ending.as_mut().ok().filter(|outcome| !outcome.text.is_empty())
            && sinks.any(Sink::is_stdout)
        {
            terminal.say(std::mem::take(&mut outcome.text).trim_end());
        }
    }
}

/// Trouble with reporting never fails a command.
fn warn(terminal: &Terminal, message: impl Into<String>, hint: &str) {
    terminal.diagnose(&Diagnostic::warning(&Span::default(), message).with_hint(hint));
}
