//! How a command ends: its exit code, and what it has to say.

use backstay_engine::provider::Failure;
use backstay_engine::session::{Error, ErrorKind, Refusal};
use backstay_engine::value::Diagnostic;
use backstay_local::emulator::EmulatorError;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Differences = 3,
    Unsettled = 4,
    Held = 5,
}

/// A command's result, in both forms that stdout can take.
pub struct Outcome {
    pub exit: Exit,
    pub text: String,
    /// Whether the text has a heading with its stack's name.
    pub is_titled: bool,
    pub json: Value,
    /// What went wrong although there is a result.
    pub problem: Option<Problem>,
}

impl Outcome {
    pub fn done(text: impl Into<String>, json: Value) -> Self {
        Self { exit: Exit::Done, text: text.into(), is_titled: false, json, problem: None }
    }

    /// A lone outcome stays as it is, unless the command was for `several` stacks.
    pub fn of_stacks(mut outcomes: Vec<Self>, several: bool) -> Self {
        if outcomes.len() == 1 && !several { outcomes.remove(0) } else { Self::merge(outcomes) }
    }

    /// The outcomes of several stacks. Each is whole under `stacks`, and the lists and outputs are joined beside it.
    pub fn merge(outcomes: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::done("", json!({"stacks": [], "changes": [], "outputs": {}}));
        for Self { exit, text, is_titled, json, problem } in outcomes {
            let stack = json["stack"].as_str().unwrap_or_default();
            if !text.is_empty() {
                let heading = if is_titled { ["", ""] } else { [stack, "\n"] };
                all.text.extend(heading.into_iter().chain([text.trim_end(), "\n"]));
            }
            for (key, items) in
                ["changes", "resources"].into_iter().filter_map(|key| Some((key, json[key].as_array()?)))
            {
                let mut joined = all.json[key].as_array().cloned().unwrap_or_default();
                joined.extend(items.iter().cloned().map(|mut item| {
                    item["stack"] = stack.into();
                    item
                }));
                all.json[key] = joined.into();
            }
            for (name, value) in json["outputs"].as_object().into_iter().flatten() {
                all.json["outputs"][name] = value.clone();
            }
            all.json["stacks"] = all.json["stacks"].as_array().into_iter().flatten().cloned().chain([json]).collect();
            // Differences outweigh a failed read, as they do in one stack.
            all.exit = if all.exit == Exit::Differences || exit == Exit::Done { all.exit } else { exit };
            all.problem = all.problem.or(problem);
        }
        all
    }

    /// This result, and then how things stand after it, which decides the exit code if this went well.
    pub fn followed_by(mut self, mut next: Self) -> Self {
        if let (Some(all), Some(more)) = (self.json.as_object_mut(), next.json.as_object_mut()) {
            all.append(more);
        }
        let text = format!("{}\n{}", self.text.trim_end(), next.text);
        let exit = if self.exit == Exit::Done { next.exit } else { self.exit };
        Self { exit, text, problem: self.problem.or(next.problem), ..self }
    }

    pub fn but(self, problem: Problem) -> Self {
        Self { exit: problem.exit, problem: Some(problem), ..self }
    }
}

#[derive(Debug)]
pub struct Problem {
    pub exit: Exit,
    /// Printed when they happened.
    pub causes: Vec<Diagnostic>,
    pub diagnostics: Vec<Diagnostic>,
    pub rolled_back: bool,
}

impl Problem {
    pub fn new(exit: Exit, diagnostic: Diagnostic) -> Self {
        Self { exit, causes: Vec::new(), diagnostics: vec![diagnostic], rolled_back: false }
    }

    pub fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Diagnostic::general(message).with_hint(hint).into()
    }

    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { exit: Exit::Usage, ..Self::refused(message, hint) }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let exit = match error.kind() {
            ErrorKind::Refused | ErrorKind::RolledBack => Exit::Failed,
            ErrorKind::Unsettled => Exit::Unsettled,
            ErrorKind::Held => Exit::Held,
        };
        let rolled_back = error.kind() == ErrorKind::RolledBack;
        Self { exit, causes: error.causes().to_vec(), diagnostics: error.diagnostics().to_vec(), rolled_back }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Error::from(refusal).into()
    }
}

impl From<backstay_journal::Error> for Problem {
    fn from(error: backstay_journal::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<Vec<Diagnostic>> for Problem {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Error::from(diagnostics).into()
    }
}

impl From<Diagnostic> for Problem {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(Exit::Failed, diagnostic)
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Diagnostic::general(failure.message).into()
    }
}

impl From<EmulatorError> for Problem {
    fn from(error: EmulatorError) -> Self {
        Diagnostic::general(error.to_string()).into()
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Diagnostic::general(error.to_string()).into()
    }
}
