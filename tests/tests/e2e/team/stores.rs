//! One contract for every store: a folder, S3 on the emulator, and object storage in memory on paused time.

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

async fn what_is_synced_is_read_without_a_lock(rig: Rig) {
    assert_eq!(rig.state().await, State::default());
    let journal = rig.open("ada").await.unwrap();
    commit(&journal).await.unwrap();
    assert_eq!(rig.state().await, journal.state().clone());
    is_held_by(&rig, "ada").await;
    journal.close().await.unwrap();
    assert_eq!(rig.open("bob").await.unwrap().state().committed.number, 1);
}

async fn racing_writers_take_turns(rig: Rig) {
    let turn = async |_| {
        let store = PatientStore { inner: rig.store(), timeout: Duration::from_mins(5), waiting: Box::new(|_| ()) };
        let journal = open(&store, "racer").await.unwrap();
        commit(&journal).await.unwrap();
        journal.close().await.unwrap();
    };
    join_all((0..6).map(turn)).await;
    assert_eq!(rig.revisions().await, [1, 2, 3, 4, 5, 6]);
}

async fn a_dead_holder_is_taken_over_with_all_that_it_wrote(rig: Rig) {
    rig.commit(2).await;
    let (mut writer, segments) = rig.store().lock(&actor("ada")).await.unwrap();
    let event = Event::Protected { generation: None, on: true };
    writer.append(fold(&segments).unwrap().advance(event, Timestamp::now()).unwrap().encode()).await.unwrap();
    drop(writer);
    rig.commit(1).await;
    assert!(rig.state().await.stack_protected);
    assert_eq!(rig.revisions().await, [1, 2, 3]);
}

async fn history_is_kept_until_it_is_collected(rig: Rig) {
    rig.commit(9).await;
    let (store, before) = (rig.store(), rig.state().await);
    assert!(store.read().await.unwrap().iter().map(|segment| segment.bytes.len()).sum::<usize>() < 100_000);
    assert_eq!(history::look_back(&*store, 2).await.unwrap().revision.unwrap().number, 2);
    assert!(upkeep::collect_garbage(&*store, &actor("gc"), 3).await.unwrap() > 0);
    assert_eq!((rig.revisions().await, rig.state().await), (vec![7, 8, 9], before));
    assert_eq!(history::look_back(&*store, 2).await.unwrap().revision, None);
    rig.commit(1).await;
    assert_eq!(rig.revisions().await, [7, 8, 9, 10]);
}

async fn a_journal_moves_out_and_back_with_its_history(rig: Rig) {
    let other = Rig::folder();
    let (mut from, mut to) = ((&rig, "rig"), (&other, "other"));
    for revisions in [2, 4, 6] {
        from.0.commit(2).await;
        let (source, copy) = (from.0.store(), to.0.store());
        let places = (Place { store: &*source, name: from.1 }, Place { store: &*copy, name: to.1 });
        upkeep::migrate(&places.0, &places.1, &actor("mover"), Timestamp::now()).await.unwrap();
        assert!(matches!(from.0.open("ada").await, Err(Error::Relocated { .. })));
        assert_eq!(to.0.revisions().await, (1..=revisions).collect::<Vec<_>>());
        (from, to) = (to, from);
    }
    // History that a migration brought is collected and erased like any other.
    let (source, copy) = (other.store(), rig.store());
    let places = (Place { store: &*source, name: "other" }, Place { store: &*copy, name: "rig" });
    upkeep::migrate(&places.0, &places.1, &actor("mover"), Timestamp::now()).await.unwrap();
    rig.commit(3).await;
    upkeep::collect_garbage(&*copy, &actor("gc"), 2).await.unwrap();
    assert_eq!(rig.revisions().await, [8, 9]);
    let nothing = async |_: &State, _: &Kept| Ok::<_, Error>(());
    upkeep::erase(&*copy, &actor("purger"), Timestamp::now(), nothing).await.unwrap();
    assert!(rig.revisions().await.is_empty());
}

async fn a_live_holder_keeps_the_stack_for_longer_than_a_lease(rig: Rig) {
    let journal = rig.open("ada").await.unwrap();
    sleep(rig.terms().expires_after).await;
    is_held_by(&rig, "ada").await;
    assert!(journal.lost().now_or_never().is_none());
    commit(&journal).await.unwrap();
}

async fn a_holder_paused_past_its_lease_writes_nothing_and_leaves_its_successors_lock(rig: Rig) {
    let (store, pause) = rig.pausable(rig.terms());
    let paused = open(&*store, "ada").await.unwrap();
    commit(&paused).await.unwrap();
    pause.send_replace(true);
    let successor = rig.open("bob").await.unwrap();
    pause.send_replace(false);
    assert!(paused.lost().now_or_never().is_some());
    assert!(matches!(commit(&paused).await, Err(Error::Fenced)));
    assert!(paused.close().await.is_err());
    is_held_by(&rig, "bob").await;
    commit(&successor).await.unwrap();
    assert_eq!(rig.revisions().await, [1, 2]);
}

/// As on a machine whose clock stood still while it slept.
async fn a_writer_that_still_trusts_its_lease_is_fenced_even_after_its_past_is_collected(rig: Rig) {
    let day = Duration::from_hours(24);
    let store = rig.pausable(LeaseTerms { renew_every: day, trusted_for: day, expires_after: day }).0;
    let stale = open(&*store, "ada").await.unwrap();
    commit(&stale).await.unwrap();
    upkeep::unlock(&*rig.store(), &actor("bob")).await.unwrap();
    rig.commit(3).await;
    upkeep::collect_garbage(&*rig.store(), &actor("gc"), 1).await.unwrap();
    assert!(matches!(commit(&stale).await, Err(Error::Fenced)));
    assert!(stale.lost().now_or_never().is_some());
    assert_eq!(rig.revisions().await, [4]);
}

async fn lost_replies_and_conflicts_neither_lose_nor_double_a_write(rig: Rig) {
    for faults in [[PutFault::LostReply, PutFault::Conflict], [PutFault::Conflict, PutFault::LostReply]] {
        for fault in faults {
            rig.trouble("lease", fault);
            rig.trouble("log/", fault);
        }
        rig.commit(1).await;
    }
    rig.trouble("log/", PutFault::LostReply);
    upkeep::unlock(&*rig.store(), &actor("bob")).await.unwrap();
    rig.commit(1).await;
    assert_eq!(rig.revisions().await, [1, 2, 3]);
}

async fn a_refused_write_stops_the_writer_and_frees_the_stack(rig: Rig) {
    rig.commit(1).await;
    let journal = rig.open("ada").await.unwrap();
    rig.trouble("log/", PutFault::Denied);
    assert!(matches!(commit(&journal).await, Err(Error::Storage(_))));
    assert!(commit(&journal).await.is_err() && journal.close().await.is_err());
    rig.commit(1).await;
    assert_eq!(rig.revisions().await, [1, 2]);
}

async fn the_state_survives_the_loss_of_its_lease_or_its_last_checkpoint(rig: Rig) {
    rig.commit(2).await;
    let objects = rig.objects();
    for lost in [objects.list("log/", "").await.unwrap().pop_last().unwrap().0, "lease.json".to_owned()] {
        objects.delete(&lost).await.unwrap();
        assert_eq!(rig.state().await.committed.number, 2);
    }
    rig.commit(1).await;
    assert_eq!(rig.revisions().await, [1, 2, 3]);
}

async fn a_journal_that_lost_its_end_is_refused_by_readers_and_by_one_writer_after_another(rig: Rig) {
    rig.commit(2).await;
    let objects = rig.objects();
    for lost in objects.list("log/", "").await.unwrap().keys().rev().take(2) {
        objects.delete(lost).await.unwrap();
    }
    for _ in 0..2 {
        assert!(matches!(history::verify(&*rig.store()).await, Err(Error::Truncated { .. })));
        assert!(matches!(rig.open("ada").await, Err(Error::Truncated { .. })));
    }
    objects.delete("lease.json").await.unwrap();
    rig.commit(1).await;
}

async fn a_segment_that_is_cut_short_is_damage(rig: Rig) {
    rig.commit(1).await;
    let objects = rig.objects();
    let last = objects.list("log/", "").await.unwrap().pop_last().unwrap().0;
    let whole = objects.get(&last).await.unwrap().unwrap().body;
    // It has the commit, and then the checkpoint.
    for (length, damaged) in [(whole.len() - 100, 2), (50, 1)] {
        let version = objects.get(&last).await.unwrap().unwrap().version;
        objects.put(&last, &whole[..length], &Precondition::Version(version)).await.unwrap();
        let Err(Error::Damaged { place, line, .. }) = rig.open("ada").await else { panic!("it opens") };
        assert_eq!((place, line), (objects.place(&last), damaged));
    }
}

/// The clauses for every store, and those for stores with a lease. On S3 they wait in real time, so all at once.
macro_rules! contract {
    ([$($every:ident),*], [$($leased:ident),*]) => {
        mod in_a_folder {
            $(#[tokio::test] async fn $every() { super::$every(super::Rig::folder()).await })*
        }
        mod in_memory {
            $(#[tokio::test(start_paused = true)] async fn $every() { super::$every(super::Rig::memory()).await })*
            $(#[tokio::test(start_paused = true)] async fn $leased() { super::$leased(super::Rig::memory()).await })*
        }
        #[tokio::test]
        async fn s3_keeps_the_whole_contract() {
            join_all([$($every(Rig::s3().await).boxed_local(),)* $($leased(Rig::s3().await).boxed_local(),)*]).await;
        }
    };
}

contract!(
    [
        what_is_synced_is_read_without_a_lock,
        racing_writers_take_turns,
        a_dead_holder_is_taken_over_with_all_that_it_wrote,
        history_is_kept_until_it_is_collected,
        a_journal_moves_out_and_back_with_its_history
    ],
    [
        a_live_holder_keeps_the_stack_for_longer_than_a_lease,
        a_holder_paused_past_its_lease_writes_nothing_and_leaves_its_successors_lock,
        a_writer_that_still_trusts_its_lease_is_fenced_even_after_its_past_is_collected,
        lost_replies_and_conflicts_neither_lose_nor_double_a_write,
        a_refused_write_stops_the_writer_and_frees_the_stack,
        the_state_survives_the_loss_of_its_lease_or_its_last_checkpoint,
        a_journal_that_lost_its_end_is_refused_by_readers_and_by_one_writer_after_another,
        a_segment_that_is_cut_short_is_damage
    ]
);

#[tokio::test(start_paused = true)]
async fn a_takeover_comes_after_the_holder_has_given_up_and_within_45_seconds_whatever_the_clocks_say() {
    for skew in [-3600, 0, 9] {
        let bucket = MemoryBucket::default();
        bucket.contents().skew = SignedDuration::from_secs(skew);
        let rig = Rig::Memory(bucket);
        let (store, pause) = rig.pausable(rig.terms());
        let (dead, died) = (open(&*store, "ada").await.unwrap(), Instant::now());
        pause.send_replace(true);
        rig.open("bob").await.unwrap();
        assert!(dead.lost().now_or_never().is_some() && died.elapsed() < Duration::from_secs(45));
    }
}

#[tokio::test(start_paused = true)]
async fn a_put_that_lands_after_its_writer_has_left_is_no_part_of_the_journal() {
    let rig = Rig::memory();
    rig.commit(1).await;
    let journal = rig.open("ada").await.unwrap();
    rig.trouble("log/", PutFault::Late(Duration::from_secs(5)));
    rig.trouble("log/", PutFault::Denied);
    assert!(commit(&journal).await.is_err() && journal.close().await.is_err());
    let successor = rig.open("bob").await.unwrap();
    sleep(Duration::from_secs(10)).await;
    commit(&successor).await.unwrap();
    assert_eq!(rig.revisions().await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_was_only_read_is_locked_late_unless_someone_came_between() {
    let rig = Rig::memory();
    rig.commit_in(2, 1).await;
    let (store, ada) = (rig.store(), actor("ada"));
    let glance = async || Journal::open_unlocked(&*store, &ada, Arc::new(Timestamp::now)).await.unwrap();
    let (first, second, idle) = (glance().await.unwrap(), glance().await.unwrap(), glance().await.unwrap());
    commit(&first).await.unwrap();
    assert!(glance().await.is_none());
    idle.close().await.unwrap();
    is_held_by(&rig, "ada").await;
    first.close().await.unwrap();
    assert!(commit(&second).await.is_err() && second.is_overtaken());
    assert_eq!(rig.revisions().await, [1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_last_write_that_is_slower_than_the_release_is_waited_for() {
    let rig = Rig::memory();
    rig.commit_in(1, 1).await;
    let journal = rig.open("ada").await.unwrap();
    rig.trouble("log/", PutFault::Conflict);
    journal.record(Event::Protected { generation: None, on: true }).unwrap();
    let next = async {
        sleep(Duration::from_millis(50)).await;
        rig.open("bob").await.unwrap()
    };
    let (closed, successor) = tokio::join!(journal.close(), next);
    assert!(closed.is_ok() && successor.state().stack_protected);
}

#[tokio::test(start_paused = true)]
async fn the_last_records_and_the_checkpoint_are_one_write() {
    let bucket = MemoryBucket::default();
    let journal = Rig::Memory(bucket.clone()).open("ada").await.unwrap();
    let revision = begin(&journal).unwrap();
    fill(&journal, 3).await;
    journal.record_unhurried(committed(revision)).unwrap();
    bucket.contents().requests = 0;
    journal.close().await.unwrap();
    // The other request frees the lease.
    assert_eq!(bucket.contents().requests, 2);
    let volume = Rig::Memory(bucket).store().read().await.unwrap();
    assert_eq!((volume.len(), fold(&volume).unwrap().committed.number), (1, revision));
}

#[tokio::test(start_paused = true)]
async fn opening_a_stack_takes_a_few_requests_however_long_its_history() {
    let bucket = MemoryBucket::default();
    let rig = Rig::Memory(bucket.clone());
    for revisions in 1..=60 {
        rig.commit_in(1, 1 + revisions % 3).await;
        bucket.contents().requests = 0;
        assert_eq!(rig.state().await.committed.number, revisions as u64);
        assert!(bucket.contents().requests <= 6);
    }
}

#[derive(Clone, Default)]
struct Noted(Arc<Mutex<Option<Vec<u8>>>>);

impl Notebook for Noted {
    fn read(&self) -> Option<Vec<u8>> {
        self.0.lock().unwrap().clone()
    }

    fn write(&self, note: &[u8]) {
        *self.0.lock().unwrap() = Some(note.to_vec());
    }
}

#[tokio::test(start_paused = true)]
async fn an_earlier_look_and_a_note_save_requests_and_never_hide_what_another_wrote() {
    let (bucket, note) = (MemoryBucket::default(), Noted::default());
    let rig = Rig::Memory(bucket.clone());
    let store = || remote_store(bucket.clone(), rig.terms()).noting_in(note.clone());
    let requests = || std::mem::take(&mut bucket.contents().requests);
    let journal = open(&store(), "ada").await.unwrap();
    commit(&journal).await.unwrap();
    journal.close().await.unwrap();

    // The lease, its one segment and the next number, and then only the lock.
    let (own, _) = (store(), requests());
    assert!(own.has_journal().await.unwrap());
    assert_eq!((requests(), fold(&own.peek().await.unwrap()).unwrap().committed.number), (3, 1));
    let journal = open(&own, "ada").await.unwrap();
    assert_eq!(requests(), 1);
    journal.close().await.unwrap();

    own.peek().await.unwrap();
    rig.commit_in(1, 1).await;
    assert_eq!(fold(&store().read().await.unwrap()).unwrap().committed.number, 2);
    let journal = open(&own, "ada").await.unwrap();
    assert_eq!(journal.state().committed.number, 2);
    journal.close().await.unwrap();

    let nothing = async |_: &State, _: &Kept| Ok::<_, Error>(());
    upkeep::erase(&*rig.store(), &actor("purger"), Timestamp::now(), nothing).await.unwrap();
    assert!(note.read().is_some_and(|it| !it.is_empty()) && !store().has_journal().await.unwrap());
    rig.commit(1).await;
    for damaged in ["", "{}", r#"{"clean":true,"end":18446744073709551615}"#] {
        note.write(damaged.as_bytes());
        assert_eq!(fold(&store().read().await.unwrap()).unwrap(), rig.state().await);
    }
}

#[tokio::test]
async fn the_process_that_holds_a_stack_knows_its_durable_state_without_a_request() {
    let rig = Rig::memory();
    rig.commit(1).await;
    let (inner, pause) = rig.pausable(rig.terms());
    let store = MirroredStore { inner, place: "held".to_owned() };
    let journal = open(&store, "ada").await.unwrap();
    commit(&journal).await.unwrap();
    journal.sync().await.unwrap();
    let durable = rig.state().await;
    pause.send_replace(true);
    journal.record(Event::Protected { generation: None, on: true }).unwrap();
    assert_eq!(*store.state().now_or_never().unwrap().unwrap(), durable);
    assert_eq!(fold(&store.read().now_or_never().unwrap().unwrap()).unwrap(), durable);
    pause.send_replace(false);
    journal.sync().await.unwrap();
    assert!(store.state().await.unwrap().stack_protected);
    journal.close().await.unwrap();
    rig.commit(1).await;
    assert_eq!(store.state().await.unwrap().committed.number, 3);
}
