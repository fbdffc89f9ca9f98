//! Faults that only long runs of the simulator have found.

use std::time::Duration;

use backstay_engine::plan::Move;
use tokio::time::sleep;

use crate::stack::*;

#[tokio::test(start_paused = true)]
async fn a_retained_resource_that_is_taken_back_gets_the_settings_of_the_revision_returned_to() {
    let bucket = |size| node("B", Bucket).named("x").with("Size", size).on_delete(Policy::Retain);
    let stack = Stack::of([bucket(1)]).await;
    let serial = stack.get("B").serial;
    stack.deploy([bucket(2)]).await.unwrap();
    stack.deploy([node("Q", Queue)]).await.unwrap();
    stack.command(back_to(1)).await.unwrap();
    assert_eq!(stack.get("B").serial, serial);
    assert_eq!(stack.get("B").properties["Size"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_late_call_of_a_create_that_is_found_again_does_not_land_on_what_is_written_next() {
    let stack = Stack::default();
    stack.inject(Call::Update, Bucket, Fault::Late(LONGEST_FLIGHT));
    stack.deploy([node("B", Bucket).with("Size", 1)]).await.unwrap();
    stack.deploy([node("B", Bucket).with("Size", 2)]).await.unwrap();
    sleep(LONGEST_FLIGHT).await;
    assert_eq!(stack.get("B").properties["Size"], 2);
}

#[tokio::test(start_paused = true)]
async fn what_an_orphan_still_reads_is_not_deleted() {
    let design = |zone| [node("V", Volume).with("Zone", zone), node("F", Function).link(Link::Ref, "V")];
    let stack = Stack::of(design("a")).await;
    stack.leave_unfinished(design("b")).await;
    let new = stack.get("V");
    let report = stack.command(undo(&["F"])).await.unwrap();
    assert!(report.pending.len() == 1 && stack.all().contains(&new));
    stack.deploy(design("a")).await.unwrap();
    assert!(!stack.all().contains(&new));
}

#[tokio::test(start_paused = true)]
async fn a_deleted_resource_that_a_stale_read_shows_is_not_taken_back() {
    let stack = Stack::of([node("B", Bucket)]).await;
    let serial = stack.get("B").serial;
    sleep(Duration::from_mins(1)).await;
    stack.deploy([node("V", Volume)]).await.unwrap();
    stack.inject(Call::Find, Bucket, Fault::Stale(LONGEST_LAG));
    stack.command(back_to(1)).await.unwrap();
    assert_ne!(stack.get("B").serial, serial);
}

#[tokio::test(start_paused = true)]
async fn a_killed_revert_of_a_deletion_is_undone_and_spares_readers_if_it_reached_none() {
    let design = [
        node("V", Volume),
        node("F", Function).link(Link::Ref, "V"),
        node("Q", Queue).link(Link::FixedEcho, "V").link(Link::DependsOn, "F"),
    ];
    let prepare = async || {
        let stack = Stack::of(design.clone()).await;
        let queue = stack.get("Q");
        stack.world().delete_by_hand("V");
        (stack, queue)
    };
    let kills = at_every_kill(prepare, &Command::RevertDrift, async |stack, queue| {
        let is_untouched = stack.state().run.is_some_and(|run| run.steps.iter().all(|step| step.logical_id == "V"));
        stack.succeed(undo(&[])).await;
        assert!(!is_untouched || stack.get("Q") == queue);
        stack.succeed(Command::RevertDrift).await;
        assert!(stack.get("Q").text("Zone").unwrap().starts_with(&stack.get("V").address()));
    })
    .await;
    assert!(kills > 10);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_reader_is_made_again_from_its_template_and_not_from_a_stale_record() {
    let design = [node("V", Volume), node("F", Function).link(Link::Ref, "V"), node("Q", Queue).link(Link::Ref, "V")];
    let prepare = async || {
        let stack = Stack::of(design.clone()).await;
        stack.world().delete_by_hand("F");
        stack.world().delete_by_hand("V");
        (stack, ())
    };
    let kills = at_every_kill(prepare, &Command::RevertDrift, async |stack, ()| {
        stack.succeed(undo(&[])).await;
        stack.succeed(Command::RevertDrift).await;
        assert_eq!(stack.get("F").text("Uses"), Some(&*stack.get("V").address()));
    })
    .await;
    assert!(kills > 10);
}

#[tokio::test(start_paused = true)]
async fn a_resource_whose_killed_delete_went_through_comes_back_with_its_revision() {
    let stack = Stack::of([node("A", Alarm), node("B", Queue)]).await;
    stack.crash_at(Call::Delete, Alarm, [node("B", Queue)]).await;
    stack.command(back_to(1)).await.unwrap();
    assert_eq!(stack.writes(), [(Call::Create, Alarm)]);
}

#[tokio::test(start_paused = true)]
async fn a_hand_edit_that_is_put_back_does_not_replace_the_readers_that_never_followed_it() {
    let design = [node("A", Volume), node("C", Volume).link(Link::FixedEcho, "A")];
    let prepare = async || {
        let stack = Stack::of(design.clone()).await;
        let reader = stack.get("C");
        stack.world().edit_by_hand("A", "Note", "by hand");
        sleep(LONGEST_LAG).await;
        (stack, reader)
    };
    let kills = at_every_kill(prepare, &Command::RevertDrift, async |stack, reader| {
        stack.succeed(if stack.state().committed.number > 1 { back_to(1) } else { undo(&[]) }).await;
        assert_eq!(stack.get("A").text("Note"), Some("by hand"));
        assert_eq!(stack.get("C"), reader);
    })
    .await;
    assert!(kills > 5);
}

#[tokio::test(start_paused = true)]
async fn a_replacement_that_an_update_is_sure_to_bring_is_refused_if_it_needs_a_retained_name() {
    let design = |note| {
        let reader = node("R", Bucket).named("x").link(Link::FixedEdition, "V").on_replace(Policy::Retain);
        [node("V", Volume).with("Note", note), reader]
    };
    let stack = Stack::of(design("old")).await;
    assert_ends(stack.deploy_with(design("new"), replacing()).await, ErrorKind::Refused, "is to be retained");
    assert_eq!(stack.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_move_is_refused_if_its_resource_goes_with_what_it_is_attached_to() {
    let design =
        |zone, id| [node("B", Bucket).named("x").with("Zone", zone), node(id, Kind::Policy).link(Link::Anchor, "B")];
    let stack = Stack::of(design("a", "Old")).await;
    let options = Deploy { moves: vec![Move { from: "Old".into(), to: "New".into() }], ..replacing() };
    assert_ends(stack.deploy_with(design("b", "New"), options).await, ErrorKind::Refused, "cannot move");
}

#[tokio::test(start_paused = true)]
async fn a_stand_in_that_one_reader_keeps_does_not_replace_another() {
    let design =
        [node("V", Volume), node("F", Function).link(Link::Ref, "V"), node("Q", Queue).link(Link::FixedEcho, "V")];
    let stack = Stack::of(design).await;
    let queue = stack.get("Q");
    stack.world().delete_by_hand("V");
    stack.inject(Call::Update, Function, Fault::Crash);
    assert!(stack.weather(&Command::RevertDrift, Weather::default()).await.is_none());
    stack.command(undo(&[])).await.unwrap();
    assert_eq!(stack.get("Q"), queue);
    stack.command(Command::RevertDrift).await.unwrap();
    assert!(stack.get("Q").text("Zone").unwrap().starts_with(&stack.get("V").address()));
}

#[tokio::test(start_paused = true)]
async fn readers_follow_an_attribute_that_a_failed_update_and_its_failed_undo_have_changed() {
    let reader = node("F", Function).link(Link::Edition, "D");
    let stack = Stack::of([node("D", Database), reader.clone()]).await;
    stack.inject(Call::Update, Database, Fault::HalfApplied);
    stack.inject(Call::Update, Database, Fault::HalfApplied);
    let outcome = stack.deploy([node("D", Database).with("Note", "new"), reader]).await;
    assert_ends(outcome, ErrorKind::RolledBack, "half way");
    assert_eq!(stack.get("F").text("Peer"), Some(&*stack.get("D").attribute("Edition")));
}

#[tokio::test(start_paused = true)]
async fn undoing_a_killed_accept_replaces_no_reader_of_an_edited_attribute() {
    let edited = async || {
        let reader = node("R", Kind::AccessKey).link(Link::FixedEcho, "S");
        let stack = Stack::of([node("S", Kind::Subnet), reader]).await;
        stack.world().edit_by_hand("S", "Note", "hand");
        tokio::time::sleep(LONGEST_FLIGHT).await;
        let found = stack.all();
        (stack, found)
    };
    let kills = at_every_kill(edited, &Command::AcceptDrift, async |stack, found| {
        stack.succeed(undo(&[])).await;
        assert_eq!(stack.all(), found);
    })
    .await;
    assert!(kills > 0);
}

#[tokio::test(start_paused = true)]
async fn a_create_that_lands_after_a_killed_delete_of_its_name_is_found_by_the_next_command() {
    let stack = Stack::default();
    let late = std::time::Duration::from_mins(4);
    stack.inject(Call::Create, Kind::Bucket, Fault::Late(late));
    stack.deploy([node("A", Kind::Bucket)]).await.unwrap();
    stack.inject(Call::Delete, Kind::Bucket, Fault::Crash);
    assert!(stack.weather(&Command::Destroy, Weather::default()).await.is_none());
    tokio::time::sleep(late).await;
    assert_eq!(stack.all().len(), 1);
    stack.succeed(Command::Destroy).await;
    assert_eq!(stack.all(), []);
}
