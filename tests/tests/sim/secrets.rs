//! Values that rotate, and runners that have no key for them.

use backstay_tests::sim::Keys;

use crate::stack::*;

fn secret(value: &str) -> Node {
    node("S", Kind::Secret).with("Value", format!("hush-{value}"))
}

fn value(stack: &Stack) -> String {
    stack.get("S").text("Value").unwrap().to_owned()
}

async fn rotated() -> (Stack, String) {
    let stack = Stack::of([secret("first")]).await;
    stack.world().rotate_secrets();
    let live = value(&stack);
    assert_ne!(live, "hush-first");
    (stack, live)
}

#[tokio::test(start_paused = true)]
async fn a_rotated_secret_is_written_only_when_its_template_changes_it() {
    let (stack, live) = rotated().await;
    stack.deploy([secret("first").with("Size", 1)]).await.unwrap();
    stack.succeed(back_to(1)).await;
    assert_eq!(value(&stack), live);
    stack.deploy([secret("second")]).await.unwrap();
    assert_eq!(value(&stack), "hush-second");
}

#[tokio::test(start_paused = true)]
async fn a_rollback_brings_back_the_rotated_value_wherever_the_deploy_was_killed() {
    let deploy = Command::Deploy([secret("second"), failing_after("S")].into(), consenting());
    let kills = at_every_kill(rotated, &deploy, async |stack, live| {
        stack.succeed(undo(&[])).await;
        assert_eq!(value(stack), live);
    })
    .await;
    assert!(kills > 10);
}

#[tokio::test(start_paused = true)]
async fn a_runner_with_no_key_is_refused_and_an_unchanged_secret_is_no_change() {
    let (stack, live) = rotated().await;
    let deploy = Command::Deploy([secret("first")].into(), consenting());
    for keys in [Keys::Own, Keys::None] {
        let outcome = stack.weather(&deploy, Weather { keys, ..Weather::default() }).await;
        assert_ends(outcome.unwrap(), ErrorKind::Refused, "key");
    }
    assert!(stack.succeed(deploy).await.changes.is_empty());
    assert_eq!(value(&stack), live);
}

#[tokio::test(start_paused = true)]
async fn a_runner_with_no_key_sends_no_create_again_before_it_is_refused() {
    let (stack, _) = rotated().await;
    let database = node("D", Kind::Database).with("Size", 1);
    stack.crash_at(Call::Create, Kind::Database, [secret("second"), database]).await;
    let journaled = stack.state().sequence;
    let outcome = stack.weather(&undo(&[]), Weather { keys: Keys::None, ..Weather::default() }).await;
    assert_ends(outcome.unwrap(), ErrorKind::Refused, "key");
    assert_eq!(stack.state().sequence, journaled);
}
