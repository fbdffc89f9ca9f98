//! Resources that were left to become ready by themselves.
//!
//! A provider asks [`skip`] before a wait that no call of its own follows. If it may, the record of the resource gets
//! a mark, and whatever needs the resource later waits for it first.

use std::cell::RefCell;

use backstay_journal::{Physical, Properties};
use serde_json::Value;

use crate::driver::Driver;
use crate::provider::{Failure, FailureKind, Read};

/// The attribute that holds the mark. Null once the resource has been seen ready.
pub(crate) const SETTLING: &str = "(settling)";

tokio::task_local! {
    static LAST_WAIT: RefCell<LastWait>;
}

#[derive(Default)]
enum LastWait {
    #[default]
    Required,
    Optional,
    /// With its handle.
    Skipped(String),
}

/// Whether to return now, although the resource is not ready yet.
pub fn skip() -> bool {
    skip_with("")
}

/// The same, where taking the wait up again needs a `handle`, such as the id of a change.
pub fn skip_with(handle: &str) -> bool {
    let skip = |wait: &RefCell<LastWait>| {
        let may_skip = !matches!(*wait.borrow(), LastWait::Required);
        may_skip.then(|| wait.replace(LastWait::Skipped(handle.to_owned()))).is_some()
    };
    LAST_WAIT.try_with(skip).unwrap_or(false)
}

/// That of the wait which was skipped for this resource, if one was.
pub fn handle(physical: &Physical) -> Option<&str> {
    physical.attributes.get(SETTLING)?.as_str()
}

impl Driver {
    /// Runs a create or an update of `properties`, which skips its last wait if that is `allowed`.
    pub async fn hurrying(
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
        let (mut physical, clear) = (written?, self.clear(properties));
        if let LastWait::Skipped(handle) = wait {
            // What may be different once it is ready is read when it is needed.
            let is_passing = |name: &str| self.provider.changes_attribute(name, &clear, &clear);
            physical.attributes.retain(|name, value| *value != "" && !is_passing(name));
            physical.attributes.insert(SETTLING.to_owned(), Value::from(handle));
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
        if self.provider.takes_calls_while_settling() {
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
