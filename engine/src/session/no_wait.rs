//! How a driver notes that a resource's last wait was skipped, and resumes it.

use backstay_journal::{Physical, Properties};
use serde_json::Value;

use super::Driver;
use crate::provider::no_wait::{NOT_AWAITED, handle};
use crate::provider::{CallContext, Failure, FailureKind, Read};

impl Driver {
    /// Marks the result of a create or an update of `properties`, if its call has skipped the last wait.
    pub(super) fn mark_if_skipped(
        &self,
        mut physical: Physical,
        properties: &Properties,
        context: &CallContext,
    ) -> Physical {
        let Some(handle) = context.skipped() else { return physical };
        let clear = self.clear(properties);
        // An attribute that may differ once the resource is ready is dropped, and read when it is needed.
        let may_change = |name: &str| self.provider.changes_attribute(name, &clear, &clear);
        physical.attributes.retain(|name, value| *value != "" && !may_change(name));
        physical.attributes.insert(NOT_AWAITED.to_owned(), Value::from(handle));
        physical
    }

    /// Takes up the wait that was skipped, if one was.
    pub async fn await_ready(&self, physical: &Physical, properties: &Properties) -> Result<(), Failure> {
        if handle(physical).is_none() {
            return Ok(());
        }
        let request = Read { physical: self.open(physical)?, properties: self.clear(properties) };
        self.call(self.provider_in(&self.context).await_ready(&request)).await
    }

    /// Comes before a read or a write. A resource that has failed or gone can still be read, repaired or deleted.
    pub async fn await_rest(&self, physical: &Physical, properties: &Properties) -> Result<(), Failure> {
        use FailureKind::{Throttled, Transient, Unreachable};
        if self.provider.takes_calls_before_ready() {
            return Ok(());
        }
        match self.await_ready(physical, properties).await {
            Err(failure) if matches!(failure.kind, Throttled | Transient | Unreachable) => {
                Err(Failure::rejected(failure.kind, failure.message))
            }
            _ => Ok(()),
        }
    }
}
