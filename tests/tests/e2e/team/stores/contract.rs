//! One contract for every store.

use super::*;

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
