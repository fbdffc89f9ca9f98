//! Only what the stack can prove to be its own is deleted or overwritten.

use backstay_journal::Tags;
use backstay_tests::sim::Stranger;
use tokio::time::sleep;

use crate::stack::*;

#[tokio::test(start_paused = true)]
async fn a_name_that_someone_else_has_fails_the_create_and_survives_the_rollback() {
    // Exclusive, handed back, overwritten, and named in the failure.
    for kind in [Bucket, Queue, Alarm, Database] {
        let stack = Stack::default();
        let theirs = stack.world().account.plant(kind, "x", &Tags::new());
        assert_ends(stack.deploy([node("A", kind).named("x")]).await, ErrorKind::Refused, "--adopt=A");
        // Where the plan cannot look, the create is what finds out.
        stack.inject(Call::Find, kind, Fault::Rejected);
        assert_ends(stack.deploy([node("A", kind).named("x")]).await, ErrorKind::RolledBack, "left alone");
        assert_eq!(stack.all(), [theirs]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_create_does_not_adopt_what_only_shares_its_name() {
    let stack = Stack::default();
    let theirs = stack.world().account.plant(Bucket, "x", &Tags::new());
    stack.inject(Call::Find, Bucket, Fault::Rejected);
    stack.crash_at(Call::Create, Bucket, [node("A", Bucket).named("x")]).await;
    stack.command(Command::Destroy).await.unwrap();
    assert_eq!(stack.all(), [theirs]);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_passed_to_someone_else_after_a_killed_delete_is_left_alone() {
    for next in [undo(&[]), Command::Destroy] {
        let stack = Stack::of([node("A", Function).named("x")]).await;
        stack.crash_at(Call::Delete, Function, [node("A", Function).named("x").with("Zone", "b")]).await;
        sleep(LONGEST_FLIGHT).await;
        let theirs = stack.world().account.plant(Function, "x", &Tags::new());
        let _ = stack.command(next).await;
        assert_eq!(stack.all(), [theirs]);
    }
}

#[tokio::test(start_paused = true)]
async fn data_that_was_made_again_by_hand_is_not_deleted_with_the_stack() {
    let stack = Stack::of([node("A", Bucket).named("x")]).await;
    stack.world().account.purge(|_| true);
    let theirs = stack.world().account.plant(Bucket, "x", &Tags::new());
    stack.command(Command::Destroy).await.unwrap();
    assert_eq!(stack.all(), [theirs]);
}

#[tokio::test(start_paused = true)]
async fn no_command_touches_what_a_stranger_has_made_in_the_place_of_a_resource() {
    for kind in [Bucket, Queue, Database, Function, Role, Alarm, Gateway] {
        let design = |size| [node("A", kind).named("x").with("Size", size)];
        let update = Command::Deploy(design(3).into(), consenting());
        for stranger in [Stranger::Person, Stranger::OtherStack, Stranger::Namesake] {
            for command in [update.clone(), Command::RevertDrift, back_to(1), undo(&[]), Command::Destroy] {
                let stack = Stack::of(design(1)).await;
                if command == undo(&[]) {
                    stack.leave_unfinished(design(2)).await;
                } else {
                    stack.deploy(design(2)).await.unwrap();
                }
                let theirs = stack.world().usurp("A", stranger).unwrap();
                let _ = stack.command(command.clone()).await;
                stack.succeed(Command::Destroy).await;
                assert_eq!(stack.all(), [theirs], "{stranger:?} {command:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_adoption_is_given_back_wherever_its_rollback_is_killed() {
    let design = [node("V", Volume), node("A", Gateway).named("x").with("Size", 1)];
    let options = Deploy { adopt: Selection::all(), ending: Ending::FailedCheck, ..consenting() };
    let prepare = async || {
        let stack = Stack::of([node("V", Volume)]).await;
        let theirs = stack.world().account.plant(Gateway, "x", &Tags::new());
        (stack, theirs)
    };
    let kills = at_every_kill(prepare, &Command::Deploy(design.into(), options), async |stack, theirs| {
        stack.succeed(undo(&[])).await;
        let now = stack.world().account.resources[&theirs.key()].clone();
        assert_eq!((now.properties, now.tags), (theirs.properties, theirs.tags));
    })
    .await;
    assert!(kills > 10);
}

#[tokio::test(start_paused = true)]
async fn what_was_adopted_in_the_place_of_a_resource_is_given_back_though_a_reader_followed() {
    let design =
        |size| [node("A", Function).named("x").with("Size", size), node("B", Function).link(Link::Edition, "A")];
    let stack = Stack::of(design(1)).await;
    stack.deploy([design(1)[0].clone().with("Note", "new"), design(1)[1].clone()]).await.unwrap();
    let reader = stack.get("B").properties;
    let theirs = stack.world().usurp("A", Stranger::Person).unwrap();
    let options = Deploy { adopt: Selection::all(), ending: Ending::FailedCheck, ..consenting() };
    assert_ends(stack.deploy_with(design(2), options).await, ErrorKind::RolledBack, "the check failed");
    let now = stack.world().account.resources[&theirs.key()].clone();
    assert_eq!((now.properties, now.tags), (theirs.properties, theirs.tags));
    assert_eq!(stack.get("B").properties, reader);
}

#[tokio::test(start_paused = true)]
async fn two_lost_creates_that_only_a_listing_can_find_do_not_take_each_others_resource() {
    let stack = Stack::default();
    stack.inject(Call::Create, Subnet, Fault::LostReply);
    stack.inject(Call::Create, Subnet, Fault::LostReply);
    stack.deploy([node("A", Subnet).with("Zone", "a"), node("B", Subnet).with("Zone", "b")]).await.unwrap();
    assert_eq!((stack.get("A").text("Zone"), stack.all().len()), (Some("a"), 2));
}

#[tokio::test(start_paused = true)]
async fn a_retained_resource_is_not_taken_for_an_abandoned_create_of_the_same_name() {
    let stack = Stack::default();
    stack.inject(Call::Create, Alarm, Fault::LostRequest);
    stack.deploy([node("A", Alarm).on_delete(Policy::Retain)]).await.unwrap();
    for _ in 0..2 {
        stack.deploy([node("B", Volume)]).await.unwrap();
    }
    assert_eq!(stack.all().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_adoption_that_outlasts_its_proof_knows_the_tags_that_it_wrote() {
    let stack = Stack::default();
    stack.world().account.plant(Function, "x", &Tags::new());
    stack.inject(Call::Update, Function, Fault::LostReply);
    for _ in 0..20 {
        stack.inject(Call::Update, Function, Fault::Throttled);
    }
    let adopting = Deploy { adopt: Selection::all(), ..consenting() };
    stack.deploy_with([node("A", Function).named("x")], adopting).await.unwrap();
}
