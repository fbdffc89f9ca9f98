//! Live progress, on a pseudo-terminal of 80 by 24.
#![cfg(unix)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use backstay_tests::http::Response;
use backstay_tests::{Lab, Spawned};
use regex_lite::Regex;
use serde_json::{Map, json};
use tokio::process::Command;

use super::{DEPLOY, parameter};

/// All that the terminal is sent comes on stderr.
fn on_a_terminal(lab: &Lab, term: &str) -> Spawned {
    let script = "import os, pty, sys; os.dup2(2, 1); sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    let (inner, mut outer) = (lab.command(&DEPLOY), Command::new("python3"));
    outer.args(["-c", script]).arg(inner.as_std().get_program()).args(DEPLOY).current_dir(lab.dir());
    for (name, value) in inner.as_std().get_envs() {
        match value {
            Some(value) => outer.env(name, value),
            None => outer.env_remove(name),
        };
    }
    let piped = std::process::Stdio::piped;
    Spawned::start(outer.env("TERM", term).stdin(piped()).stdout(piped()).stderr(piped()).kill_on_drop(true))
}

/// The lines that stay on the screen, and the most that were ever below the cursor.
fn replay(sent: &str) -> (Vec<String>, usize) {
    let (mut lines, mut row, mut column, mut tallest) = (vec![String::new()], 0, 0, 0);
    for token in Regex::new(r"(?s)\x1b\[([?\d]*)([A-Za-z])|.").unwrap().captures_iter(sent) {
        match token.get(2).map_or(&token[0], |_| "escape") {
            "\r" => column = 0,
            "\n" => {
                row += 1;
                lines.resize(lines.len().max(row + 1), String::new());
            }
            "escape" => match &token[2] {
                "A" => {
                    let rows = token[1].parse().unwrap();
                    (row, tallest) = (row - rows, tallest.max(rows));
                }
                "K" => lines[row].truncate(column),
                "J" => {
                    lines.truncate(row + 1);
                    lines[row].truncate(column);
                }
                other => assert_eq!(&token[1], "?7", "{other} with NO_COLOR"),
            },
            text => {
                let end = lines[row].len().min(column + 1);
                lines[row].replace_range(column..end, text);
                column += 1;
            }
        }
    }
    (lines, tallest)
}

#[tokio::test]
async fn it_says_what_each_resource_waits_for_in_a_bounded_region_that_leaves_nothing_behind() {
    let lab = Lab::new().await;
    let mut resources: Map<_, _> = (0..60).map(|n| (format!("Next{n}"), parameter(json!({"Ref": "Jobs"})))).collect();
    resources.insert("Jobs".into(), json!({"Type": "AWS::SQS::Queue"}));
    lab.write("template.yaml", json!({"Resources": resources}));
    let cooling = Response::json_error(400, "AWS.SimpleQueueService.QueueDeletedRecently", "too soon");
    let is_cooling = Arc::new(AtomicBool::new(true));
    let still = is_cooling.clone();
    let refuses = move |call: &backstay_tests::proxy::Call| call.is("sqs:CreateQueue") && still.load(Ordering::SeqCst);
    lab.proxy.when(refuses).always().answer(cooling);
    let held = lab.proxy.on("ssm:PutParameter").hold_request();

    let mut deploy = on_a_terminal(&lab, "xterm");
    deploy.until_it_says("retrying: ").await;
    is_cooling.store(false, Ordering::SeqCst);
    deploy.until_it_says("60/61 done, 1 at work").await;
    held.release();
    let run = deploy.wait().await.succeeds().says("waits for Jobs").says("and 51 more").says("calling the service");

    let (lines, tallest) = replay(&run.stderr);
    assert_eq!(tallest, 12);
    assert_eq!(lines.iter().filter(|line| line.contains("s created ")).count(), 61);
    assert!(!lines.iter().any(|line| line.contains("waits") || line.contains(" done")), "{lines:#?}");
    assert_eq!(lines[lines.len() - 2..], ["Deployed lab: 61 creates. Revision 1.", ""]);
}

#[tokio::test]
async fn a_dumb_terminal_gets_the_lines_of_a_log() {
    let lab = Lab::new().await;
    lab.write("template.yaml", json!({"Resources": {"One": parameter("1")}}));
    let run = on_a_terminal(&lab, "dumb").wait().await.succeeds();
    assert!(
        Regex::new(r"\dZ +[\d.]+s created One").unwrap().is_match(&run.stderr) && !run.stderr.contains('\x1b'),
        "{run}"
    );
}
