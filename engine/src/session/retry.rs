//! Which failures are tried again, how soon, and for how long.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::provider::{CallContext, Failure, FailureKind};

/// How long a call that got no reply may take to land.
pub const LANDING_WINDOW: Duration = Duration::from_secs(8);
/// How far a read may lag behind the writes.
pub const READ_LAG: Duration = Duration::from_secs(2);

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const READ_DEADLINE: Duration = Duration::from_mins(2);
/// IAM takes seconds to propagate. After this long the role is simply wrong.
const PROPAGATION: Duration = Duration::from_mins(2);
/// How long a name that the stack has just freed may still look taken.
const COOLDOWN: Duration = Duration::from_secs(90);
const BUSY: Duration = Duration::from_mins(5);
/// A deadline that stands still is looked at this often.
const RECHECK: Duration = Duration::from_secs(1);
const FAULT_RETRIES: u32 = 4;

/// What the graph says about an operation.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Circumstances {
    /// This run has made or changed a role or a policy upstream.
    pub new_principal: bool,
    /// The stack has just deleted the holder of the name that is wanted.
    pub freed_name: bool,
}

/// The attempts at one resource, under one deadline. It stands still while a call queues for its turn.
pub(crate) struct Retry {
    started: Instant,
    context: CallContext,
    paused_before: Duration,
    limit: Duration,
    circumstances: Circumstances,
    pause: Duration,
    faults: u32,
    jitter: fastrand::Rng,
}

impl Retry {
    pub fn new(context: &CallContext, limit: Duration, circumstances: Circumstances, seed: u64) -> Self {
        let jitter = fastrand::Rng::with_seed(seed);
        Self {
            started: Instant::now(),
            context: context.clone(),
            paused_before: context.paused(),
            limit,
            circumstances,
            pause: FIRST_PAUSE,
            faults: 0,
            jitter,
        }
    }

    /// A call that the deadline cuts off may still be carried out.
    pub async fn within<T>(&self, call: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let mut call = std::pin::pin!(call);
        let mut deadline = self.started + self.paused() + self.limit;
        loop {
            if let Ok(outcome) = timeout_at(deadline, &mut call).await {
                return outcome;
            }
            let Some(left) = self.limit.checked_sub(self.spent()).filter(|left| !left.is_zero()) else {
                let message = format!("it was not done after {} s", self.limit.as_secs());
                return Err(Failure::unknown(FailureKind::Other, message));
            };
            deadline = Instant::now() + left.max(RECHECK);
        }
    }

    fn spent(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.paused())
    }

    fn paused(&self) -> Duration {
        self.context.paused().saturating_sub(self.paused_before)
    }

    pub fn name_freed(&mut self) {
        self.circumstances.freed_name = true;
    }

    pub fn would_retry(&self, failure: &Failure) -> bool {
        let patience = match failure.kind {
            FailureKind::Throttled | FailureKind::Cooldown => self.limit,
            FailureKind::Transient | FailureKind::Unreachable if self.faults < FAULT_RETRIES => self.limit,
            FailureKind::Busy => BUSY,
            FailureKind::PrincipalNotVisible if self.circumstances.new_principal => PROPAGATION,
            FailureKind::AlreadyExists if self.circumstances.freed_name => COOLDOWN,
            _ => return false,
        };
        self.spent() + self.pause < patience.min(self.limit)
    }

    /// How long to wait before the next attempt, or `None` if there is to be none.
    pub fn pause_after(&mut self, failure: &Failure) -> Option<Duration> {
        if !self.would_retry(failure) {
            return None;
        }
        self.faults += u32::from(matches!(failure.kind, FailureKind::Transient | FailureKind::Unreachable));
        let pause = self.pause.mul_f64(0.5 + self.jitter.f64() / 2.0);
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        Some(pause)
    }
}

/// Repeats a read, which is made in `context`, through throttling and passing faults.
pub(crate) async fn with_retries<T, Call>(context: &CallContext, read: impl Fn() -> Call) -> Result<T, Failure>
where
    Call: Future<Output = Result<T, Failure>>,
{
    let mut retry = Retry::new(context, READ_DEADLINE, Circumstances::default(), 0);
    loop {
        match retry.within(read()).await {
            Err(failure) => sleep(retry.pause_after(&failure).ok_or(failure)?).await,
            answered => return answered,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::provider::Signal;

    /// How long one kind of failure is retried, in seconds.
    async fn patience(kind: FailureKind, circumstances: Circumstances) -> u64 {
        let mut retry = Retry::new(&CallContext::default(), Duration::from_mins(30), circumstances, 1);
        let start = Instant::now();
        while let Some(pause) = retry.pause_after(&Failure::rejected(kind, "")) {
            sleep(pause).await;
        }
        start.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn an_unseen_role_is_waited_for_only_after_a_new_principal() {
        assert_eq!(patience(FailureKind::PrincipalNotVisible, Circumstances::default()).await, 0);
        let upstream = Circumstances { new_principal: true, ..Circumstances::default() };
        assert!((112..120).contains(&patience(FailureKind::PrincipalNotVisible, upstream).await));
    }

    #[tokio::test(start_paused = true)]
    async fn a_taken_name_is_waited_for_only_when_the_stack_has_just_freed_it() {
        assert_eq!(patience(FailureKind::AlreadyExists, Circumstances::default()).await, 0);
        let freed = Circumstances { freed_name: true, ..Circumstances::default() };
        assert!((82..90).contains(&patience(FailureKind::AlreadyExists, freed).await));
    }

    #[tokio::test(start_paused = true)]
    async fn throttling_is_retried_until_the_deadline_and_faults_only_briefly() {
        assert!((1792..1800).contains(&patience(FailureKind::Throttled, Circumstances::default()).await));
        assert!((1..4).contains(&patience(FailureKind::Transient, Circumstances::default()).await));
    }

    #[tokio::test(start_paused = true)]
    async fn queueing_does_not_use_up_the_deadline_and_counts_once_for_calls_side_by_side() {
        let retry = Retry::new(&CallContext::default(), Duration::from_secs(5), Circumstances::default(), 1);
        let start = Instant::now();
        let queue = async |seconds| {
            let _pause = retry.context.pause_deadline();
            sleep(Duration::from_secs(seconds)).await;
        };
        retry.within(async { Ok(tokio::join!(queue(60), queue(40))) }).await.unwrap();
        assert!(retry.would_retry(&Failure::rejected(FailureKind::Throttled, "")));
        retry.within(std::future::pending::<Result<(), Failure>>()).await.unwrap_err();
        assert_eq!(start.elapsed().as_secs(), 65);
    }

    #[tokio::test(start_paused = true)]
    async fn earlier_queueing_does_not_lengthen_a_new_deadline() {
        let context = CallContext::default();
        let pause = context.pause_deadline();
        sleep(Duration::from_mins(1)).await;
        drop(pause);
        let start = Instant::now();
        let retry = Retry::new(&context, Duration::from_secs(5), Circumstances::default(), 1);
        retry.within(std::future::pending::<Result<(), Failure>>()).await.unwrap_err();
        assert_eq!(start.elapsed().as_secs(), 5);
    }

    #[tokio::test(start_paused = true)]
    async fn a_queued_call_hears_that_the_run_is_stopping() {
        let stops = vec![Signal::default(), Signal::default()];
        let context = CallContext::default().stopped_by(stops.clone());
        let retry = || Retry::new(&context, Duration::from_secs(5), Circumstances::default(), 1);
        let heard = || context.stopping().map(Ok);
        retry().within(heard()).await.unwrap_err();
        stops[1].raise();
        retry().within(heard()).await.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_outlasts_the_deadline_has_an_unknown_outcome() {
        let retry = Retry::new(&CallContext::default(), Duration::from_secs(5), Circumstances::default(), 1);
        let failure = retry.within(std::future::pending::<Result<(), Failure>>()).await.unwrap_err();
        assert_eq!(failure.effect, crate::provider::Effect::Unknown);
    }
}
