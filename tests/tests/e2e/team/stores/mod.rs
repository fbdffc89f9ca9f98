//! The stores under test: a folder, S3 on the emulator, and object storage in memory on paused time.

mod contract;
mod remote;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use backstay_journal::upkeep::{self, Place};
use backstay_journal::{
    Actor, Began, Closing, Error, Event, Fetched, Journal, Kept, LeaseTerms, LocalStore, MirroredStore, Notebook,
    ObjectError, Objects, PatientStore, Precondition, RunKind, Stack, State, Store, Target, fold, history,
};
use backstay_providers::client::Client;
use backstay_providers::state_bucket::StateBucket;
use backstay_tests::bucket::{MemoryBucket, PutFault, remote_store};
use backstay_tests::http::Response;
use futures::FutureExt;
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::Team;

const SHORT: LeaseTerms = LeaseTerms {
    renew_every: Duration::from_secs(3),
    trusted_for: Duration::from_secs(15),
    expires_after: Duration::from_secs(16),
};

/// The place of one stack's journal.
enum Rig {
    Folder(TempDir),
    Memory(MemoryBucket),
    S3(Box<Team>, Arc<StateBucket>),
}

impl Rig {
    fn folder() -> Self {
        Self::Folder(TempDir::new().unwrap())
    }

    fn memory() -> Self {
        Self::Memory(MemoryBucket::default())
    }

    async fn s3() -> Self {
        let team = Team::new().await;
        let bucket = StateBucket::connect(&Client::new(&team.config()), &team.bucket, "a stack").await;
        Self::S3(Box::new(team), Arc::new(bucket))
    }

    fn objects(&self) -> Arc<dyn Objects> {
        match self {
            Self::Folder(_) => panic!("a folder holds no objects"),
            Self::Memory(bucket) => Arc::new(bucket.clone()),
            Self::S3(_, bucket) => bucket.clone(),
        }
    }

    fn terms(&self) -> LeaseTerms {
        if let Self::S3(..) = self { SHORT } else { LeaseTerms::default() }
    }

    fn store(&self) -> Arc<dyn Store> {
        match self {
            Self::Folder(folder) => Arc::new(LocalStore::new(folder.path())),
            _ => self.pausable(self.terms()).0,
        }
    }

    /// A store, and the switch that holds all its requests back.
    fn pausable(&self, terms: LeaseTerms) -> (Arc<dyn Store>, watch::Sender<bool>) {
        let (switch, paused) = watch::channel(false);
        (Arc::new(remote_store(Pausable { inner: self.objects(), paused }, terms)), switch)
    }

    /// Has the next put of a key that starts so meet a fault.
    fn trouble(&self, key: &'static str, fault: PutFault) {
        match self {
            Self::Folder(_) => panic!("a folder has no puts"),
            Self::Memory(bucket) => bucket.contents().script.push((key, fault)),
            Self::S3(team, _) => {
                let put = team.proxy.on(&format!("s3:PUT */{key}*"));
                let error =
                    |status, code| Response::new(status, "text/xml", format!("<Error><Code>{code}</Code></Error>"));
                match fault {
                    PutFault::Conflict => put.answer(error(409, "ConditionalRequestConflict")),
                    PutFault::Denied => put.answer(error(403, "AccessDenied")),
                    PutFault::LostReply | PutFault::Late(_) => put.drop_reply(),
                }
            }
        }
    }

    async fn open(&self, name: &str) -> Result<Journal, Error> {
        open(&*self.store(), name).await
    }

    async fn state(&self) -> State {
        fold(&self.store().read().await.unwrap()).unwrap()
    }

    /// Runs of so many writes that each ends in a checkpoint. That of an odd revision shares its write with the commit.
    async fn commit(&self, revisions: u64) {
        for _ in 0..revisions {
            let journal = self.open("committer").await.unwrap();
            let revision = begin(&journal).unwrap();
            fill(&journal, 4).await;
            journal.record_unhurried(committed(revision)).unwrap();
            if revision.is_multiple_of(2) {
                journal.sync().await.unwrap();
            }
            journal.close().await.unwrap();
        }
    }

    async fn commit_in(&self, revisions: u64, writes: usize) {
        for _ in 0..revisions {
            let journal = self.open("committer").await.unwrap();
            commit(&journal).await.unwrap();
            fill(&journal, writes - 1).await;
            journal.close().await.unwrap();
        }
    }

    /// From a check of all that is kept.
    async fn revisions(&self) -> Vec<u64> {
        let segments = history::read_since(&*self.store(), 0).await.unwrap();
        history::entries(&segments).unwrap().iter().filter_map(|entry| entry.revision).collect()
    }
}

struct Pausable {
    inner: Arc<dyn Objects>,
    paused: watch::Receiver<bool>,
}

impl Pausable {
    async fn awake(&self) -> &dyn Objects {
        let _ = self.paused.clone().wait_for(|paused| !paused).await;
        &*self.inner
    }
}

#[async_trait]
impl Objects for Pausable {
    fn place(&self, key: &str) -> String {
        self.inner.place(key)
    }

    async fn get(&self, key: &str) -> Result<Option<Fetched>, ObjectError> {
        self.awake().await.get(key).await
    }

    async fn put(&self, key: &str, body: &[u8], precondition: &Precondition) -> Result<String, ObjectError> {
        self.awake().await.put(key, body, precondition).await
    }

    async fn list(&self, prefix: &str, after: &str) -> Result<BTreeMap<String, usize>, ObjectError> {
        self.awake().await.list(prefix, after).await
    }

    async fn delete(&self, key: &str) -> Result<(), ObjectError> {
        self.awake().await.delete(key).await
    }
}

fn actor(name: &str) -> Actor {
    Actor { name: name.to_owned(), ci_job: Some(format!("job-of-{name}")), ..Actor::default() }
}

async fn open(store: &dyn Store, name: &str) -> Result<Journal, Error> {
    Journal::open(store, &actor(name), Arc::new(Timestamp::now)).await
}

async fn commit(journal: &Journal) -> Result<(), Error> {
    journal.record(committed(begin(journal)?))?;
    journal.sync().await
}

/// Begins the next revision, big enough that a folder too needs checkpoints.
fn begin(journal: &Journal) -> Result<u64, Error> {
    let revision = journal.state().committed.number + 1;
    if revision == 1 {
        let [name, id, account, region] = ["lab", "id", "1", "here"].map(str::to_owned);
        journal.record(Event::Opened(Stack { name, id, account, region }))?;
    }
    let target = Some(Arc::new(Target { blueprint: "x".repeat(40_000).into(), ..Target::default() }));
    journal.record(Event::Began(Began {
        kind: RunKind::Deploy,
        actor: Actor::default(),
        target,
        group: None,
        imported: [].into(),
        after: [].into(),
    }))?;
    Ok(revision)
}

fn committed(revision: u64) -> Event {
    Event::Committed(Closing { revision, ..Closing::default() })
}

async fn fill(journal: &Journal, writes: usize) {
    for _ in 0..writes {
        journal.record(Event::Concluded { group: String::new() }).unwrap();
        journal.sync().await.unwrap();
    }
}

async fn is_held_by(rig: &Rig, name: &str) {
    let Err(Error::Held { holder }) = rig.open("latecomer").await else { panic!("{name} does not hold the stack") };
    assert!(holder.starts_with(&format!("{name} in job-of-{name}")), "{holder}");
}
