//! What can go wrong with a journal.

use crate::fold::Inconsistency;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{place}:{line}: the journal is damaged: {reason}")]
    Damaged { place: String, line: usize, reason: String },
    #[error("{place}:{line}: the journal has format {format}, which is newer than this backstay")]
    Newer { place: String, line: usize, format: u32 },
    #[error("{place}:{line}: the journal has format {format}, which no release of backstay wrote")]
    Unreleased { place: String, line: usize, format: u32 },
    /// `witness` is the file that says how far it once went.
    #[error("{place}: the journal has lost its end, since {witness} says that more was written")]
    Truncated { place: String, witness: String },
    #[error("another run holds the stack: {holder}")]
    Held { holder: String },
    #[error("this stack's state has moved to {to}")]
    Relocated { to: String },
    #[error("this run no longer holds the stack")]
    Fenced,
    #[error("the journal cannot be read or written: {0}")]
    Storage(String),
    #[error("there is no room for the journal: {0}")]
    Full(String),
    #[error("backstay was about to journal a record that makes no sense, since {0}")]
    Inconsistent(#[from] Inconsistency),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::Full(error.to_string()),
            _ => Self::Storage(error.to_string()),
        }
    }
}
