//! Items of a list that a stack shares with a neighbour and with people.

use backstay_tests::sim::Side::{self, Alone, Both, Inline, Nowhere, Renamed};

use crate::stack::*;

fn declaring(side: Side) -> Design {
    Design::listing(0, [side, Nowhere, Nowhere])
}

#[tokio::test(start_paused = true)]
async fn an_item_stays_through_every_move_between_its_declarations_and_wherever_that_is_killed() {
    let sides = [Inline, Alone, Renamed, Both];
    for (from, to) in sides.into_iter().flat_map(|from| sides.map(|to| (from, to))).filter(|(from, to)| from != to) {
        let prepare = async || {
            let stack = Stack::of(declaring(from)).await;
            stack.world().enlist_by_hand("p");
            (stack, ())
        };
        let kills = at_every_kill(prepare, &Command::Deploy(declaring(to), consenting()), async |stack, ()| {
            stack.succeed(undo(&[])).await;
            assert!(stack.world().listed().iter().eq(["a", "p"]), "{from:?} to {to:?}");
            stack.deploy(declaring(Nowhere)).await.unwrap();
            assert!(stack.world().listed().iter().eq(["p"]), "{from:?} to {to:?}");
        })
        .await;
        assert!(kills > 0);
    }
}

#[tokio::test(start_paused = true)]
async fn an_item_stays_when_it_goes_back_to_a_member_whose_delete_is_pending() {
    let stack = Stack::of(declaring(Alone)).await;
    stack.inject(Call::Update, Kind::Group, Fault::Interrupt);
    assert_ends(stack.deploy(declaring(Inline)).await, ErrorKind::Unsettled, "interrupted");
    assert_eq!(stack.state().pending_deletes().count(), 1);
    stack.deploy(declaring(Alone)).await.unwrap();
    assert!(stack.world().listed().iter().eq(["a"]));
}

#[tokio::test(start_paused = true)]
async fn an_item_that_only_a_killed_update_has_written_stays_for_the_member_that_takes_it() {
    let stack = Stack::of(declaring(Inline)).await;
    stack.leave_unfinished(declaring(Nowhere)).await;
    stack.crash_at(Call::Update, Kind::Group, declaring(Inline)).await;
    stack.deploy(declaring(Alone)).await.unwrap();
    assert!(stack.world().listed().iter().eq(["a"]));
}

#[tokio::test(start_paused = true)]
async fn a_denied_rollback_does_not_overlook_its_item_among_those_of_others() {
    let stack = Stack::of(Design::listing(0, [Nowhere, Alone, Nowhere])).await;
    stack.crash_at(Call::Update, Kind::Group, Design::listing(0, [Inline, Alone, Nowhere])).await;
    stack.inject(Call::Update, Kind::Group, Fault::Rejected);
    assert_ends(stack.command(undo(&[])).await, ErrorKind::Unsettled, "access is denied");
    stack.succeed(undo(&[])).await;
    assert!(stack.world().listed().iter().eq(["b"]));
}

#[tokio::test(start_paused = true)]
async fn going_back_on_a_revert_starts_from_what_people_have_added_since() {
    let stack = Stack::of(declaring(Inline)).await;
    stack.world().enlist_by_hand("p");
    stack.succeed(Command::RevertDrift).await;
    stack.world().enlist_by_hand("p");
    stack.world().enlist_by_hand("q");
    assert!(stack.succeed(back_to(1)).await.changes.is_empty());
    assert!(stack.world().listed().iter().eq(["a", "p", "q"]));
}

#[tokio::test(start_paused = true)]
async fn an_item_that_a_neighbours_killed_create_has_written_can_be_shared() {
    let sim = Sim::new(2, false);
    let run = async |stack, command| sim.run_all(&[(stack, command)], Weather::default()).await;
    let deploy = |stack, sides| Command::Deploy(Design::listing(stack, sides), consenting());
    run(0, deploy(0, [Nowhere; 3])).await.unwrap().unwrap();
    sim.world().script.push((Call::Create, Kind::Member, Fault::Crash));
    assert!(run(1, deploy(1, [Alone, Nowhere, Nowhere])).await.is_none());
    tokio::time::sleep(LONGEST_FLIGHT).await;
    let written = sim.world().listed();
    run(0, deploy(0, [Nowhere, Nowhere, Alone])).await.unwrap().unwrap();
    run(1, undo(&[])).await.unwrap().unwrap();
    assert!(written.iter().eq(["c"]) && sim.world().listed() == written);
    assert_eq!(sim.violation(), None);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_leaves_the_template_after_a_killed_return_keeps_a_persons_item() {
    let stack = Stack::of(declaring(Inline)).await;
    for item in ["p", "q"] {
        stack.world().enlist_by_hand(item);
    }
    stack.succeed(Command::RevertDrift).await;
    stack.world().enlist_by_hand("p");
    stack.inject(Call::Update, Kind::Group, Fault::Crash);
    assert!(stack.weather(&back_to(1), Weather::default()).await.is_none());
    stack.deploy(declaring(Nowhere)).await.unwrap();
    assert!(stack.world().listed().contains("p"));
}
