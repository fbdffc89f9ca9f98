//! Replacements and type changes, and the cases in which something must be deleted first.

use backstay_tests::sim::Call::{Create, Delete, Update};

use crate::stack::*;

#[tokio::test(start_paused = true)]
async fn a_changed_type_is_a_replacement_and_each_half_goes_through_its_own_provider() {
    let stack = Stack::of([node("A", Volume).with("Size", 1)]).await;
    stack.deploy([node("A", Function).with("Size", 1)]).await.unwrap();
    let preview = stack.preview();
    let planned = change(&preview, "A");
    assert_eq!((planned.action, planned.previous_type.as_deref()), (ChangeType::Replace, Some(Volume.type_name())));
    assert_eq!(stack.writes(), [(Create, Function), (Delete, Volume)]);
    let journal = String::from_utf8(stack.journal().clone()).unwrap();
    assert!(journal.contains(r#""previousResourceType":"Sim::Data::Volume""#));
}

#[tokio::test(start_paused = true)]
async fn the_old_type_says_whether_a_type_change_loses_data() {
    let stack = Stack::of([node("A", Function)]).await;
    stack.deploy_with([node("A", Bucket)], Deploy::default()).await.unwrap();
    assert_ends(stack.deploy_with([node("A", Function)], Deploy::default()).await, ErrorKind::Refused, "lose the data");
}

#[tokio::test(start_paused = true)]
async fn the_old_type_takes_the_snapshot_of_a_type_change() {
    let stack = Stack::of([node("A", Volume)]).await;
    let old = stack.get("A");
    stack.deploy_with([node("A", Function).on_replace(Policy::Snapshot)], Deploy::default()).await.unwrap();
    assert_eq!(stack.world().account.snapshots, [old.serial]);
}

#[tokio::test(start_paused = true)]
async fn one_name_under_two_types_is_two_resources() {
    let stack = Stack::of([node("A", Bucket).named("x")]).await;
    stack.deploy([node("A", Function).named("x")]).await.unwrap();
    assert_eq!(stack.writes(), [(Create, Function), (Delete, Bucket)]);
    assert_eq!(stack.all(), [stack.get("A")]);
}

#[tokio::test(start_paused = true)]
async fn two_types_in_one_namespace_compete_for_a_name() {
    let stack = Stack::of([node("A", Alarm).named("x")]).await;
    assert_ends(stack.deploy([node("A", Composite).named("x")]).await, ErrorKind::Refused, "--replace=A");
    stack.deploy_with([node("A", Composite).named("x")], replacing()).await.unwrap();
    assert_eq!(stack.writes(), [(Delete, Alarm), (Create, Composite)]);
}

#[tokio::test(start_paused = true)]
async fn a_type_change_out_of_a_nested_stack_is_refused_whatever_the_flags() {
    let stack = Stack::of([node("A", Function)]).await;
    stack.rewrite_journal(|record| {
        let renamed = record.to_string().replace(Function.type_name(), "AWS::CloudFormation::Stack");
        *record = serde_json::from_str(&renamed).unwrap();
    });
    let error = stack.plan(&[node("A", Queue)].into(), &Selection::all()).await.unwrap_err();
    assert!(error.to_string().contains("give it a new logical id"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_replacement_that_needs_its_own_name_is_refused_until_it_may_delete_first() {
    let design = |zone| [node("Q", Queue).named("x").with("Zone", zone)];
    let stack = Stack::of(design("a")).await;
    assert_ends(stack.deploy(design("b")).await, ErrorKind::Refused, "--replace=Q");
    assert_eq!(stack.writes(), []);
    stack.deploy_with(design("b"), replacing()).await.unwrap();
    assert!(change(&stack.preview(), "Q").deletes_first);
    assert_eq!(stack.writes()[..2], [(Delete, Queue), (Create, Queue)]);
    assert!(stack.world().tally.of("cooldown") > 0);
}

#[tokio::test(start_paused = true)]
async fn a_retained_resource_is_never_deleted_to_free_its_name() {
    let design = |zone| [node("B", Bucket).named("x").with("Zone", zone).on_replace(Policy::Retain)];
    let stack = Stack::of(design("a")).await;
    assert_ends(stack.deploy_with(design("b"), replacing()).await, ErrorKind::Refused, "retained");
}

#[tokio::test(start_paused = true)]
async fn a_collision_that_shows_only_at_apply_gets_the_same_advice() {
    let design =
        |note| [node("F", Function).with("Note", note), node("Q", Queue).named("x").link(Link::FixedEcho, "F")];
    let stack = Stack::of(design("a")).await;
    let mut before = stack.all();
    before[0].edition += 2;
    assert_ends(stack.deploy(design("b")).await, ErrorKind::RolledBack, "--replace=Q");
    assert!(!change(&stack.preview(), "Q").certain);
    assert_eq!(stack.all(), before);
}

#[tokio::test(start_paused = true)]
async fn what_cannot_exist_twice_is_deleted_first_with_no_flag() {
    for kind in [Route, Kind::Policy, Gateway] {
        let stack = Stack::of([node("A", kind).with("Zone", "a")]).await;
        stack.deploy_with([node("A", kind).with("Zone", "b")], Deploy::default()).await.unwrap();
        assert!(change(&stack.preview(), "A").deletes_first);
        assert_eq!(stack.writes(), [(Delete, kind), (Create, kind)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slot_under_a_new_logical_id_is_moved_and_not_wiped_by_cleanup() {
    let design = |id, note| [node("B", Bucket), node(id, Kind::Policy).with("Note", note).link(Link::Anchor, "B")];
    let stack = Stack::of(design("Old", "a")).await;
    stack.deploy(design("New", "b")).await.unwrap();
    assert_eq!(stack.writes(), [(Update, Kind::Policy)]);
    assert_eq!(stack.get("New").text("Note"), Some("b"));
}

#[tokio::test(start_paused = true)]
async fn deleting_first_takes_down_what_hangs_on_a_resource_and_brings_it_back() {
    let design = |zone| {
        let children = (node("S", Subnet).link(Link::Anchor, "B"), node("P", Kind::Policy).link(Link::Anchor, "S"));
        [node("B", Bucket).named("x").with("Zone", zone), children.0, children.1]
    };
    let stack = Stack::of(design("a")).await;
    stack.deploy_with(design("b"), replacing()).await.unwrap();
    let (down, up) = ([Kind::Policy, Subnet, Bucket], [Bucket, Subnet, Kind::Policy]);
    assert_eq!(stack.writes(), [down.map(|kind| (Delete, kind)), up.map(|kind| (Create, kind))].concat());
}

#[tokio::test(start_paused = true)]
async fn a_delete_first_waits_for_all_that_the_new_resource_needs() {
    let old = node("B", Bucket).named("x");
    let stack = Stack::of([old.clone()]).await;
    let before = stack.all();
    let new = old.with("Zone", "b").link(Link::Ref, "Bad");
    let outcome = stack.deploy_with([node("Bad", Function).with("Size", 99), new], replacing()).await;
    assert_ends(outcome, ErrorKind::RolledBack, "too large");
    assert_eq!(stack.all(), before);
}

#[tokio::test(start_paused = true)]
async fn a_half_moved_policy_is_taken_off_both_targets() {
    let targets = || [node("A", Bucket), node("B", Bucket)];
    let design = |target| {
        let [a, b] = targets();
        [a, b, node("P", Kind::Policy).link(Link::Anchor, target)]
    };
    let stack = Stack::of(design("A")).await;
    stack.crash_at(Update, Kind::Policy, design("B")).await;
    stack.deploy(targets()).await.unwrap();
    assert_eq!(stack.all().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_create_that_hands_back_the_old_resource_fails_and_cleanup_spares_it() {
    let design = |zone| [node("Q", Queue).named("x").with("Zone", zone)];
    let stack = Stack::of(design("a")).await;
    let before = stack.all();
    stack.world().account.careless = true;
    assert_ends(stack.deploy(design("b")).await, ErrorKind::RolledBack, "--replace=Q");
    assert_eq!((stack.writes(), stack.all()), (vec![(Create, Queue)], before));
}

#[tokio::test(start_paused = true)]
async fn a_half_moved_policy_is_deleted_though_it_can_no_longer_be_moved_back() {
    let queue = |zone| node("Q", Queue).named("x").with("Zone", zone);
    let policy = node("P", Kind::Policy).link(Link::Ref, "Q").link(Link::Anchor, "B");
    let stack = Stack::of([node("B", Bucket), queue("a"), policy]).await;
    stack.crash_at(Update, Kind::Policy, [node("B", Bucket), queue("a"), node("P", Kind::Policy)]).await;
    stack.world().account.purge(|resource| resource.kind == Queue);
    assert!(stack.command(Command::Destroy).await.unwrap().pending.is_empty());
    assert_eq!(stack.all(), []);
}
