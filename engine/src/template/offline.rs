//! A plan that may ask the cloud nothing. What only the cloud knows is unknown to it, and it says what that was.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

const UNCHECKED: &str = "Offline, so not checked: changes made by hand, names that are taken, and whether the secrets \
    and parameters that resources need exist.";

#[derive(Default)]
pub struct Offline {
    notes: Mutex<BTreeSet<String>>,
}

impl Offline {
    /// What cannot be done without an answer fails with this.
    pub const REFUSAL: &str = "that takes AWS, and this plan is offline; leave out --offline";

    /// `subject` was needed, and is planned as an unknown value.
    pub(crate) fn lacks(&self, subject: &str) {
        self.note(format!("Not known offline: {subject}."));
    }

    pub fn note(&self, note: String) {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).insert(note);
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        std::iter::once(UNCHECKED.to_owned()).chain(notes.iter().cloned()).collect()
    }
}
