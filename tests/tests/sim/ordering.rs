//! The order of calls within a deploy, and how changes travel.

use std::time::Duration;

use backstay_tests::sim::Call::{Create, Delete, Update};

use crate::stack::*;

#[tokio::test(start_paused = true)]
async fn creates_follow_dependencies_and_deletes_go_the_other_way() {
    let subnet = node("S", Subnet).link(Link::Anchor, "N");
    let stack = Stack::of([node("N", Network), subnet, node("F", Function).link(Link::Ref, "S")]).await;
    assert_eq!(stack.writes(), [(Create, Network), (Create, Subnet), (Create, Function)]);
    stack.command(Command::Destroy).await.unwrap();
    assert_eq!(stack.writes(), [(Delete, Function), (Delete, Subnet), (Delete, Network)]);
    assert_eq!(stack.all(), []);
}

#[tokio::test(start_paused = true)]
async fn a_resource_starts_when_its_own_dependencies_are_ready() {
    let stack = Stack::default();
    (0..6).for_each(|_| stack.inject(Create, Volume, Fault::Throttled));
    let chain = node("F", Function).link(Link::Ref, "N");
    stack.deploy([node("Slow", Volume), node("N", Network), chain]).await.unwrap();
    assert!(stack.get("F").born + Duration::from_secs(3) < stack.get("Slow").born);
}

#[tokio::test(start_paused = true)]
async fn readers_move_to_a_replacement_before_the_old_resource_goes() {
    let design = |zone| [node("V", Volume).with("Zone", zone), node("F", Function).link(Link::Ref, "V")];
    let stack = Stack::of(design("a")).await;
    stack.deploy(design("b")).await.unwrap();
    assert_eq!(stack.writes(), [(Create, Volume), (Update, Function), (Delete, Volume)]);
    assert_eq!(change(&stack.preview(), "V").causes, ["Zone"]);
}

#[tokio::test(start_paused = true)]
async fn an_attribute_that_changes_in_place_reaches_its_readers_and_no_others() {
    let design = |note| {
        let readers = (node("F", Function).link(Link::Echo, "V"), node("Q", Queue).link(Link::Uid, "V"));
        [node("V", Volume).with("Note", note), readers.0, readers.1]
    };
    let stack = Stack::of(design("a")).await;
    stack.deploy(design("b")).await.unwrap();
    assert_eq!(stack.writes(), [(Update, Volume), (Update, Function)]);
    assert!(stack.get("F").text("Peer").unwrap().ends_with("#b"));
}

#[tokio::test(start_paused = true)]
async fn a_removed_property_is_removed_in_the_cloud() {
    let stack = Stack::of([node("F", Function).with("Size", 9).with("Note", "a")]).await;
    stack.deploy([node("F", Function)]).await.unwrap();
    assert_eq!(stack.get("F").properties.keys().collect::<Vec<_>>(), ["Name"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_failure_nothing_new_starts_and_the_cause_is_told_once() {
    let stack = Stack::default();
    let bad = node("Bad", Function).with("Size", 99);
    let later = node("Later", Queue).link(Link::DependsOn, "Slow");
    stack.inject(Create, Volume, Fault::LostReply);
    stack.inject(Create, Volume, Fault::Throttled);
    let error = stack.deploy([bad, node("Slow", Volume), later]).await.unwrap_err();
    assert_eq!((error.kind(), error.causes().len()), (ErrorKind::RolledBack, 1));
    assert!(error.to_string().starts_with("template.json:1:") && error.to_string().contains("too large"), "{error}");
    assert!(!stack.writes().contains(&(Create, Queue)));
    assert_eq!(stack.all(), []);
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_provider_is_that_resources_failure() {
    let stack = Stack::default();
    stack.inject(Create, Function, Fault::Panic);
    let outcome = stack.deploy([node("Q", Queue), node("F", Function).link(Link::Ref, "Q")]).await;
    assert_ends(outcome, ErrorKind::RolledBack, "cannot create `F`");
    assert_eq!(stack.all(), []);
}

#[tokio::test(start_paused = true)]
async fn a_failed_cleanup_stays_pending_and_any_later_run_tries_again() {
    let stack = Stack::of([node("F", Function), node("Q", Queue)]).await;
    stack.inject(Delete, Queue, Fault::Rejected);
    let report = stack.deploy([node("F", Function)]).await.unwrap();
    assert_eq!((report.revision, report.pending.len(), stack.all().len()), (2, 1, 2));
    assert!(stack.deploy([node("F", Function)]).await.unwrap().pending.is_empty());
    assert_eq!(stack.all().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_new_role_is_waited_for() {
    let stack = Stack::of([node("R", Role), node("F", Function).link(Link::Ref, "R")]).await;
    assert!(stack.world().tally.of("unseen role") > 0);
    assert_eq!(stack.all().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_open_commit_window_blocks_other_runs_until_it_is_committed() {
    let stack = Stack::of([node("Old", Queue)]).await;
    stack.deploy_with([node("New", Volume)], Deploy { ending: Ending::Window, ..consenting() }).await.unwrap();
    assert_ends(stack.deploy([node("Old", Queue)]).await, ErrorKind::Held, "rollback --uncommitted");
    assert_ends(stack.command(Command::Destroy).await, ErrorKind::Held, "backstay commit");
    assert_eq!(stack.all().len(), 2);
    stack.command(Command::Commit).await.unwrap();
    assert_eq!(stack.writes(), [(Delete, Queue)]);
}

#[tokio::test(start_paused = true)]
async fn a_new_logical_id_is_a_new_resource_unless_the_user_moves_the_old_one() {
    let stack = Stack::of([node("Old", Bucket).with("Size", 1)]).await;
    let before = stack.get("Old");
    let renamed = || [node("New", Bucket).with("Size", 1)];
    assert_ends(stack.deploy_with(renamed(), Deploy::default()).await, ErrorKind::Refused, "`--move Old=New`");
    let moves = vec![backstay_engine::plan::Move { from: "Old".into(), to: "New".into() }];
    stack.deploy_with(renamed(), Deploy { moves, ..Deploy::default() }).await.unwrap();
    assert_eq!(change(&stack.preview(), "New").moved_from.as_deref(), Some("Old"));
    assert_eq!(stack.get("New").serial, before.serial);

    stack.deploy([node("Third", Bucket).with("Size", 1)]).await.unwrap();
    assert_ne!(stack.get("Third").serial, before.serial);
}

#[tokio::test(start_paused = true)]
async fn a_new_logical_id_that_needs_the_old_name_takes_the_resource() {
    let stack = Stack::of([node("Old", Bucket).named("x")]).await;
    let before = stack.get("Old");
    stack.deploy_with([node("New", Bucket).named("x").with("Size", 2)], Deploy::default()).await.unwrap();
    assert_eq!(stack.get("New").serial, before.serial);
}

#[tokio::test(start_paused = true)]
async fn an_ambiguous_rename_is_no_move_until_the_user_says_which() {
    let stack = Stack::of([node("A", Bucket), node("B", Bucket)]).await;
    let (before, renamed) = (stack.get("B"), || [node("C", Bucket), node("D", Bucket)]);
    assert_ends(stack.deploy_with(renamed(), Deploy::default()).await, ErrorKind::Refused, "lose the data");
    stack.command(Command::Move { from: "B".into(), to: "C".into() }).await.unwrap();
    assert_ends(stack.deploy_with(renamed(), Deploy::default()).await, ErrorKind::Refused, "`--move A=D`");
    stack.deploy(renamed()).await.unwrap();
    assert_eq!((stack.get("C").serial, stack.all().len()), (before.serial, 2));
}
