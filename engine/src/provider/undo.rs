//! Taking an update back exactly, where the record cannot say what was there.

use std::sync::{Mutex, PoisonError};

use serde_json::Value;

/// What an update is about to overwrite. It is journaled before the write, and comes back as [`Undo::image`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BeforeImage {
    /// Says where the cloud keeps the value, as the id of a version does. It is stored as it is.
    Pointer(Value),
    /// Live values. They are sealed.
    Copy(Value),
}

/// Marks an update or a delete that returns to an earlier state. It must make up no new value, such as a password.
#[derive(Debug, Default)]
pub struct Undo {
    /// What to put back, even if the two sides of the update are equal.
    pub image: Option<Value>,
    unrestored: Mutex<Vec<String>>,
}

impl Undo {
    pub fn new(image: Option<Value>) -> Self {
        Self { image, unrestored: Mutex::default() }
    }

    /// Says what stays different, in words that follow the logical id: "keeps its new value". The update goes on, and
    /// the command does not claim that the cloud is as it was.
    pub fn cannot_restore(&self, difference: impl Into<String>) {
        self.unrestored.lock().unwrap_or_else(PoisonError::into_inner).push(difference.into());
    }

    pub(crate) fn take_unrestored(&self) -> Vec<String> {
        std::mem::take(&mut self.unrestored.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
