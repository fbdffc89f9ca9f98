//! `drift --revert`: brings the cloud back to the record.

use async_trait::async_trait;
use backstay_journal::State;

use crate::plan::{Goal, Kind, Recorded};
use crate::run::{Compiling, Input, StackRequest};
use crate::session::{Engine, Refusal};

struct RevertDrift;

/// Writes the drifted paths back, and creates what was deleted. The option `refresh` says which.
pub fn revert_drift(engine: &Engine) -> StackRequest<'_> {
    StackRequest::new(engine, RevertDrift)
}

#[async_trait(?Send)]
impl Input for RevertDrift {
    fn admit(&self, _: &Engine, state: &State) -> Result<(), Refusal> {
        super::require_finished(state)
    }

    async fn goal(&self, at: &Compiling<'_>) -> Result<Goal, Refusal> {
        let last = Recorded::of(&at.state.committed, at.state)?;
        Ok(last.goal(|restore| Kind::RevertDrift { restore, replace: at.replace.clone() }))
    }
}
