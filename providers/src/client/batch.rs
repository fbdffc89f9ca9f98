//! Joins calls that are made side by side into one of the service's batch calls.
//!
//! No task and no timer is involved: a batch closes once a turn of the runtime brings it no more keys, and is driven by
//! whichever of its callers still wait.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use backstay_engine::provider::{Effect, Failure, FailureKind};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use serde_json::Value;

use super::Client;

/// An operation that takes several keys.
pub struct BatchCall {
    pub operation: &'static str,
    pub most: usize,
    pub input: fn(&[&str]) -> Value,
}

/// The latest batch of each region, service and operation.
pub(super) type Batches = Mutex<BTreeMap<(Arc<str>, &'static str, &'static str), Weak<Batch>>>;

/// `None` once the batch has closed. The key of a caller that has given up by then is not sent.
type Keys = Arc<Mutex<Option<Vec<Weak<str>>>>>;
type Outcome = Result<Option<Arc<Value>>, Failure>;

pub(super) struct Batch {
    keys: Keys,
    outcome: Shared<BoxFuture<'static, Outcome>>,
}

impl Client {
    /// The reply to a batch that held `key`. With `None` the caller is to make its own call: it was alone, or the
    /// batch was refused for what may be another key's fault.
    pub async fn batched(&self, service: &'static str, call: &'static BatchCall, key: &str) -> Outcome {
        let key = Arc::from(key);
        let batch = self.join(service, call, &key);
        // The batch queues in the context of the call that opened it. The client's own timeouts bound the rest.
        let _pause = self.context.pause_deadline();
        batch.outcome.clone().await
    }

    fn join(&self, service: &'static str, call: &'static BatchCall, key: &Arc<str>) -> Arc<Batch> {
        let mut batches = locked(&self.batches);
        let latest = batches.entry((self.region.clone(), service, call.operation)).or_default();
        if let Some(batch) = latest.upgrade()
            && let Some(keys) = locked(&batch.keys).as_mut().filter(|keys| keys.len() < call.most)
        {
            keys.push(Arc::downgrade(key));
            return batch.clone();
        }
        let keys = Arc::new(Mutex::new(Some(vec![Arc::downgrade(key)])));
        let outcome = send(self.clone(), service, call, keys.clone()).boxed().shared();
        let batch = Arc::new(Batch { keys, outcome });
        *latest = Arc::downgrade(&batch);
        batch
    }
}

async fn send(client: Client, service: &'static str, call: &'static BatchCall, keys: Keys) -> Outcome {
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
    match client.call_all(service, call.operation, input).await.map_err(Failure::from) {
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
