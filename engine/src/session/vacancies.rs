//! The names and slots that the plan has just found free, so that their creates need not look again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::provider::Claim;

/// A new look could lag further behind than this.
const FRESH: Duration = Duration::from_secs(1);

/// By logical id.
#[derive(Default)]
pub(crate) struct Vacancies(RefCell<BTreeMap<String, (Vec<Claim>, Instant)>>);

impl Vacancies {
    pub fn note(&self, logical_id: &str, claims: &[Claim], asked: Instant) {
        self.0.borrow_mut().insert(logical_id.to_owned(), (claims.to_vec(), asked));
    }

    /// Whether nothing held these claims a moment ago. Each look serves one attempt.
    pub fn take(&self, logical_id: &str, claims: &[Claim]) -> bool {
        let noted = self.0.borrow_mut().remove(logical_id);
        noted.is_some_and(|(free, asked)| free == claims && asked.elapsed() < FRESH)
    }
}
