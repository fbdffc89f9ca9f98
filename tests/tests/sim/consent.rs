//! Data is lost only with consent, and policies and protection are honoured.

use crate::stack::*;

fn keeper() -> Node {
    node("Keeper", Function)
}

#[tokio::test(start_paused = true)]
async fn without_consent_to_lose_data_nothing_is_changed() {
    let stack = Stack::of([keeper(), node("B", Bucket)]).await;
    let journal = stack.journal().clone();
    for design in [Design::from([keeper().with("Size", 1)]), [keeper(), node("B", Bucket).with("Zone", "b")].into()] {
        assert_ends(stack.deploy_with(design, Deploy::default()).await, ErrorKind::Refused, "--allow-data-loss=B");
        assert!(stack.writes().is_empty() && *stack.journal() == journal);
    }
}

#[tokio::test(start_paused = true)]
async fn retaining_and_snapshotting_need_no_consent() {
    let kept = node("B", Bucket).on_delete(Policy::Retain);
    let stack = Stack::of([keeper(), kept, node("V", Volume).on_delete(Policy::Snapshot)]).await;
    let (bucket, volume) = (stack.get("B"), stack.get("V"));
    stack.deploy_with([keeper()], Deploy::default()).await.unwrap();
    assert_eq!(stack.world().account.snapshots, [volume.serial]);
    assert_eq!(stack.all().iter().map(|it| it.serial).collect::<Vec<_>>(), [bucket.serial, stack.get("Keeper").serial]);
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_that_cannot_be_taken_is_refused_and_never_a_plain_delete() {
    let stack = Stack::of([keeper(), node("B", Bucket).on_delete(Policy::Snapshot)]).await;
    assert_ends(stack.deploy([keeper()]).await, ErrorKind::Refused, "snapshot");
}

#[tokio::test(start_paused = true)]
async fn a_deletion_policy_does_not_cover_a_replacement() {
    let design = |zone| [node("V", Volume).with("Zone", zone).on_delete(Policy::Retain)];
    let stack = Stack::of(design("a")).await;
    stack.deploy(design("b")).await.unwrap();
    assert_eq!(stack.all().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn undoing_a_create_needs_no_consent_and_retain_except_on_create_lets_it_go() {
    let stack = Stack::default();
    let design = [node("B", Bucket).on_delete(Policy::RetainExceptOnCreate), failing_after("B")];
    assert_ends(stack.deploy_with(design, Deploy::default()).await, ErrorKind::RolledBack, "too large");
    assert_eq!(stack.all(), []);
}

#[tokio::test(start_paused = true)]
async fn what_a_rollback_retains_is_taken_back_by_the_next_deploy() {
    let (stack, kept) = (Stack::default(), node("B", Bucket).named("x").on_delete(Policy::Retain));
    assert_ends(stack.deploy([kept.clone(), failing_after("B")]).await, ErrorKind::RolledBack, "too large");
    let retained = stack.all();
    let report = stack.deploy([kept]).await.unwrap();
    assert_eq!((report.changes[0].action, vec![stack.get("B")]), (ChangeType::Adopt, retained));
}

#[tokio::test(start_paused = true)]
async fn a_protected_resource_is_neither_deleted_nor_replaced_whatever_the_flags() {
    let stack = Stack::of([keeper(), node("Q", Queue)]).await;
    stack.command(Command::Protect(Some("Q".into()), true)).await.unwrap();
    for design in [Design::from([keeper()]), [keeper(), node("Q", Queue).with("Zone", "b")].into()] {
        assert_ends(stack.deploy_with(design, replacing()).await, ErrorKind::Refused, "unprotect Q");
    }
    assert_ends(stack.command(Command::Destroy).await, ErrorKind::Refused, "unprotect Q");
    stack.command(Command::Protect(Some("Q".into()), false)).await.unwrap();
    stack.deploy([keeper()]).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn protection_that_is_set_in_a_commit_window_holds_against_the_commit() {
    let stack = Stack::of([keeper(), node("Q", Queue)]).await;
    stack.deploy_with([keeper()], Deploy { ending: Ending::Window, ..consenting() }).await.unwrap();
    stack.command(Command::Protect(Some("Q".into()), true)).await.unwrap();
    assert_ends(stack.command(Command::Commit).await, ErrorKind::Refused, "unprotect Q");
}

#[tokio::test(start_paused = true)]
async fn a_protected_stack_cannot_be_destroyed() {
    let stack = Stack::of([keeper()]).await;
    stack.command(Command::Protect(None, true)).await.unwrap();
    assert_ends(stack.command(Command::Destroy).await, ErrorKind::Refused, "protected");
}
