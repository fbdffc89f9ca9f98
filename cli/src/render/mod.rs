//! Everything that is printed. Data goes to stdout, and talk to stderr.

mod construct;
mod diagnostic;
pub mod diff;
mod drift;
pub mod facts;
mod history;
mod live;
mod plan;
mod progress;
mod report;
pub mod screen;
mod text;
mod timings;
mod types;

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Instant;

use anstyle::{AnsiColor, Style};
use backstay_engine::value::Vault;
use serde_json::{Value, json};

use crate::exit::{Exit, Outcome, Problem};
use crate::timings::{Stopwatch, Timings};
pub use progress::Progress;
use screen::print;
pub use text::spelt_out;
pub use text::{inert, inert_lines};
use text::{inert_json, table};
pub use types::Tally;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const RED: Style = AnsiColor::Red.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

#[derive(Clone)]
pub struct Terminal {
    vault: Arc<Vault>,
    json: bool,
    started: Instant,
    live: live::Live,
    pub constructs: construct::Constructs,
    pub stopwatch: Stopwatch,
}

impl Terminal {
    pub fn new(vault: Arc<Vault>, json: bool) -> Self {
        Self {
            vault,
            json,
            started: Instant::now(),
            live: live::Live::default(),
            constructs: construct::Constructs::default(),
            stopwatch: Stopwatch::default(),
        }
    }

    /// Text from a template or a service, with secrets masked and nothing in it that a terminal would obey.
    pub fn plain(&self, text: &str) -> String {
        inert_lines(&self.vault.redact(text))
    }

    /// The same on one line, so that it cannot pass for lines of ours.
    fn phrase(&self, text: &str) -> String {
        inert(&self.vault.redact(text))
    }

    /// A line of another program's output, without its colours and the earlier states of its progress bar.
    pub fn relay(&self, line: &str) {
        let line = self.vault.redact(line);
        let last = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
        // The program is the user's own, so what it tells a CI runner, such as what to mask, must get through.
        self.say(&spelt_out(&self.vault.redact(&anstream::adapter::strip_str(last).to_string().replace('\t', "    "))));
    }

    /// Text from elsewhere must have been through [`plain`](Self::plain).
    #[expect(clippy::unused_self, reason = "all printing goes through one value")]
    pub fn say(&self, line: &str) {
        screen::talk(&format!("{line}\n"));
    }

    /// Without a terminal the answer is no, at once.
    pub async fn confirm(&self, question: &str) -> bool {
        if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
            return false;
        }
        let _hold = screen::hold();
        let question = format!("{BOLD}{}{BOLD:#} Type yes to go ahead:", self.plain(question));
        screen::talk(&(text::wrap(&question, screen::talk_columns()) + " "));
        let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
        matches!(answer, Ok(Some(Ok(answer))) if answer.trim().eq_ignore_ascii_case("yes"))
    }

    /// Prints how the command ended.
    pub fn conclude(&self, ending: Result<Outcome, Problem>, stack: Option<&str>, timings: Option<&Timings>) -> Exit {
        screen::close();
        let mut outcome = ending.unwrap_or_else(|problem| {
            let json = stack.map_or(json!({}), |stack| json!({"stack": stack, "changes": []}));
            Outcome::done("", json).but(problem)
        });
        if let Some(timings) = timings {
            outcome.json["timings"] = self.timings(timings);
        }
        if !self.json && !outcome.text.is_empty() {
            print(outcome.text.trim_end());
        }
        for diagnostic in outcome.problem.iter().flat_map(|problem| &problem.diagnostics) {
            self.diagnose(diagnostic);
        }
        match &outcome.problem {
            Some(problem) => self.print_failure(outcome.json, problem),
            None if self.json => print(&inert_json(&outcome.json)),
            None => {}
        }
        outcome.exit
    }

    /// For a process that is about to exit without an outcome.
    pub fn abort(&self, stack: &str, message: &str) {
        let problem = Problem::new(Exit::Unsettled, backstay_engine::value::Diagnostic::general(message));
        self.conclude(Err(problem), Some(stack), None);
    }

    pub fn print_failure(&self, mut document: Value, problem: &Problem) {
        if self.json {
            let all = || problem.causes.iter().chain(&problem.diagnostics);
            let errors: Vec<String> =
                all().filter(|each| each.is_error()).map(|each| self.vault.redact(&each.to_string())).collect();
            document["error"] = errors.join("\n").into();
            document["diagnostics"] = all().map(|each| self.diagnostic_json(each)).collect();
            document["rolledBack"] = problem.rolled_back.into();
            print(&inert_json(&document));
        }
    }

    pub fn redacted(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.vault.redact(text).into(),
            Value::Array(items) => items.iter().map(|item| self.redacted(item)).collect(),
            Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), self.redacted(item))).collect(),
            _ => value.clone(),
        }
    }
}
