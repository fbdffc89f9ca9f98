//! The pauses between the polls of a wait. The engine's deadline is what ends a wait that never succeeds.

use std::time::Duration;

use backstay_engine::provider::meter::{Meter, Use};

use super::{Kit, Result, found};

const FIRST: Duration = Duration::from_millis(50);
const LONGEST: Duration = Duration::from_secs(5);

/// For a wait of which nothing is known.
pub const USUAL: Duration = Duration::from_secs(25);

pub struct Poll {
    meter: Meter,
    next: Duration,
    waited: Duration,
    usual: Duration,
}

impl Poll {
    pub fn start(kit: &Kit) -> Self {
        Self::lasting(kit, USUAL)
    }

    /// For a wait that usually takes about this long: a short one is polled closely, and a long one not at once.
    pub fn lasting(kit: &Kit, usual: Duration) -> Self {
        Self::on(kit.call_context().meter.clone(), usual)
    }

    fn on(meter: Meter, usual: Duration) -> Self {
        Self { meter, next: (usual / 500).max(FIRST), waited: Duration::ZERO, usual }
    }

    /// Each pause is half as long again as the last, up to a fifth of the usual wait, or of this one if it is longer.
    pub async fn pause(&mut self) {
        self.meter.spend(Use::Readiness, tokio::time::sleep(self.next)).await;
        self.waited += self.next;
        self.next = (self.next * 3 / 2).min(self.usual.max(self.waited) / 5).clamp(FIRST, LONGEST);
    }
}

/// About 25 seconds of pauses.
const LOOKS: usize = 14;

/// Repeats a call on something that was just made, while the service does not find it.
pub async fn until_visible<T, F: Future<Output = Result<T>>>(kit: &Kit, mut call: impl FnMut() -> F) -> Result<T> {
    let mut poll = Poll::start(kit);
    for _ in 1..LOOKS {
        match found(call().await)? {
            Some(reply) => return Ok(reply),
            None => poll.pause().await,
        }
    }
    call().await
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    /// The number of polls until something that takes `seconds` is seen to be ready, and how late that is.
    async fn watch(mut poll: Poll, seconds: f64) -> (usize, f64) {
        let (start, mut polls) = (Instant::now(), 0);
        while start.elapsed().as_secs_f64() < seconds {
            poll.pause().await;
            polls += 1;
        }
        (polls, start.elapsed().as_secs_f64() - seconds)
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_ends_at_most_a_fifth_late() {
        for (usual, takes) in [(2, 0.3), (2, 2.1), (2, 20.0), (5, 5.9), (5, 9.0), (300, 400.0)] {
            let (_, late) = watch(Poll::on(Meter::default(), Duration::from_secs(usual)), takes).await;
            assert!(late <= (f64::from(u32::try_from(usual).unwrap()).max(takes) / 5.0).min(5.0), "{takes}: {late}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_wait_skips_the_early_polls() {
        assert_eq!(watch(Poll::on(Meter::default(), Duration::from_mins(10)), 5.0).await.0, 3);
        assert_eq!(watch(Poll::on(Meter::default(), USUAL), 5.0).await.0, 10);
    }
}
