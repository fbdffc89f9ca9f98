//! How a driver skips a resource's last wait, and takes it up again.

use std::cell::RefCell;

use backstay_journal::{Physical, Properties};
use serde_json::Value;

use super::Driver;
use crate::provider::no_wait::{LAST_WAIT, LastWait, NOT_AWAITED, handle};
use crate::provider::{Failure, FailureKind, Read};

impl Driver {
    /// Runs a create or an update of `properties`, which skips its last wait if that is `allowed`.
    pub async fn skipping_wait(
        &self,
        allowed: bool,
        properties: &Properties,
        write: impl Future<Output = Result<Physical, Failure>>,
    ) -> Result<Physical, Failure> {
        let write = Box::pin(write);
        if !allowed {
            return write.await;
        }
        let noted = async { (write.await, LAST_WAIT.with(RefCell::take)) };
        let (written, wait) = LAST_WAIT.scope(RefCell::new(LastWait::Optional), noted).await;
        let mut physical = written?;
        let clear = self.clear(properties);
        if let LastWait::Skipped(handle) = wait {
            // What may be different once it is ready is read when it is needed.
            let is_passing = |name: &str| self.provider.changes_attribute(name, &clear, &clear);
            physical.attributes.retain(|name, value| *value != "" && !is_passing(name));
            physical.attributes.insert(NOT_AWAITED.to_owned(), Value::from(handle));
        }
        Ok(physical)
    }

    /// Takes up the wait that was skipped, if one was.
    pub async fn await_ready(&self, physical: &Physical, properties: &Properties) -> Result<(), Failure> {
        if handle(physical).is_none() {
            return Ok(());
        }
        let request = Read { physical: self.open(physical)?, properties: self.clear(properties) };
        // It may come before an update whose own wait is optional.
        LAST_WAIT.scope(RefCell::default(), self.call(self.provider.await_ready(&request))).await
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
