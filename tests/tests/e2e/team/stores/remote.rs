//! What only a store in object storage has: takeovers, late puts, and the requests that it takes.

use super::*;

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
