//! The real remote store, over object storage that loses replies, answers 409 and delivers puts late.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use backstay_engine::provider::Signal;
use backstay_journal::{Actor, Fetched, Journal, LeaseTerms, ObjectError, Objects, Precondition, RemoteStore};
use futures::FutureExt;
use futures::future::{join_all, try_join_all};
use jiff::{SignedDuration, Timestamp};
use tokio::time::{sleep, timeout};

use super::verdict::{Verdict, require};
use super::world::{Shared, Waking};
use super::{Mix, Property, Violation};
use crate::bucket::MemoryBucket;

#[derive(Clone)]
pub(super) struct Remote {
    stack: usize,
    world: Shared,
    bucket: MemoryBucket,
    /// Puts to the log that their sender has stopped waiting for.
    stragglers: Arc<Mutex<Vec<Put>>>,
}

struct Put {
    key: String,
    body: Vec<u8>,
    precondition: Precondition,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Another runner takes the stacks, racing with whatever the last process left on its way. If that process was cut off,
/// `stopped` is the rest of its command: half the time it was only frozen, and wakes once it has been fenced.
pub(super) async fn take_over(world: &Shared, remotes: &[Remote], stopped: Option<impl Future>) -> Verdict {
    if stopped.is_none() && remotes.iter().all(|remote| locked(&remote.stragglers).is_empty()) {
        return Ok(());
    }
    let frozen = stopped.filter(|_| world.now().process.random.bool());
    // Until its run begins a process may still read, for its plan. Its last write goes beside the release and may be
    // sent again, so only the fence keeps that out.
    let begun: Vec<&Remote> = remotes.iter().filter(|it| world.now().audits[it.stack].command.began).collect();
    let is_running = !begun.is_empty() && !join_all(begun.iter().map(|it| it.is_free())).await.contains(&true);
    world.now().process.weather.mix = Mix::default();
    let successors = try_join_all(remotes.iter().map(Remote::succeed)).await?;

    let effects = || {
        let world = world.now();
        (world.writes(), is_running.then_some(world.process.boundaries))
    };
    let before = effects();
    for remote in remotes {
        remote.deliver_stragglers(|| true);
    }
    if let Some(frozen) = frozen {
        world.now().tally.count("stale writer");
        world.now().process.woken.raise();
        require!(Terminates, timeout(Duration::from_secs(15), frozen).await.is_ok(), "a woken process hangs");
    }
    for (stack, successor) in successors.into_iter().enumerate() {
        let is_alone = effects() == before && successor.lost().now_or_never().is_none();
        require!(OneWriter, is_alone, "a process that has been taken over goes on");
        let sees_all = successor.state().clone() == world.now().audits[stack].state;
        require!(OneWriter, sees_all, "the journal has records that its holder does not know");
        require!(OneWriter, successor.close().await.is_ok(), "the new holder has lost the stack");
    }
    Ok(())
}

impl Remote {
    pub fn new(world: Shared, stack: usize) -> Self {
        Self { stack, world, bucket: MemoryBucket::default(), stragglers: Arc::default() }
    }

    /// For a process that sends nothing once it is `stopped`, unless it is woken.
    pub fn store(&self, stopped: Signal) -> RemoteStore {
        let world = self.world.clone();
        let woken = world.now().process.woken.clone();
        let link = Arc::new(Link { remote: self.clone(), stopped, woken });
        RemoteStore::new(link, LeaseTerms::default(), move || world.now().process.random.u64(..))
    }

    async fn is_free(&self) -> bool {
        self.bucket.get("lease.json").await.ok().flatten().is_none_or(|lease| {
            serde_json::from_slice::<serde_json::Value>(&lease.body).is_ok_and(|lease| lease["holder"].is_null())
        })
    }

    async fn succeed(&self) -> Result<Journal, Violation> {
        // The clocks of the service's own hosts may differ by as much as a lease allows for.
        let skew = self.world.now().process.random.i64(-60..=9);
        self.bucket.contents().skew = SignedDuration::from_secs(skew);
        let store = self.store(Signal::default());
        let clock = Arc::new(|| Timestamp::UNIX_EPOCH);
        let opened = timeout(Duration::from_secs(45), Journal::open(&store, &Actor::default(), clock)).await;
        let detail = "the stack is not taken over within 45 s".to_owned();
        opened.ok().and_then(Result::ok).ok_or(Violation { property: Property::OneWriter, detail })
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
            self.world.now().observe(self.stack, &put.body);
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
    woken: Waking,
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
            process.touched_store = true;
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
        remote.world.now().process.disturbed |= fails;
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

    async fn list(&self, prefix: &str, after: &str) -> Result<BTreeMap<String, usize>, ObjectError> {
        self.travel().await;
        self.remote.bucket.list(prefix, after).await
    }

    async fn delete(&self, key: &str) -> Result<(), ObjectError> {
        self.travel().await;
        self.remote.bucket.delete(key).await
    }
}
