//! Where the time of one step goes. Nothing is measured unless the observer is timing, or has a board.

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

#[derive(Clone)]
pub(crate) struct Ledger(Arc<Mutex<Tally>>);

tokio::task_local! {
    static LEDGER: Ledger;
}

impl Ledger {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Tally { since: Instant::now(), under_way: [0; USES], times: Default::default() })))
    }

    /// That of the step at work, or else a new one.
    pub fn current() -> Self {
        LEDGER.try_with(Clone::clone).unwrap_or_else(|_| Self::new())
    }

    pub fn times(&self) -> [Duration; USES] {
        self.book(|tally| tally.times)
    }

    /// Has `work` book its time here.
    pub fn over<Work: Future>(self, work: Work) -> impl Future<Output = Work::Output> {
        LEDGER.scope(self, work)
    }

    /// What the step is busy with. A call between two pauses for readiness is a poll, and counts as one of them.
    pub fn doing(&self) -> Option<Use> {
        let tally = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut uses = [Use::Journal, Use::Retries, Use::Readiness, Use::Calls].into_iter();
        let first = uses.find(|what| tally.under_way[*what as usize] > 0)?;
        let has_polled = !tally.times[Use::Readiness as usize].is_zero();
        Some(if first == Use::Calls && has_polled { Use::Readiness } else { first })
    }

    /// Books the time since the last change, before `change` is made.
    fn book<T>(&self, change: impl FnOnce(&mut Tally) -> T) -> T {
        let (mut tally, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let since = std::mem::replace(&mut tally.since, now);
        if let Some(first) = tally.under_way.iter().position(|count| *count > 0) {
            tally.times[first] += now - since;
        }
        change(&mut tally)
    }
}

/// Books time to the current step for as long as it lives.
#[must_use]
pub struct Busy(Option<Ledger>, Use);

impl Busy {
    pub fn with(what: Use) -> Self {
        let ledger = LEDGER.try_with(Clone::clone).ok();
        Self(ledger.inspect(|ledger| ledger.book(|tally| tally.under_way[what as usize] += 1)), what)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.iter().for_each(|ledger| ledger.book(|tally| tally.under_way[self.1 as usize] -= 1));
    }
}

pub async fn spend<T>(what: Use, work: impl Future<Output = T>) -> T {
    let _busy = Busy::with(what);
    work.await
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn time_that_overlaps_is_booked_once_and_to_its_own_step() {
        let pause = |what, seconds| spend(what, async move { sleep(Duration::from_secs(seconds)).await });
        let (ledger, other) = (Ledger::new(), Ledger::new());
        let work = async {
            pause(Use::Journal, 1).await;
            sleep(Duration::from_secs(100)).await;
            let polls = async { tokio::join!(pause(Use::Readiness, 2), pause(Use::Readiness, 3)) };
            tokio::join!(pause(Use::Calls, 10), polls);
        };
        tokio::join!(LEDGER.scope(ledger.clone(), work), LEDGER.scope(other.clone(), pause(Use::Retries, 500)));
        let seconds = |ledger: Ledger| ledger.book(|tally| tally.times.map(|time| time.as_secs()));
        assert_eq!([seconds(ledger), seconds(other)], [[1, 0, 3, 7], [0, 500, 0, 0]]);
    }
}
