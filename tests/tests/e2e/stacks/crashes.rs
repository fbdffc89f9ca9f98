//! `kill -9` and signals, at calls that the proxy holds.
//!
//! The sweep takes its kill points from the writes of undisturbed runs. By default it tries a spread of them.
//! `KILL_EVERY=1` tries each write from both sides, and `KILL_EVERY=N` every Nth of those points.

use backstay_tests::inventory::{Inventory, anonymous};
use backstay_tests::{Lab, Spawned, eventually};
use futures::future::{join_all, join4};
use futures::{FutureExt, StreamExt};
use serde_json::json;

use super::{
    changes, doom, holds, journal, parameter, policy, queue, resource, template, trust, value_of, with, writes,
};

/// Odd, so that the points fall on both sides of a call in turn.
const DEFAULT_STRIDE: usize = 17;
const AT_ONCE: usize = 32;

#[derive(Clone, Copy, Debug)]
enum Step {
    Deploy(usize),
    /// Version 2 fails at its end, and is left as it is.
    Fail,
    Rollback,
    Destroy,
}

/// Each is the commands that come first, and then the one that is killed. The update includes its cleanup.
const HISTORIES: [(&[Step], Step); 4] = [
    (&[], Step::Deploy(1)),
    (&[Step::Deploy(1)], Step::Deploy(2)),
    (&[Step::Deploy(1), Step::Fail], Step::Rollback),
    (&[Step::Deploy(1)], Step::Destroy),
];

impl Step {
    fn spawn(self, lab: &Lab, named: bool) -> Spawned {
        let deploy = |version: usize, more: &[&str]| {
            let (version, named) = (format!("-pVersion={version}"), if named { "-pNamed=yes" } else { "-pNamed=no" });
            lab.spawn_stack(&[&["deploy", "template.yaml", "--allow-data-loss", &version, named], more].concat())
        };
        match self {
            Self::Deploy(version) => deploy(version, &["-pFail=no"]),
            Self::Fail => deploy(2, &["-pFail=yes", "--no-rollback"]),
            Self::Rollback => lab.spawn_stack(&["rollback"]),
            Self::Destroy => lab.spawn_stack(&["destroy", "--yes"]),
        }
    }
}

async fn lab_after(steps: &[Step], named: bool) -> Lab {
    let lab = Lab::new().await;
    lab.write("template.yaml", include_str!("everything.yaml"));
    doom(&lab);
    for step in steps {
        step.spawn(&lab, named).wait().await.exits(if matches!(step, Step::Fail) { 4 } else { 0 });
    }
    lab.proxy.clear();
    lab
}

#[derive(Clone, Debug)]
struct Point {
    history: usize,
    named: bool,
    call: String,
    nth: usize,
    /// Whether the call took effect before the kill.
    landed: bool,
}

/// The points of one history, and the account at its end.
async fn undisturbed(history: usize, named: bool) -> (Vec<Point>, Inventory) {
    let (before, last) = HISTORIES[history];
    let lab = lab_after(before, named).await;
    last.spawn(&lab, named).wait().await.succeeds();
    let mut calls: Vec<String> = writes(&lab).iter().map(|call| anonymous(call)).collect();
    calls.sort();
    let numbered = calls.chunk_by(PartialEq::eq).flat_map(|same| same.iter().zip(1..));
    let sides = |(call, nth): (&String, usize)| {
        [false, true].map(|landed| Point { history, named, call: call.clone(), nth, landed })
    };
    (numbered.flat_map(sides).collect(), lab.inventory().await.anonymous())
}

/// `versions` is what the account holds with no stack, at version 1 and at version 2.
async fn kill_and_recover(point: &Point, turn: usize, versions: &[Inventory; 3]) {
    let ((before, killed), call) = (HISTORIES[point.history], point.call.clone());
    let lab = lab_after(before, point.named).await;
    let when = lab.proxy.when(move |each| anonymous(&each.name()) == call).nth(point.nth);
    let held = if point.landed { when.hold_reply() } else { when.hold_request() };
    let running = killed.spawn(&lab, point.named);
    held.reached().await;
    assert_eq!(running.kill().await.code, None);
    drop(held);

    let target = if let Step::Deploy(version) = killed { version } else { 1 };
    let next = [Step::Deploy(target), Step::Rollback, Step::Destroy][turn % 3];
    let commits = journal(&lab).matches("\"committed\"").count();
    let expected = match (next, killed) {
        (Step::Destroy, _) | (Step::Rollback, Step::Destroy) => 0,
        (Step::Rollback, _) => commits,
        _ => target,
    };
    let run = next.spawn(&lab, point.named).wait().await.succeeds();
    let departures = lab.inventory().await.anonymous().departures_from(&versions[expected]);
    assert!(departures.is_empty(), "{point:?}\n{departures}\nafter {run}");
    if expected > 0 {
        Step::Destroy.spawn(&lab, point.named).wait().await.succeeds();
        holds(&lab, &[]).await;
    }
}

#[tokio::test]
#[expect(clippy::print_stdout, reason = "the count is the test's measurement")]
async fn after_a_kill_at_any_write_the_next_command_succeeds_and_nothing_leaks() {
    let stride = std::env::var("KILL_EVERY").map_or(DEFAULT_STRIDE, |stride| stride.parse().unwrap());
    let (mut points, mut versions) = (Vec::new(), Vec::new());
    for named in [false, true] {
        let [first, update, rollback, destroy] = [0, 1, 2, 3].map(|history| undisturbed(history, named));
        let (first, update, rollback, destroy) = Box::pin(join4(first, update, rollback, destroy)).await;
        rollback.1.is(&first.1);
        destroy.1.is(&Inventory::default());
        assert_eq!(first.1.names().len(), 16, "{:?}", first.1.names());
        versions.push([destroy.1, first.1, update.1]);
        points.extend([first.0, update.0, rollback.0, destroy.0].concat());
    }
    let trials = points.iter().step_by(stride).enumerate().map(|(turn, point)| {
        let trial = kill_and_recover(point, turn, &versions[usize::from(point.named)]);
        std::panic::AssertUnwindSafe(trial).catch_unwind().map(move |outcome| outcome.err().map(|_| point))
    });
    let outcomes: Vec<Option<&Point>> = futures::stream::iter(trials).buffer_unordered(AT_ONCE).collect().await;
    println!("killed at {} of {} points", outcomes.len(), points.len());
    let failed: Vec<&Point> = outcomes.into_iter().flatten().collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

/// Kills an update that has given the policy to a second role, which outlives the stack.
async fn destroyed_in_mid_update(type_name: &str, properties: serde_json::Value, call: &str) {
    let lab = Lab::new().await;
    for name in ["one", "two"] {
        lab.aws("iam", "CreateRole", json!({"RoleName": name, "AssumeRolePolicyDocument": trust().to_string()})).await;
    }
    let before = lab.inventory().await;
    let properties = with(properties, "PolicyDocument", policy(json!({"Action": "s3:*", "Resource": "*"})));
    let on = |role| template(json!({"Policy": resource(type_name, with(properties.clone(), "Roles", [role]))}));
    lab.deploy(on("one"), &[]).await.succeeds();
    lab.write("template.yaml", on("two"));
    let held = lab.proxy.on(call).hold_reply();
    let running = lab.spawn_stack(&["deploy"]);
    held.reached().await;
    running.kill().await;
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    lab.inventory().await.is(&before);
}

#[tokio::test]
async fn a_destroy_takes_back_what_a_killed_update_had_granted() {
    tokio::join!(
        destroyed_in_mid_update("IAM::ManagedPolicy", json!({}), "iam:AttachRolePolicy"),
        destroyed_in_mid_update("IAM::Policy", json!({"PolicyName": "access"}), "iam:PutRolePolicy"),
    );
}

/// Kills a deploy whose `call` is on its way, and lets that land once the next command has looked in vain.
async fn lands_late(thing: serde_json::Value, call: &str, look: &str, next: &[&str]) -> Lab {
    let lab = Lab::new().await;
    lab.write("template.yaml", template(json!({"Thing": thing})));
    let held = lab.proxy.on(call).hold_request();
    let running = lab.spawn_stack(&["deploy"]);
    held.reached().await;
    running.kill().await;

    let looked = lab.proxy.on(look).hold_reply();
    let running = lab.spawn_stack(next);
    looked.reached().await;
    held.release();
    looked.release();
    running.wait().await.succeeds();
    lab
}

/// The call lands only after a rollback has given up on it.
async fn lands_very_late() {
    let lab = Lab::new().await;
    lab.write("template.yaml", template(json!({"Jobs": resource("SQS::Queue", json!({}))})));
    let held = lab.proxy.on("sqs:CreateQueue").hold_request();
    let running = lab.spawn_stack(&["deploy"]);
    held.reached().await;
    running.kill().await;
    lab.stack(&["rollback"]).await.succeeds();
    held.release();
    eventually("the queue appears", async || lab.inventory().await.names().first().map(|_| ())).await;
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    holds(&lab, &[]).await;
}

/// The update must not land on top of its own reversal.
async fn update_lands_late() {
    let lab = Lab::new().await;
    lab.deploy(template(json!({"Colour": parameter("colour", "red")})), &[]).await.succeeds();
    lab.write("template.yaml", template(json!({"Colour": parameter("colour", "blue")})));
    let held = lab.proxy.on("ssm:PutParameter").hold_request();
    let running = lab.spawn_stack(&["deploy"]);
    held.reached().await;
    running.kill().await;
    let connected = lab.proxy.on("sts:*").hold_reply();
    let running = lab.spawn_stack(&["rollback"]);
    connected.reached().await;
    connected.release();
    held.release();
    running.wait().await.succeeds();
    assert_eq!(value_of(&lab, "colour").await, "red");
}

#[tokio::test]
async fn a_request_that_lands_after_the_kill_is_neither_leaked_nor_repeated() {
    let cases = [queue("jobs"), resource("SQS::Queue", json!({}))].into_iter().flat_map(|thing| {
        [(&["deploy"][..], 1), (&["rollback"], 0), (&["destroy", "--yes"], 0)].map(|(next, left)| {
            let thing = thing.clone();
            async move {
                let lab = lands_late(thing, "sqs:CreateQueue", "sqs:*", next).await;
                assert_eq!(lab.inventory().await.names().len(), left, "after {next:?}");
                assert_eq!(lab.proxy.calls("sqs:CreateQueue").len(), 1, "after {next:?}");
            }
        })
    });
    tokio::join!(join_all(cases), lands_very_late(), update_lands_late());
}

pub fn signal(running: &Spawned, name: &str) {
    let sent = std::process::Command::new("sh").arg("-c").arg(format!("kill -{name} {}", running.pid())).status();
    assert!(sent.unwrap().success());
}

/// Signals a deploy whose first create has taken effect but has had no answer.
async fn interrupted(signals: &[&str], answered: bool, next: &str) {
    let lab = Lab::new().await;
    let later = with(parameter("later", "1"), "DependsOn", "Jobs");
    lab.write("template.yaml", template(json!({"Jobs": queue("jobs"), "Later": later})));
    let held = lab.proxy.on("sqs:CreateQueue").hold_reply();
    let mut running = lab.spawn_stack(&["deploy"]);
    held.reached().await;
    for name in signals {
        signal(&running, name);
        running.until_it_says("nterrupted").await;
    }
    let _unanswered = if answered {
        held.release();
        None
    } else {
        Some(held)
    };
    let run = running.wait().await.exits(4);
    let error = run.json()["error"].to_string();
    assert_eq!(error.contains("interrupted twice"), signals.len() == 2, "{run}");
    assert_eq!(run.json()["stack"], "lab", "{run}");
    holds(&lab, &["queue jobs"]).await;

    let run = lab.stack(&[next]).await.succeeds();
    if next == "rollback" {
        changes(&run, &[("Jobs", "delete")]);
    }
    holds(&lab, if next == "deploy" { &["parameter later", "queue jobs"] } else { &[] }).await;
    assert_eq!(lab.proxy.calls("sqs:CreateQueue").len(), 1);
}

#[tokio::test]
async fn a_signal_stops_new_work_and_the_next_command_settles_the_rest() {
    tokio::join!(
        interrupted(&["INT"], true, "deploy"),
        interrupted(&["TERM"], true, "rollback"),
        interrupted(&["INT"], false, "rollback"),
        interrupted(&["TERM"], false, "deploy"),
        interrupted(&["INT", "INT"], false, "deploy"),
        interrupted(&["INT", "TERM"], false, "rollback"),
    );
}
