//! Readiness checks stand between a resource's write and its dependents.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use backstay_tests::Lab;
use backstay_tests::http::{Response, Server};
use serde_json::{Value, json};

use super::{failing, holds, journal, parameter, template, value_of, with, writes};

const ALLOW: &[&str] = &["--allow-commands"];

/// `Base`, then `Checked`, then `Dependent`.
fn chain(value: &str, check: Value) -> Value {
    let checked = with(parameter("checked", value), "DependsOn", "Base");
    template(json!({
        "Base": parameter("base", "ground"),
        "Checked": with(checked, "Metadata", json!({"backstay": Value::from_iter([("Readiness", check)])})),
        "Dependent": parameter("dependent", json!({"Fn::GetAtt": "Checked.Value"})),
    }))
}

/// Adds a line to the file `seen`, and fails if the value is `bad`.
fn noting() -> Value {
    json!({"Command": r#"echo "$V" >> seen; test "$V" != bad"#, "Environment": {"V": {"Fn::GetAtt": "Checked.Value"}}})
}

fn seen(lab: &Lab) -> String {
    std::fs::read_to_string(lab.dir().join("seen")).unwrap_or_default()
}

fn has_written_dependent(lab: &Lab) -> bool {
    lab.proxy.calls("ssm:PutParameter").iter().any(|call| call.request.json()["Name"] == "dependent")
}

#[tokio::test]
async fn a_check_follows_each_write_and_its_failure_rolls_back_without_checks() {
    let lab = Lab::new().await;
    lab.deploy(chain("one", noting()), &["--dry-run", "--allow-commands"]).await.succeeds();
    assert_eq!(seen(&lab), "");
    for value in ["one", "one", "two"] {
        lab.deploy(chain(value, noting()), ALLOW).await.succeeds();
    }
    lab.proxy.clear();
    lab.deploy(chain("bad", noting()), ALLOW).await.exits(1).says("`Checked` is not ready");
    assert!(!has_written_dependent(&lab));
    assert_eq!(value_of(&lab, "checked").await, "two");
    lab.deploy(failing(&lab, &chain("three", noting())), ALLOW).await.exits(1);
    lab.stack(&["rollback", "--to", "previous"]).await.succeeds();
    assert_eq!(value_of(&lab, "checked").await, "one");
    assert_eq!(seen(&lab), "one\ntwo\nbad\nthree\n");
}

#[tokio::test]
async fn a_templates_command_needs_leave_in_a_saved_plan_too() {
    let lab = Lab::new().await;
    lab.deploy(chain("one", noting()), &[]).await.exits(1).says(r#"V=${Checked.Value} echo "$V" >> seen"#);
    lab.stack(&["plan", "template.yaml", "--out", "saved"]).await.succeeds();
    lab.stack(&["deploy", "--plan", "saved"]).await.exits(1).says("--allow-commands");
    assert_eq!((writes(&lab), seen(&lab)), (vec![], String::new()));
    lab.write("backstay.toml", "allow_commands = true");
    lab.stack(&["deploy", "--plan", "saved"]).await.succeeds();
    assert_eq!(seen(&lab), "one\n");
}

#[tokio::test]
async fn a_run_that_is_killed_before_its_check_ends_is_checked_when_taken_up() {
    let lab = Lab::new().await;
    // It lasts only while the process that started it does.
    let line =
        r#"if [ -e hold ]; then echo holding; while kill -0 $PPID; do sleep 0.1; done; else echo "$V" >> seen; fi"#;
    for (value, expected) in [("created", "created\n"), ("updated", "created\nupdated\n")] {
        let stack = chain(value, with(noting(), "Command", line));
        lab.write("template.yaml", &stack);
        lab.write("hold", "");
        lab.proxy.clear();
        let mut running = lab.spawn_stack(&["deploy", "template.yaml", "--allow-commands"]);
        running.until_it_says("Checked: holding").await;
        running.kill().await;
        assert!(!has_written_dependent(&lab));
        std::fs::remove_file(lab.dir().join("hold")).unwrap();
        lab.deploy(&stack, ALLOW).await.succeeds();
        assert_eq!(seen(&lab), expected);
        assert_eq!(value_of(&lab, "dependent").await, value);
    }
}

#[tokio::test]
async fn values_reach_a_command_as_text_and_secrets_are_masked() {
    let (lab, odd, secret) = (Lab::new().await, "a b; $(touch ran) 'c'", "first-line-7q4z\nother-line-9x2k");
    let check = json!({
        "Command": ["sh", "-c", r#"printf '%s|%s|%s' "$1" "$2" "$S" > seen; echo "$S""#, "sh",
            {"Fn::GetAtt": "Checked.Value"}, {"Fn::Sub": "${Checked}/${Base.Value}/${AWS::Region}"}],
        "Environment": {"S": {"Ref": "Secret"}},
    });
    let stack = with(chain(odd, check), "Parameters", json!({"Secret": {"Type": "String", "NoEcho": true}}));
    let run = lab.deploy(stack, &["--allow-commands", &format!("-pSecret={secret}")]).await.succeeds();
    assert_eq!(seen(&lab), format!("{odd}|checked/ground/us-east-1|{secret}"));
    assert!(!lab.dir().join("ran").exists());
    let run = run.says(&format!("Checked: {}", backstay_engine::value::marker::MASK));
    for text in [&run.stdout, &run.stderr, &journal(&lab)] {
        assert!(!secret.lines().any(|line| text.contains(line)), "{text}");
    }
}

#[tokio::test]
async fn a_url_is_asked_until_it_answers_or_the_deadline_passes() {
    let (lab, asked) = (Lab::new().await, Arc::new(AtomicUsize::new(0)));
    let count = asked.clone();
    let server = Server::start(move |request| {
        let is_up = request.target == "/up" && count.fetch_add(1, Ordering::SeqCst) > 0;
        Some(Response::new(if is_up { 200 } else { 503 }, "text/plain", ""))
    });
    let check = json!({"Url": {"Fn::Sub": format!("{}/${{Checked.Value}}", server.endpoint())}});
    let failed = lab.deploy(chain("down", with(check.clone(), "TimeoutSeconds", 1)), &[]).await;
    failed.exits(1).says("/down did not answer with success within 1 s");
    holds(&lab, &[]).await;
    lab.deploy(chain("up", check), &[]).await.succeeds();
    assert_eq!(asked.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn a_check_in_the_settings_replaces_the_templates_and_needs_no_leave() {
    let lab = Lab::new().await;
    let settings = r#"
        readiness.Checked = { command = 'echo "own ${V}" >> seen', environment = { V = "${Checked}=${Base.Value}" } }
        readiness.Absent.command = ["false"]
        env.slow.readiness.Checked = { command = ["sleep", "60"], timeout = "1s" }"#;
    lab.write("backstay.toml", settings);
    lab.deploy(chain("one", noting()), &[]).await.succeeds().says("Absent, which is not in this stack");
    assert_eq!(seen(&lab), "own checked=ground\n");
    lab.deploy(chain("two", noting()), &["--env", "slow"]).await.exits(1).says("did not end within 1 s");
    lab.write("backstay.toml", "[readiness.Checked]\ntimeout = 5");
    lab.deploy(chain("two", noting()), &[]).await.exits(1).says("either a `command` or a `url`");
}

#[tokio::test]
async fn a_check_in_a_nested_stack_reads_its_own_resources() {
    let lab = Lab::new().await;
    lab.write("inner.yaml", chain("inner", noting()));
    let nested = super::resource("CloudFormation::Stack", json!({"TemplateURL": "inner.yaml"}));
    let outer = template(json!({"Inner": nested}));
    lab.deploy(&outer, &[]).await.exits(1).says("`Inner/Checked` with a command");
    lab.deploy(&outer, ALLOW).await.succeeds();
    assert_eq!(seen(&lab), "inner\n");
}

#[tokio::test]
async fn a_faulty_check_is_refused_before_any_change() {
    let lab = Lab::new().await;
    for (check, complaint) in [
        (json!({"Command": {"Fn::Sub": "echo ${Checked}"}}), "cannot be put into the shell line"),
        (json!({"Command": ["bash", "-ec", {"Fn::Sub": "echo ${AWS::Region}"}]}), "cannot be put into the shell line"),
        (json!({"Command": ["echo", {"Ref": "Dependent"}]}), "which it does not depend on"),
        (json!({"Command": []}), "needs a shell line"),
        (json!({"Comand": "true"}), "has no key `Comand`"),
        (json!({"Url": "/health"}), "starts with http://"),
        (json!({"Command": "true", "TimeoutSeconds": 0}), "from 1 to"),
    ] {
        lab.deploy(chain("one", check), ALLOW).await.exits(1).says(complaint);
    }
    assert_eq!(writes(&lab), Vec::<String>::new());
}
