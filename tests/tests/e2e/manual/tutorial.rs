//! Runs the `sh` blocks of the tutorial in one shell. A `text` block is what the one before it must print.

use std::path::Path;

use backstay_engine::value::wildcard::fits;
use backstay_tests::{Lab, Spawned, binary, repository};
use tokio::process::Command;

use crate::emulator::Local;

const SEPARATOR: &str = "=== the end of a block ===";

/// The commands of each block, with the lines that the page shows for them.
fn steps(page: &str) -> Vec<(String, String)> {
    let mut steps = Vec::<(String, String)>::new();
    for (language, text) in super::parts(page) {
        match language {
            Some("sh") => steps.push((text, String::new())),
            Some("text") => steps.last_mut().unwrap().1 = text,
            _ => {}
        }
    }
    steps
}

/// The first line of `shown` that is not among the printed ones. `...` stands for any text, and spacing does not count.
fn unprinted<'a>(shown: &'a str, printed: &str) -> Option<&'a str> {
    let squeezed = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let printed: Vec<String> = printed.lines().map(squeezed).collect();
    shown.lines().filter(|line| !line.is_empty()).find(|line| {
        let pattern = squeezed(line).replace("...", "*");
        !printed.iter().any(|line| fits(&pattern, line))
    })
}

#[tokio::test]
async fn every_command_prints_what_the_page_says() {
    let (local, lab) = (Local::new().await, Lab::new().await);
    let mut steps = steps(&std::fs::read_to_string(repository("docs/start/tutorial.md")).unwrap());
    // Cargo has built the binary already, so the `PATH` below stands in for the first block.
    assert!(steps.remove(0).0.starts_with("cargo build"));
    let template = "examples/tutorial/template.yaml";
    lab.write(template, std::fs::read_to_string(repository(template)).unwrap());

    let blocks = steps.iter().flat_map(|(commands, _)| [commands, "echo '", SEPARATOR, "'\n"]);
    lab.write("tutorial.sh", std::iter::once("exec 2>&1\n").chain(blocks).collect::<String>());
    let path = format!("{}:{}", binary().parent().map(Path::display).unwrap(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    // A new user has no AWS settings at all.
    shell.arg("tutorial.sh").current_dir(lab.dir()).env_clear().env("PATH", path).env("HOME", lab.dir());
    shell.env("BACKSTAY_CACHE_DIR", local.cache.path()).env("AWS_EC2_METADATA_DISABLED", "true").kill_on_drop(true);
    shell.stdin(std::process::Stdio::null()).stdout(std::process::Stdio::piped());
    let run = Spawned::start(&mut shell).wait().await.succeeds();

    let outputs: Vec<&str> = run.stdout.split_terminator(&format!("{SEPARATOR}\n")).collect();
    assert_eq!(outputs.len(), steps.len(), "{run}");
    for ((commands, shown), printed) in steps.iter().zip(outputs) {
        assert!(!shown.is_empty(), "the page shows nothing for\n{commands}");
        assert_eq!(unprinted(shown, printed), None, "of\n{commands}which printed\n{printed}");
    }
}
