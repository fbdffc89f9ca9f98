//! Joins calls that are made side by side into one of the service's batch calls.
//!
//! No task and no timer is involved: a batch closes once a turn of the runtime brings it no more keys, and is driven by
//! whichever of its callers still wait.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use backstay_engine::provider::{Effect, turn};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::{Failure, FailureKind, Kit, Result, Value};

/// An operation that takes several keys.
pub struct BatchCall {
    pub operation: &'static str,
    pub most: usize,
    pub input: fn(&[&str]) -> Value,
}

pub struct Batcher {
    kit: Kit,
    call: &'static BatchCall,
    latest: Mutex<Weak<Batch>>,
}

/// `None` once the batch has closed. The key of a caller that has given up by then is not sent.
type Keys = Arc<Mutex<Option<Vec<Weak<str>>>>>;
type Outcome = Result<Option<Arc<Value>>>;

struct Batch {
    keys: Keys,
    outcome: Shared<BoxFuture<'static, Outcome>>,
}

impl Batcher {
    pub fn new(kit: &Kit, call: &'static BatchCall) -> Self {
        Self { kit: kit.clone(), call, latest: Mutex::default() }
    }

    /// The reply to a batch that held `key`. With `None` the caller is to make its own call: it was alone, or the
    /// batch was refused for what may be another key's fault.
    pub async fn ask(&self, key: &str) -> Outcome {
        let key = Arc::from(key);
        let batch = self.join(&key);
        // The batch may queue for its turn in another caller's name. The client's own timeouts bound the rest.
        let _excuse = turn::excuse();
        batch.outcome.clone().await
    }

    fn join(&self, key: &Arc<str>) -> Arc<Batch> {
        let mut latest = locked(&self.latest);
        if let Some(batch) = latest.upgrade()
            && let Some(keys) = locked(&batch.keys).as_mut().filter(|keys| keys.len() < self.call.most)
        {
            keys.push(Arc::downgrade(key));
            return batch.clone();
        }
        let keys = Arc::new(Mutex::new(Some(vec![Arc::downgrade(key)])));
        let outcome = send(self.kit.clone(), self.call, keys.clone()).boxed().shared();
        let batch = Arc::new(Batch { keys, outcome });
        *latest = Arc::downgrade(&batch);
        batch
    }
}

async fn send(kit: Kit, call: &'static BatchCall, keys: Keys) -> Outcome {
    let count = || locked(&keys).as_ref().map_or(0, Vec::len);
    let mut seen = 0;
    while seen < count() {
        seen = count();
        tokio::task::yield_now().await;
    }
    let closed = locked(&keys).take().unwrap_or_default();
    let keys: BTreeSet<Arc<str>> = closed.iter().filter_map(Weak::upgrade).collect();
    if keys.len() < 2 {
        return Ok(None);
    }
    let input = (call.input)(&keys.iter().map(|key| &**key).collect::<Vec<_>>());
    match kit.list(call.operation, input).await {
        Ok(reply) => Ok(Some(Arc::new(reply))),
        Err(failure) if is_common(&failure) => Err(failure),
        Err(_) => Ok(None),
    }
}

/// Whether the failure is as true of each key as of the batch. A write that may yet land must be known as such to all.
fn is_common(failure: &Failure) -> bool {
    use FailureKind::{NoCredentials, Throttled, Transient, Unreachable};
    failure.effect == Effect::Unknown || matches!(failure.kind, NoCredentials | Throttled | Transient | Unreachable)
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
