//! Everything that is printed. Data goes to stdout, and talk to stderr.

mod construct;
mod diagnostic;
mod drift;
mod history;
mod plan;
mod progress;
mod report;
mod timings;
mod types;

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use backstay_engine::secret::Vault;
use serde_json::{Value, json};

use crate::exit::{Exit, Outcome, Problem};
use crate::timings::{Stopwatch, Timings};
pub use progress::Progress;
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
    pub constructs: construct::Constructs,
    pub stopwatch: Stopwatch,
}

impl Terminal {
    pub fn new(vault: Arc<Vault>, json: bool) -> Self {
        Self { vault, json, constructs: construct::Constructs::default(), stopwatch: Stopwatch::default() }
    }

    /// Text from a template or a service, with secrets masked and nothing in it that a terminal would obey.
    pub fn plain(&self, text: &str) -> String {
        inert(&self.vault.redact(text))
    }

    /// A closed pipe must not stop a deploy, so errors are ignored.
    #[expect(clippy::unused_self, reason = "all printing goes through one value")]
    pub fn say(&self, line: &str) {
        let _ = writeln!(anstream::stderr(), "{line}");
    }

    /// Without a terminal the answer is no, at once.
    pub async fn confirm(&self, question: &str) -> bool {
        if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
            return false;
        }
        let _ = write!(anstream::stderr(), "{BOLD}{}{BOLD:#} Type yes to go ahead: ", self.plain(question));
        let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
        matches!(answer, Ok(Some(Ok(answer))) if answer.trim().eq_ignore_ascii_case("yes"))
    }

    /// Prints how the command ended.
    pub fn conclude(&self, ending: Result<Outcome, Problem>, stack: Option<&str>, timings: Option<&Timings>) -> Exit {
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
            None if self.json => print(&format!("{:#}", outcome.json)),
            None => {}
        }
        outcome.exit
    }

    /// For a process that is about to exit without an outcome.
    pub fn abort(&self, stack: &str, message: &str) {
        let problem = Problem::new(Exit::Unsettled, backstay_engine::diagnostic::Diagnostic::general(message));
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
            print(&format!("{document:#}"));
        }
    }

    /// A value on one line, cut to a length that a plan can be read at.
    fn brief(&self, value: &Value) -> String {
        const LONGEST: usize = 120;
        let text = match value {
            Value::Null => "(none)".to_owned(),
            Value::String(text) if text == backstay_engine::marker::mask_text(backstay_engine::marker::UNKNOWN) => {
                text.clone()
            }
            _ => self.plain(&value.to_string()),
        };
        text.char_indices().nth(LONGEST).map_or_else(|| text.clone(), |(end, _)| format!("{}...", &text[..end]))
    }

    fn redacted(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.vault.redact(text).into(),
            Value::Array(items) => items.iter().map(|item| self.redacted(item)).collect(),
            Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), self.redacted(item))).collect(),
            _ => value.clone(),
        }
    }
}

fn print(text: &str) {
    let _ = writeln!(anstream::stdout(), "{text}");
}

fn inert(text: &str) -> String {
    let shown = |each: char| {
        if each.is_control() && each != '\n' { each.escape_default().to_string() } else { each.to_string() }
    };
    text.chars().map(shown).collect()
}

/// Rows as aligned columns. Only the last cell of a row may be styled.
fn table(indent: &str, rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        [indent, cells.join("  ").trim_end(), "\n"].concat()
    };
    rows.iter().map(line).collect()
}
