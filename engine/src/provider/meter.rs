//! Where the time of one step goes.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// What a step can be busy with. Where several overlap, the time goes to the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Waiting for a record to be durable.
    Journal,
    /// Pausing before a call is sent again, or queueing for a service that throttles.
    Retries,
    /// Pausing between polls, or in a readiness check.
    Readiness,
    Calls,
}

const USES: usize = 4;

/// One step of a run: all that was done for a resource, from its turn until its dependents could start.
#[derive(Clone, Debug)]
pub struct Spent {
    pub stack: String,
    pub logical_id: String,
    pub began: Timestamp,
    pub ended: Timestamp,
    pub(crate) times: [Duration; USES],
}

impl Spent {
    pub fn on(&self, what: Use) -> Duration {
        self.times[what as usize]
    }
}

struct Tally {
    since: Instant,
    under_way: [usize; USES],
    times: [Duration; USES],
}

/// Sums up the time of one step by its [`Use`]. Clones add to the same sums.
#[derive(Clone)]
pub struct Meter(Arc<Mutex<Tally>>);

impl Default for Meter {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Tally { since: Instant::now(), under_way: [0; USES], times: Default::default() })))
    }
}

impl Meter {
    /// Books time to `what` while the guard is held.
    pub fn start(&self, what: Use) -> Busy {
        self.book(|tally| tally.under_way[what as usize] += 1);
        Busy(self.clone(), what)
    }

    pub async fn spend<T>(&self, what: Use, work: impl Future<Output = T>) -> T {
        let _busy = self.start(what);
        work.await
    }

    pub(crate) fn times(&self) -> [Duration; USES] {
        self.book(|tally| tally.times)
    }

    /// What the step is busy with. A call between two pauses for readiness is a poll, and counts as one of them.
    pub(crate) fn doing(&self) -> Option<Use> {
        let tally = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut uses = [Use::Journal, Use::Retries, Use::Readiness, Use::Calls].into_iter();
        let first = uses.find(|what| tally.under_way[*what as usize] > 0)?;
        let has_polled = !tally.times[Use::Readiness as usize].is_zero();
        Some(if first == Use::Calls && has_polled { Use::Readiness } else { first })
    }

    /// Books the time since the last change, before `change` is made.
    fn book<T>(&self, change: impl FnOnce(&mut Tally) -> T) -> T {
        let mut tally = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let since = std::mem::replace(&mut tally.since, now);
        if let Some(first) = tally.under_way.iter().position(|count| *count > 0) {
            tally.times[first] += now - since;
        }
        change(&mut tally)
    }
}

#[must_use]
pub struct Busy(Meter, Use);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.book(|tally| tally.under_way[self.1 as usize] -= 1);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn time_that_overlaps_is_booked_once_and_to_its_own_step() {
        let [meter, other] = [Meter::default(), Meter::default()];
        let pause = async |what, seconds| meter.spend(what, sleep(Duration::from_secs(seconds))).await;
        let work = async {
            pause(Use::Journal, 1).await;
            sleep(Duration::from_secs(100)).await;
            let polls = async { tokio::join!(pause(Use::Readiness, 2), pause(Use::Readiness, 3)) };
            tokio::join!(pause(Use::Calls, 10), polls);
        };
        tokio::join!(work, other.spend(Use::Retries, sleep(Duration::from_secs(500))));
        let seconds = |meter: Meter| meter.times().map(|time| time.as_secs());
        assert_eq!([seconds(meter), seconds(other)], [[1, 0, 3, 7], [0, 500, 0, 0]]);
    }
}
