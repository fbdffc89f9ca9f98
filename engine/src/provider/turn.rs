//! What the engine and a provider agree on when a call has to queue for a service that throttles.
//!
//! The wait is no fault of the resource, so it does not count against the deadline. And a run that is stopping need
//! not sit out the queue. Outside the engine's calls, neither function here has any effect.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::select_all;
use tokio::time::Instant;

use super::Signal;

tokio::task_local! {
    static CALLER: Arc<Caller>;
}

/// The work that calls are made for.
#[derive(Default)]
pub(crate) struct Caller {
    stops: Vec<Signal>,
    waits: Mutex<Waits>,
}

/// Calls that queue side by side count once.
#[derive(Default)]
struct Waits {
    ended: Duration,
    open: usize,
    since: Option<Instant>,
}

impl Caller {
    pub fn stopped_by(stops: Vec<Signal>) -> Self {
        Self { stops, waits: Mutex::default() }
    }

    pub fn scope<Call: Future>(self: &Arc<Self>, call: Call) -> impl Future<Output = Call::Output> + use<Call> {
        CALLER.scope(self.clone(), call)
    }

    /// How long its calls have queued so far.
    pub fn excused(&self) -> Duration {
        let waits = self.waits();
        waits.ended + waits.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn waits(&self) -> MutexGuard<'_, Waits> {
        self.waits.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The caller's deadline stands still for as long as this is held.
pub struct Excuse(Arc<Caller>);

pub fn excuse() -> Option<Excuse> {
    let caller = CALLER.try_with(Arc::clone).ok()?;
    let mut waits = caller.waits();
    waits.open += 1;
    waits.since.get_or_insert_with(Instant::now);
    drop(waits);
    Some(Excuse(caller))
}

impl Drop for Excuse {
    fn drop(&mut self) {
        let mut waits = self.0.waits();
        waits.open -= 1;
        if waits.open == 0
            && let Some(since) = waits.since.take()
        {
            waits.ended += since.elapsed();
        }
    }
}

/// Ends when the caller would no longer try a throttled call again: the run has failed or is interrupted.
pub async fn stopping() {
    match CALLER.try_with(Arc::clone) {
        Ok(caller) if !caller.stops.is_empty() => {
            select_all(caller.stops.iter().map(|stop| Box::pin(stop.raised()))).await;
        }
        _ => std::future::pending().await,
    }
}
