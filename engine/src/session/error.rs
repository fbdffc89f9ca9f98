//! How a command can end badly: refused before it changed anything, or failed after it had begun to.

use backstay_journal::Error as JournalError;

use crate::value::{Diagnostic, VaultError};

#[derive(Clone, Debug)]
pub enum Error {
    Refused(Refusal),
    Failed(RunFailure),
}

/// Nothing was changed. Reading and planning can end in nothing else.
#[derive(Clone, Debug)]
pub struct Refusal {
    kind: ErrorKind,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug)]
pub struct RunFailure {
    pub(crate) ending: Ending,
    /// What made it fail. The observer heard of each when it happened.
    pub(crate) causes: Vec<Diagnostic>,
    /// Where that leaves the stack.
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// From mild to grave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ending {
    RolledBack,
    /// A step or a check failed. The pipeline can still roll the run back.
    StepFailed,
    /// Work is left for a later command.
    Unsettled,
    /// Another run may have taken the stack over.
    Fenced,
}

/// What the caller can do about an error. Each has its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Refused,
    RolledBack,
    /// A run must be finished or undone.
    Unsettled,
    /// Another run holds the stack.
    Held,
}

impl Refusal {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Diagnostic::general(message).with_hint(hint).into()
    }

    /// Because of a run that has not ended.
    pub(crate) fn unfinished(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Unsettled, ..Self::new(message, hint) }
    }

    pub(crate) fn held(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Held, ..Self::new(message, hint) }
    }

    /// `Ok` if there are none.
    pub(crate) fn of_any(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Result<(), Self> {
        let diagnostics: Vec<Diagnostic> = diagnostics.into_iter().collect();
        if diagnostics.is_empty() { Ok(()) } else { Err(diagnostics.into()) }
    }
}

impl RunFailure {
    pub fn unsettled(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Ending::Unsettled, vec![Diagnostic::general(message).with_hint(hint)])
    }

    pub(crate) fn new(ending: Ending, diagnostics: Vec<Diagnostic>) -> Self {
        Self { ending, causes: Vec::new(), diagnostics }
    }

    pub(crate) fn of_steps(causes: Vec<Diagnostic>) -> Self {
        Self { ending: Ending::StepFailed, causes, diagnostics: Vec::new() }
    }

    pub(crate) fn fenced() -> Self {
        let hint = "another run may have taken over; if not, the next `deploy` or `rollback` settles what this one did";
        Self { ending: Ending::Fenced, ..Self::unsettled("this run lost its hold on the stack, and has stopped", hint) }
    }

    /// This failure and the `next`, which says how the run ended.
    pub(crate) fn then(mut self, next: Self) -> Self {
        self.causes.extend(next.causes);
        self.diagnostics.extend(next.diagnostics);
        Self { ending: next.ending, ..self }
    }

    pub(crate) fn caused_by(mut self, causes: Vec<Diagnostic>) -> Self {
        self.causes.splice(..0, causes);
        self
    }
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Refused(refusal) => refusal.kind,
            Self::Failed(RunFailure { ending: Ending::RolledBack, .. }) => ErrorKind::RolledBack,
            Self::Failed(RunFailure { ending: Ending::Fenced, .. }) => ErrorKind::Held,
            Self::Failed(_) => ErrorKind::Unsettled,
        }
    }

    pub fn causes(&self) -> &[Diagnostic] {
        if let Self::Failed(failure) = self { &failure.causes } else { &[] }
    }

    pub fn diagnostics(&self) -> &[Diagnostic] {
        match self {
            Self::Refused(Refusal { diagnostics, .. }) | Self::Failed(RunFailure { diagnostics, .. }) => diagnostics,
        }
    }

    /// Once any stack has been changed, a refusal is one more failed step, and must not say that nothing was.
    pub(crate) fn in_mid_run(self) -> RunFailure {
        match self {
            Self::Refused(Refusal { mut diagnostics, .. }) => {
                for text in diagnostics.iter_mut().flat_map(|it| it.hint.iter_mut().chain([&mut it.message])) {
                    *text = text.replace("nothing was changed", "the run went no further");
                }
                RunFailure::new(Ending::StepFailed, diagnostics)
            }
            Self::Failed(failure) => failure,
        }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lines: Vec<String> = self.causes().iter().chain(self.diagnostics()).map(ToString::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}

impl<Cause: Into<Refusal>> From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self::Refused(cause.into())
    }
}

impl From<RunFailure> for Error {
    fn from(failure: RunFailure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Vec<Diagnostic>> for Refusal {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self { kind: ErrorKind::Refused, diagnostics }
    }
}

impl From<Diagnostic> for Refusal {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic].into()
    }
}

impl From<VaultError> for Refusal {
    fn from(error: VaultError) -> Self {
        let way_out = "if it is lost for good, `backstay state rekey --lost -p NAME=VALUE` starts another, given the \
            NoEcho values as they are deployed";
        match error {
            VaultError::Locked(_) => Self::new(error.to_string(), way_out),
            _ => Diagnostic::general(error.to_string()).into(),
        }
    }
}

impl From<JournalError> for Refusal {
    fn from(error: JournalError) -> Self {
        let hint = match error {
            JournalError::Held { .. } => {
                return Self::held(error.to_string(), "wait until it ends, or pass `--lock-timeout`");
            }
            JournalError::Fenced => {
                return Self { kind: ErrorKind::Held, diagnostics: RunFailure::fenced().diagnostics };
            }
            JournalError::Relocated { .. } => {
                "pass that place as `--state`; if it points back, run `state migrate` again"
            }
            JournalError::Damaged { .. } => "nothing was changed; restore the journal from a backup",
            JournalError::Truncated { .. } => {
                "nothing was changed; put the newest journal back (git may have rewound it), or delete that other file \
                 to go on from this one, and then run `backstay drift`"
            }
            JournalError::Unreleased { .. } => {
                "nothing was changed; `backstay import` takes its resources into a new state"
            }
            JournalError::Full(_) => "free some space on that disk, and run the command again",
            JournalError::Newer { .. } => "nothing was changed; upgrade backstay",
            _ => "check the place that `--state` names, and the permission to use it",
        };
        Self::new(error.to_string(), hint)
    }
}

/// For a journal that fails once a run has begun.
impl From<JournalError> for RunFailure {
    fn from(error: JournalError) -> Self {
        if let JournalError::Fenced = error {
            return Self::fenced();
        }
        Self::unsettled(
            format!("the run stopped, because {error}"),
            "once the state can be written, `backstay deploy` finishes the run and `backstay rollback` undoes it",
        )
    }
}
