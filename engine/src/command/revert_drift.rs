//! `drift --revert`: brings the cloud back to the record.

use async_trait::async_trait;
use backstay_journal::State;

use crate::plan::{Goal, Kind};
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
        let last = &at.state.committed;
        // What was forgotten is not the stack's to make again.
        let orphans = last.objects.keys().filter(|id| at.state.serving(id).is_none()).cloned().collect();
        let kind = Kind::RevertDrift { restore: last.objects.clone(), orphans, replace: at.replace.clone() };
        Ok(Goal::recorded(kind, last.target.as_deref())?)
    }
}
