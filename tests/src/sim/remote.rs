//! The real remote store, over object storage that loses replies, answers 409 and delivers puts late.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use backstay_engine::provider::Signal;
use backstay_journal::{Actor, Fetched, Journal, LeaseTerms, ObjectError, Objects, Precondition, RemoteStore};
use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use tokio::time::{sleep, timeout};

use super::verdict::{Verdict, require};
use super::world::Shared;
use super::{Call, Mix};
use crate::bucket::MemoryBucket;

#[derive(Clone)]
pub(super) struct Remote {
    world: Shared,
    bucket: MemoryBucket,
    /// Puts to the log that their sender has stopped waiting for.
    stragglers: Arc<Mutex<Vec<Put>>>,
    /// Lets the requests of the last process go on, after it was frozen.
    woken: Arc<Mutex<Signal>>,
}

struct Put {
    key: String,
    body: Vec<u8>,
    precondition: Precondition,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Remote {
    pub fn new(world: Shared) -> Self {
        Self { world, bucket: MemoryBucket::default(), stragglers: Arc::default(), woken: Arc::default() }
    }

    /// For a process that sends nothing once it is `stopped`, unless it is woken.
    pub fn store(&self, stopped: Signal) -> RemoteStore {
        let (woken, world) = (Signal::default(), self.world.clone());
        *locked(&self.woken) = woken.clone();
        RemoteStore {
            objects: Arc::new(Link { remote: self.clone(), stopped, woken }),
            terms: LeaseTerms::default(),
            entropy: Box::new(move || world.now().process.random.u64(..)),
        }
    }

    /// Another runner takes the stack, racing with whatever the last process left on its way. If that process was cut
    /// off, `stopped` is the rest of its command: half the time it was only frozen, and wakes once it has been fenced.
    pub async fn take_over(&self, stopped: Option<impl Future>) -> Verdict {
        if stopped.is_none() && locked(&self.stragglers).is_empty() {
            return Ok(());
        }
        let frozen = stopped.filter(|_| self.world.now().process.random.bool());
        let woken = locked(&self.woken).clone();
        // Until its run begins a process may still read, for its plan. Its last write goes beside the release and may be
        // sent again, so only the fence keeps that out.
        let is_free = self.bucket.get("lease.json").await.ok().flatten().is_none_or(|lease| {
            serde_json::from_slice::<serde_json::Value>(&lease.body).is_ok_and(|lease| lease["holder"].is_null())
        });
        // The clocks of the service's own hosts may differ by as much as a lease allows for.
        let skew = self.world.now().process.random.i64(-60..=9);
        self.bucket.contents().skew = SignedDuration::from_secs(skew);
        self.world.now().process.weather.mix = Mix::default();

        let (store, actor) = (self.store(Signal::default()), Actor::default());
        let opening =
            timeout(Duration::from_secs(45), Journal::open(&store, &actor, Arc::new(|| Timestamp::UNIX_EPOCH)));
        let opened = opening.await;
        require!(OneWriter, matches!(opened, Ok(Ok(_))), "the stack is not taken over within 45 s");
        let Ok(Ok(successor)) = opened else { return Ok(()) };

        let effects = || {
            let world = self.world.now();
            let writes = world.calls.iter().filter(|(call, ..)| !matches!(call, Call::Find | Call::Read));
            (writes.count(), (!is_free && world.audit.command.began).then_some(world.process.boundaries))
        };
        let before = effects();
        self.deliver_stragglers(|| true);
        if let Some(frozen) = frozen {
            self.world.now().tally.count("stale writer");
            woken.raise();
            require!(Terminates, timeout(Duration::from_secs(15), frozen).await.is_ok(), "a woken process hangs");
        }
        let is_alone = effects() == before && successor.lost().now_or_never().is_none();
        require!(OneWriter, is_alone, "a process that has been taken over goes on");
        let sees_all = successor.state().clone() == self.world.now().audit.state;
        require!(OneWriter, sees_all, "the journal has records that its holder does not know");
        require!(OneWriter, successor.close().await.is_ok(), "the new holder has lost the stack");
        Ok(())
    }

    fn deliver_stragglers(&self, mut is_due: impl FnMut() -> bool) {
        let due: Vec<Put> = locked(&self.stragglers).extract_if(.., |_| is_due()).collect();
        for put in due {
            let what = if self.land(&put).is_ok() { "late put before the fence" } else { "late put refused" };
            self.world.now().tally.count(what);
        }
    }

    fn land(&self, put: &Put) -> Result<String, ObjectError> {
        let version = self.bucket.land(&put.key, &put.body, &put.precondition)?;
        if put.is_to_log() {
            self.world.now().observe(&put.body);
        }
        Ok(version)
    }
}

impl Put {
    fn is_to_log(&self) -> bool {
        self.key.starts_with("log/")
    }
}

/// One process's way to the bucket.
struct Link {
    remote: Remote,
    stopped: Signal,
    woken: Signal,
}

impl Link {
    async fn travel(&self) {
        self.awake().await;
        let latency = self.remote.world.now().process.random.u64(1..40);
        sleep(Duration::from_millis(latency)).await;
        self.awake().await;
    }

    async fn awake(&self) {
        if self.stopped.is_raised() {
            self.woken.raised().await;
        }
    }

    fn send(&self, put: Put) -> Result<String, ObjectError> {
        let (remote, has_records) = (&self.remote, put.is_to_log() && !put.body.is_empty());
        if put.is_to_log() && !has_records {
            remote.deliver_stragglers(|| remote.world.now().process.random.bool());
        }
        let (dies, fails, roll) = {
            let world = &mut *remote.world.now();
            let dies = has_records && !world.survives();
            let process = &mut world.process;
            let fails = has_records && process.weather.write_fails_at.is_some_and(|at| at < process.boundaries);
            (dies, fails, (process.weather.mix != Mix::default()).then(|| process.random.u8(..100)))
        };
        let what = match roll {
            _ if dies || fails => "put cut off",
            Some(0..8) => "fault: 409",
            Some(8..16) => "fault: lost put reply",
            Some(16..20) if has_records => "fault: late put",
            _ => {
                let reply = remote.land(&put);
                if has_records {
                    remote.world.now().survives();
                }
                return reply;
            }
        };
        remote.world.now().tally.count(what);
        match roll {
            Some(0..8) => {}
            Some(8..16) => drop(remote.land(&put)),
            _ => locked(&remote.stragglers).push(put),
        }
        Err(if fails { ObjectError::Refused(what.to_owned()) } else { ObjectError::Passing(what.to_owned()) })
    }
}

#[async_trait]
impl Objects for Link {
    fn place(&self, key: &str) -> String {
        self.remote.bucket.place(key)
    }

    async fn get(&self, key: &str) -> Result<Option<Fetched>, ObjectError> {
        self.travel().await;
        self.remote.bucket.get(key).await
    }

    async fn put(&self, key: &str, body: &[u8], precondition: &Precondition) -> Result<String, ObjectError> {
        self.travel().await;
        let reply = self.send(Put { key: key.to_owned(), body: body.to_vec(), precondition: precondition.clone() });
        self.awake().await;
        reply
    }

    async fn list(&self, prefix: &str, after: &str) -> Result<Vec<String>, ObjectError> {
        self.travel().await;
        self.remote.bucket.list(prefix, after).await
    }

    async fn delete(&self, key: &str) -> Result<(), ObjectError> {
        self.travel().await;
        self.remote.bucket.delete(key).await
    }
}
