//! Unknown outcomes, and how the next command settles them.

use std::time::Duration;

use backstay_tests::sim::Call::{Create, Delete};
use tokio::time::{Instant, sleep};

use crate::stack::*;

/// One for each way of finding a create again: token, tags, tags on a name, generated name and listing.
fn findable() -> [Node; 5] {
    [node("A", Volume), node("A", Network), node("A", Bucket).named("x"), node("A", Alarm), node("A", Subnet)]
}

#[tokio::test(start_paused = true)]
async fn a_killed_create_is_found_again_by_each_method() {
    for node in findable() {
        let stack = Stack::default();
        stack.crash_at(Create, node.kind, [node.clone()]).await;
        stack.deploy([node]).await.unwrap();
        assert_eq!(stack.all().iter().map(|it| it.serial).collect::<Vec<_>>(), [1]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_whose_reply_is_lost_or_that_lands_late_makes_one_resource() {
    for node in findable() {
        for fault in [Fault::LostReply, Fault::LostRequest, Fault::Late(LONGEST_FLIGHT)] {
            let stack = Stack::default();
            stack.inject(Create, node.kind, fault);
            stack.deploy([node.clone()]).await.unwrap();
            sleep(LONGEST_FLIGHT).await;
            assert_eq!(stack.all(), [stack.get("A")], "{:?} {fault:?}", node.kind);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_that_lands_after_its_run_is_deleted_by_the_next() {
    let stack = Stack::default();
    stack.inject(Create, Network, Fault::Late(Duration::from_mins(5)));
    stack.deploy([node("A", Network)]).await.unwrap();
    sleep(Duration::from_mins(20)).await;
    assert_eq!(stack.all().len(), 2);
    stack.deploy([node("A", Network)]).await.unwrap();
    assert_eq!(stack.all(), [stack.get("A")]);
}

#[tokio::test(start_paused = true)]
async fn a_create_that_no_method_can_decide_is_named_with_the_command_that_settles_it() {
    let stack = Stack::default();
    stack.crash_at(Create, AccessKey, [node("K", AccessKey)]).await;
    assert_ends(stack.deploy([node("K", AccessKey)]).await, ErrorKind::Unsettled, "rollback --orphan K");
    assert_eq!(stack.writes(), []);
    stack.world().account.purge(|_| true);
    stack.command(undo(&["K"])).await.unwrap();
    stack.deploy([node("K", AccessKey)]).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_remnant_of_a_failed_create_is_removed_before_the_next_try() {
    let (stack, design) = (Stack::default(), || [node("D", Database).named("x")]);
    stack.inject(Create, Database, Fault::HalfApplied);
    let outcome = stack.deploy_with(design(), Deploy { no_rollback: true, ..Deploy::default() }).await;
    assert_ends(outcome, ErrorKind::Unsettled, "did not stabilise");
    stack.deploy_with(design(), Deploy::default()).await.unwrap();
    assert_eq!(stack.writes(), [(Delete, Database), (Create, Database)]);
}

#[tokio::test(start_paused = true)]
async fn a_resource_whose_killed_delete_went_through_is_not_taken_back() {
    let stack = Stack::of([node("A", Network), node("B", Queue)]).await;
    stack.crash_at(Delete, Network, [node("B", Queue)]).await;
    stack.deploy([node("A", Network), node("B", Queue)]).await.unwrap();
    assert_eq!(stack.writes(), [(Create, Network)]);
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_at_every_boundary_each_command_succeeds() {
    let design = |zone| {
        let policy = node("P", Kind::Policy).link(Link::Anchor, "B");
        [node("B", Bucket).named("x").with("Zone", zone), policy, node("V", Volume).link(Link::Uid, "B")]
    };
    let update = Command::Deploy(design("b").into(), replacing());
    for next in [update.clone(), undo(&[]), Command::Destroy] {
        for boundary in 0.. {
            let stack = Stack::of(design("a")).await;
            if stack.weather(&update, Weather { crash_at: Some(boundary), ..Weather::default() }).await.is_some() {
                assert!(boundary > 20);
                break;
            }
            stack.command(next.clone()).await.unwrap_or_else(|error| panic!("{}\n{error}", stack.world().trace));
            assert_eq!(stack.all().len(), if next == Command::Destroy { 0 } else { 3 });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_stops_new_work_within_ten_seconds_and_the_next_deploy_finishes() {
    let (stack, started) = (Stack::default(), Instant::now());
    let design = || [node("N", Network), node("V", Volume), node("F", Function).link(Link::Ref, "V")];
    stack.inject(Create, Network, Fault::LostRequest);
    stack.inject(Create, Volume, Fault::Interrupt);
    assert_ends(stack.deploy(design()).await, ErrorKind::Unsettled, "interrupted");
    assert!(started.elapsed() < Duration::from_secs(10) && !stack.writes().contains(&(Create, Function)));
    stack.deploy(design()).await.unwrap();
    assert_eq!(stack.all().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_failed_journal_write_stops_the_run_before_any_call() {
    let (stack, deploy) = (Stack::default(), Command::Deploy([node("V", Volume)].into(), consenting()));
    let outcome = stack.weather(&deploy, Weather { write_fails_at: Some(0), ..Weather::default() }).await;
    assert_ends(outcome.unwrap(), ErrorKind::Unsettled, "the disk is full");
    assert_eq!(stack.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_malformed_record_is_refused_and_plans_no_replacement() {
    let stack = Stack::of([node("B", Bucket).named("x")]).await;
    let journal = String::from_utf8(stack.journal().clone()).unwrap();
    *stack.journal() = journal.replace(r#""properties":{"Name":"x"}"#, r#""properties":"x""#).into();
    assert_ends(stack.deploy([node("B", Bucket).named("x")]).await, ErrorKind::Refused, "damaged");
    assert_eq!(stack.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_is_handed_what_an_abandoned_create_made_still_owns_it() {
    let stack = Stack::default();
    // The first lands after it was given up, while the second is looked for. The third gets what the first made.
    stack.inject(Call::Create, Queue, Fault::Late(2 * LONGEST_FLIGHT));
    stack.inject(Call::Create, Queue, Fault::LostRequest);
    stack.deploy([node("Q", Queue)]).await.unwrap();
    stack.succeed(Command::Destroy).await;
    assert_eq!(stack.all(), []);
}
