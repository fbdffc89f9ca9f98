//! Learns how many calls a second an API takes, from which of them it throttles.
//!
//! AWS throttles with token buckets, and a bucket is empty whenever it throttles. So the calls that it took between
//! two throttles, over the time between them, are its rate, whatever its size and however far away it is.

use std::time::Duration;

use tokio::time::Instant;

/// In calls a second. A low start loses little, since the bucket fills meanwhile.
const FIRST: f64 = 4.0;
const SLOWEST: f64 = 1.0;
/// Beyond this, pacing holds nothing back.
const UNLIMITED: f64 = 2000.0;
/// The share of the measured rate to go on with.
const MARGIN: f64 = 0.94;
/// A measure is too low if the bucket ran over meanwhile, as it may have in a run of this many accepted calls.
const LONG_RUN: u32 = 8;
/// So the throttle that ends a long run leaves at least this share of the rate,
const GENTLE_CUT: f64 = 0.95;
/// and only one that follows hard on another cuts deeper.
const DEEP_CUT: f64 = 0.75;
/// What each accepted call adds, as a share of the rate, until the limit is met again.
const CLIMB: f64 = 0.08;
/// What it adds after that, times the rate's square root, so that the slower of two lanes with one quota catches up.
const CREEP: f64 = 0.008;
/// After about so many calls without a throttle, the limit has probably been raised, and the rate climbs ever faster.
const CONFIDENCE: f64 = 200.0;
/// Timers fire late. A slot that was missed by no more than this is made up for.
const TIMER_SLACK: Duration = Duration::from_millis(5);

pub(super) struct Rate {
    per_second: f64,
    /// Whether the limit has been met a second time.
    is_measured: bool,
    /// Calls that were sent before this say nothing about the present rate.
    cut: Instant,
    /// When the last call that was throttled was sent.
    emptied: Instant,
    /// How many calls sent since then were accepted.
    accepted: u32,
    last_slot: Instant,
}

impl Rate {
    /// After the first throttle, of a call that left at `sent`.
    pub fn new(sent: Instant, now: Instant) -> Self {
        Self { per_second: FIRST, is_measured: false, cut: now, emptied: sent, accepted: 0, last_slot: now }
    }

    pub fn next_slot(&self) -> Instant {
        self.last_slot + Duration::from_secs_f64(1.0 / self.per_second)
    }

    pub fn take_slot(&mut self, now: Instant) {
        self.last_slot = self.next_slot().max(now.checked_sub(TIMER_SLACK).unwrap_or(now));
    }

    pub fn is_unlimited(&self) -> bool {
        self.per_second > UNLIMITED
    }

    /// Only a call that was `held_back` shows that a higher rate would be of use.
    pub fn accepted(&mut self, sent: Instant, held_back: bool) {
        self.accepted += u32::from(sent > self.emptied);
        if held_back && sent > self.cut {
            let boldness = (f64::from(self.accepted) / CONFIDENCE).powi(4);
            let creep = CREEP * self.per_second.sqrt() + CLIMB * boldness * self.per_second;
            let step = if self.is_measured { creep } else { CLIMB * self.per_second };
            self.per_second += step.min(1.0);
        }
    }

    pub fn throttled(&mut self, sent: Instant, now: Instant) {
        if sent > self.cut {
            let span = sent.saturating_duration_since(self.emptied).as_secs_f64().max(f64::EPSILON);
            // The bucket held less than one token, but not none.
            let measured = (f64::from(self.accepted) + 0.5) / span;
            let least = if self.accepted >= LONG_RUN { GENTLE_CUT } else { DEEP_CUT };
            self.per_second = (MARGIN * measured.clamp(self.per_second * least, self.per_second)).max(SLOWEST);
            (self.cut, self.is_measured) = (now, true);
        }
        if sent > self.emptied {
            (self.emptied, self.accepted) = (sent, 0);
        }
    }
}
