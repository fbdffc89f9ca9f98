//! Learns the outcomes that a failed or killed run left unknown, before anything is planned on them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use backstay_journal::{
    Condition, Dated, Disposal, Error as JournalError, Event, Generation, Intent, Object, Operation, Outcome,
};
use futures::future::join_all;
use futures::{StreamExt, stream};
use jiff::SignedDuration;
use tokio::time::{sleep, timeout};

use super::create::Attempt;
use super::job::Job;
use super::{LANDING_WINDOW, READ_LAG, Run, Stop};
use crate::diagnostic::Diagnostic;
use crate::observer::Signal;
use crate::ownership::Verdict;
use crate::provider::{Failure, Recovery};
use crate::retry::Circumstances;

/// AWS refuses a request whose signature is 15 minutes old, so nothing lands later. It lets the clock of the runner
/// that asks be as much ahead.
const SIGNATURE_LIFE: SignedDuration = SignedDuration::from_mins(15 + 15);
/// After this, Cloud Control takes a token for a new request.
const TOKEN_LIFE: SignedDuration = SignedDuration::from_hours(36);
/// An ordinary look-up is over by then.
const LONG_LOOK: Duration = Duration::from_secs(15);

impl Run<'_> {
    /// What is open for one of `orphans` is given up on, unless its outcome is soon learnt.
    pub async fn settle(&self, orphans: &BTreeSet<String>) -> Vec<Stop> {
        let state = self.state(Clone::clone);
        self.session.catalog.load(&state, []).await;
        self.blockers.replace(orphans.clone());
        let open = state.open.values().map(|open| async move {
            if orphans.contains(&open.intent.placement.logical_id) {
                self.settle_orphan(open).await
            } else {
                self.settle_one(open).await
            }
        });
        let mut outcomes = join_all(open).await;
        let mut attempts = BTreeMap::<_, Vec<_>>::new();
        for suspect in state.suspects.values() {
            attempts.entry(&suspect.intent.placement.logical_id).or_default().push(suspect);
        }
        // One at a time, since two abandoned attempts at one resource would both find it.
        let rechecks = attempts.into_values().map(|suspects| stream::iter(suspects).then(|it| self.recheck(it)));
        outcomes.extend(join_all(rechecks.map(StreamExt::collect::<Vec<_>>)).await.into_iter().flatten());
        let objects = self.state(|state| state.objects.clone());
        let doubtful = objects
            .values()
            .filter(|object| object.condition == Condition::Partial && !orphans.contains(object.logical_id()));
        let closed = doubtful.filter(|object| self.state(|state| !state.open.contains_key(&object.generation)));
        outcomes.extend(join_all(closed.map(|object| self.verify(object))).await);
        outcomes.into_iter().filter_map(Result::err).collect()
    }

    /// No handler is asked or waited for, and no delete is finished.
    async fn settle_orphan(&self, open: &Dated) -> Result<(), Stop> {
        let intent = &*open.intent;
        let job = self.job_for(intent)?;
        if !job.driver.schema.is_custom() {
            match timeout(LONG_LOOK, Box::pin(self.look_up(job, open, false))).await {
                Ok(Err(Stop::Failed(_))) | Err(_) => {}
                Ok(settled) => return settled,
            }
        }
        if self.state(|state| state.open.contains_key(&intent.generation)) {
            self.record(intent.failed(Outcome::Rejected, "orphaned, with its outcome unknown"))?;
        }
        Ok(())
    }

    async fn settle_one(&self, open: &Dated) -> Result<(), Stop> {
        let intent = &*open.intent;
        let mut job = self.job_for(intent)?;
        if job.driver.schema.is_custom() {
            return job.settle_request(intent).await;
        }
        let (id, left) = (&intent.placement.logical_id, job.driver.provider.deadline().saturating_sub(LONG_LOOK));
        let awaited = "the end of what an unfinished run began";
        self.announcing(id, awaited, LONG_LOOK, async { left }, self.look_up(job, open, true)).await
    }

    async fn look_up(&self, mut job: Job<'_>, open: &Dated, may_delete: bool) -> Result<(), Stop> {
        let intent = &*open.intent;
        let by_token = job.driver.provider.recovery() == Recovery::Token;
        match intent.operation {
            Operation::Create if by_token && self.age(open) > TOKEN_LIFE => {
                Err(undecided(intent, &Failure::other("its request token has expired")))
            }
            Operation::Create => match job.recover(intent).await? {
                Attempt::Open(failure) => Err(undecided(intent, &failure)),
                _ => Ok(()),
            },
            Operation::Update => {
                sleep(LANDING_WINDOW).await;
                // The next update starts from both the recorded and the attempted settings.
                Ok(self.record(intent.failed(Outcome::Abandoned, "it may be partly applied"))?)
            }
            Operation::Delete => {
                sleep(LANDING_WINDOW + READ_LAG).await;
                self.record(intent.failed(Outcome::Abandoned, "the resource may still exist"))?;
                // A delete that never landed is left undone, since a rollback may still want the data. But one that
                // may still be under way, or that no read can tell about, must be finished.
                let protected = self.state(|state| state.protected.contains(&intent.generation));
                let finishes = may_delete && !job.driver.can_look_up_delete() && !protected;
                match self.object(intent.generation).filter(|_| finishes) {
                    Some(object) => match job.delete(&object, intent.snapshot).await {
                        // Cleanup tries again, and says why it fails.
                        Err(Stop::Failed(_)) if self.state(|state| state.run.is_none()) => Ok(()),
                        deleted => deleted,
                    },
                    None => Ok(()),
                }
            }
        }
    }

    /// An object whose delete was started may be gone, and no plan should count on it then.
    async fn verify(&self, object: &Object) -> Result<(), Stop> {
        let driver = self.session.catalog.of(object)?;
        Job::new(self, driver, Circumstances::default(), &Signal::default()).forget_if_gone(object).await.map(drop)
    }

    /// Looks once more for a create that was abandoned. Only proof counts now, since anyone may have had the name.
    async fn recheck(&self, suspect: &Dated) -> Result<(), Stop> {
        let (intent, expired) = (&*suspect.intent, self.age(suspect) > SIGNATURE_LIFE);
        let job = self.job_for(intent)?;
        match job.look(intent, Verdict::Proven).await {
            Ok(Some(physical)) => job.found(intent, physical, Condition::Partial).map(drop),
            Ok(None) if expired => Ok(self.record(Event::Dismissed { generation: intent.generation })?),
            Ok(None) | Err(_) => Ok(()),
        }
    }

    /// Once the stack lets go of a resource, an abandoned create of the same name would take it for its own and have
    /// it deleted. That create cannot land while the name is held, so it is dismissed first.
    pub(super) fn dismiss_rivals(&self, event: &Event) -> Result<(), JournalError> {
        let released: Vec<Generation> = match event {
            Event::Forgot { generation } => vec![*generation],
            Event::Committed(closing) | Event::RolledBack(closing) => {
                closing.disposals.iter().filter(|(_, fate)| **fate == Disposal::Release).map(|(it, _)| *it).collect()
            }
            _ => return Ok(()),
        };
        let is_there = |object: &Arc<Object>| match event {
            Event::Forgot { .. } => object.condition == Condition::Whole,
            _ => object.condition != Condition::Missing,
        };
        for object in released.into_iter().filter_map(|generation| self.object(generation)).filter(is_there) {
            let Ok(driver) = self.session.catalog.of(&object) else { continue };
            let (held, suspects) = (driver.held_claims(&object), self.state(|state| state.suspects.clone()));
            for (generation, Dated { intent, .. }) in suspects {
                let wants_it = || driver.claims(&intent.settings.properties).iter().any(|claim| held.contains(claim));
                if intent.resource_type == object.resource_type && wants_it() {
                    self.record(Event::Dismissed { generation })?;
                }
            }
        }
        Ok(())
    }

    fn job_for(&self, intent: &Intent) -> Result<Job<'_>, Stop> {
        let driver = self.session.catalog.driver(&intent.resource_type, intent.provisioned_by)?;
        Ok(Job::new(self, driver, Circumstances::default(), &Signal::default()))
    }

    fn age(&self, dated: &Dated) -> SignedDuration {
        (self.session.engine.clock)().duration_since(dated.at)
    }
}

fn undecided(intent: &Intent, failure: &Failure) -> Stop {
    let (id, resource_type) = (&intent.placement.logical_id, &intent.resource_type);
    Diagnostic::general(format!("cannot tell whether `{id}` ({resource_type}) was created: {failure}"))
        .with_hint(format!("try again; or delete it by hand if it exists, and run `backstay rollback --orphan {id}`"))
        .into()
}
