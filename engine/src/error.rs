//! How a command can end badly.

use backstay_journal::Error as JournalError;

use crate::diagnostic::Diagnostic;
use crate::secret::VaultError;

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    /// What made a run fail. The observer heard of each when it happened.
    pub causes: Vec<Diagnostic>,
    /// Why the command was refused, or where the failure leaves the stack.
    pub diagnostics: Vec<Diagnostic>,
}

/// From mild to grave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorKind {
    /// Nothing was changed.
    Refused,
    /// A run failed and was undone.
    RolledBack,
    /// Work is left for a later command.
    Unsettled,
    /// Another run holds the stack.
    Held,
}

impl Error {
    pub fn new(kind: ErrorKind, diagnostic: Diagnostic) -> Self {
        Self { kind, causes: Vec::new(), diagnostics: vec![diagnostic] }
    }

    pub fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Diagnostic::general(message).with_hint(hint).into()
    }

    pub(crate) fn unsettled(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsettled, Diagnostic::general(message).with_hint(hint))
    }

    /// A journal that fails once a run has begun leaves the run unfinished.
    pub(crate) fn mid_run(error: &JournalError) -> Self {
        if let JournalError::Fenced = error {
            return Self::fenced();
        }
        Self::unsettled(
            format!("the run stopped, because {error}"),
            "once the state can be written, `backstay deploy` finishes the run and `backstay rollback` undoes it",
        )
    }

    pub(crate) fn fenced() -> Self {
        let lost = Diagnostic::general("this run lost its hold on the stack, and has stopped").with_hint(
            "another run may have taken over; if not, the next `deploy` or `rollback` settles what this one did",
        );
        Self::new(ErrorKind::Held, lost)
    }

    /// A run that has failed, and whose end is yet to be decided.
    pub(crate) fn failed(causes: Vec<Diagnostic>) -> Self {
        Self { kind: ErrorKind::Refused, causes, diagnostics: Vec::new() }
    }

    /// Both, ending as the graver does.
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.causes.extend(other.causes);
        self.diagnostics.extend(other.diagnostics);
        Self { kind: self.kind.max(other.kind), ..self }
    }

    pub(crate) fn caused_by(mut self, causes: Vec<Diagnostic>) -> Self {
        self.causes.splice(..0, causes);
        self
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lines: Vec<String> = self.causes.iter().chain(&self.diagnostics).map(ToString::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}

impl From<Vec<Diagnostic>> for Error {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self { kind: ErrorKind::Refused, causes: Vec::new(), diagnostics }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic].into()
    }
}

impl From<VaultError> for Error {
    fn from(error: VaultError) -> Self {
        Diagnostic::general(error.to_string()).into()
    }
}

/// For a journal that cannot be opened.
impl From<JournalError> for Error {
    fn from(error: JournalError) -> Self {
        let (kind, hint) = match error {
            JournalError::Held { .. } => (ErrorKind::Held, "wait until it ends, or pass `--lock-timeout`"),
            JournalError::Fenced => return Self::fenced(),
            JournalError::Relocated { .. } => {
                (ErrorKind::Refused, "pass that place as `--state`; if it points back, run `state migrate` again")
            }
            JournalError::Damaged { .. } => {
                (ErrorKind::Refused, "nothing was changed; restore the journal from a backup")
            }
            JournalError::Full(_) => (ErrorKind::Refused, "free some space on that disk, and run the command again"),
            JournalError::Newer { .. } => (ErrorKind::Refused, "nothing was changed; upgrade backstay"),
            _ => (ErrorKind::Refused, "check the place that `--state` names, and the permission to use it"),
        };
        Self::new(kind, Diagnostic::general(error.to_string()).with_hint(hint))
    }
}
