//! What people see: plans, progress and summaries, in a log and on a terminal.
//! `EXPECTORATE=overwrite` rewrites the snapshots.

mod live;

use backstay_tests::{Lab, Run, Spawned, repository};
use regex_lite::Regex;
use serde_json::{Value, json};

const DEPLOY: [&str; 4] = ["deploy", "template.yaml", "--stack-name", "lab"];
const PLAN: [&str; 4] = ["plan", "template.yaml", "--stack-name", "lab"];

#[track_caller]
fn matches_snapshot(lab: &Lab, name: &str, text: &str) {
    let path = repository(&format!("tests/tests/e2e/terminal/{name}.txt"));
    expectorate::assert_contents(path, &text.replace(&lab.account, "111122223333"));
}

async fn run_with(lab: &Lab, args: &[&str], environment: &[(&str, &str)]) -> Run {
    Spawned::start(lab.command(args).envs(environment.iter().copied())).wait().await
}

async fn about_to_change() -> Lab {
    let lab = Lab::new().await;
    lab.deploy(include_str!("before.yaml"), &[]).await.succeeds();
    lab.write("template.yaml", include_str!("after.yaml"));
    lab
}

fn parameter(value: impl Into<Value>) -> Value {
    json!({"Type": "AWS::SSM::Parameter", "Properties": {"Type": "String", "Value": value.into()}})
}

#[tokio::test]
async fn a_plan_sets_apart_access_data_loss_and_what_cannot_be_undone() {
    let lab = about_to_change().await;
    matches_snapshot(&lab, "plan", &lab.run(&PLAN).await.succeeds().stdout);
    let narrow = run_with(&lab, &PLAN, &[("BACKSTAY_COLUMNS", "40")]).await.succeeds().stdout;
    let columns = |line: &str| line.chars().map(|each| if each.is_ascii() { 1 } else { 2 }).sum::<usize>();
    assert!(narrow.lines().all(|line| columns(line) <= 40), "{narrow}");
    // The account's digits can be on two lines, but there are always twelve.
    matches_snapshot(&lab, "plan-40", &Regex::new(r"\d").unwrap().replace_all(&narrow, "0"));

    let plan = lab.stack(&["plan", "template.yaml"]).await.succeeds().json();
    let ids =
        |section: &str| plan[section].as_array().unwrap().iter().map(|each| each["id"].clone()).collect::<Value>();
    assert_eq!([ids("dataLoss"), ids("irreversible")], [json!(["Jobs", "Audit"]), json!(["Jobs", "Audit"])]);
    let trust = plan["access"].as_array().unwrap().iter().find(|each| each["property"] == "AssumeRolePolicyDocument");
    assert_eq!(trust.unwrap()["principals"], json!(["Service:ec2.amazonaws.com"]));
}

#[tokio::test]
async fn a_log_has_timestamps_and_its_summary_does_not_count_what_is_retained_as_deleted() {
    let lab = about_to_change().await;
    let run = lab.run(&[&DEPLOY[..], &["--allow-data-loss"]].concat()).await.succeeds();
    let line = Regex::new(r"(?m)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ +\d+\.\ds updated Notice  notice$").unwrap();
    assert!(line.is_match(&run.stderr) && !run.stderr.contains('\x1b'), "{run}");
    matches_snapshot(&lab, "summary", &run.stderr[run.stderr.find("Deployed").unwrap()..]);

    let lab = about_to_change().await;
    lab.run(&[&DEPLOY[..], &["--allow-data-loss", "--no-commit"]].concat()).await.succeeds();
    lab.run(&["commit"]).await.succeeds().says("1 retained").says("still in the account: Archive.");
}

#[tokio::test]
async fn what_was_deleted_by_hand_is_not_said_to_be_retained() {
    let lab = Lab::new().await;
    lab.deploy(include_str!("before.yaml"), &[]).await.succeeds();
    lab.aws("logs", "DeleteLogGroup", json!({"logGroupName": "audit"})).await;
    let run = lab.run(&["drift", "--revert"]).await.succeeds().says("created Audit");
    assert!(!run.stderr.to_lowercase().contains("retained"), "{run}");
}

#[tokio::test]
async fn escape_codes_and_bidi_controls_are_shown_and_not_obeyed() {
    let (lab, odd) = (Lab::new().await, "a\x1b[2J\u{9b}1m\u{202e}\r\x7fz");
    let template = |value: &str| json!({"Resources": {"Odd": parameter(value)}, "Outputs": {"Odd": {"Value": value}}});
    let coloured = async |args: &[&str]| {
        let run = run_with(&lab, args, &[("NO_COLOR", ""), ("CLICOLOR_FORCE", "1")]).await;
        let all = [&*run.stdout, &run.stderr].concat();
        assert!(!all.contains("\x1b[2J") && !all.contains(['\u{9b}', '\u{202e}', '\r', '\x7f']), "{all:?}");
        run
    };
    lab.deploy(template("plain"), &[]).await.succeeds();
    lab.write("template.yaml", template(odd));
    let verify = ["--verify", r"printf 'child \033[2Jsays\n'"];
    coloured(&[&DEPLOY[..], &verify].concat()).await.succeeds().says(r"\u{202e}").says("child says").says("\x1b[1m");
    assert_eq!(coloured(&["outputs", "--json"]).await.output("Odd"), odd);
    coloured(&["outputs"]).await.succeeds().says(r"a\u{1b}[2J");
    coloured(&["state", "show"]).await.succeeds();

    lab.write("template.yaml", template("next"));
    let refusal = backstay_tests::http::Response::json_error(400, "Refused", odd);
    lab.proxy.on("ssm:PutParameter").answer(refusal);
    coloured(&DEPLOY).await.exits(1).says(r"a\u{1b}[2J");
    coloured(&["events"]).await.succeeds();
    lab.write("template.yaml", "Resources:\n  Odd: {Type: Nonesuch} # \u{202e} hidden\n");
    coloured(&["validate", "template.yaml"]).await.exits(1).says(r"# \u{202e} hidden");
}

#[tokio::test]
async fn a_deploy_outlives_its_reader() {
    let lab = Lab::new().await;
    lab.write("template.yaml", json!({"Resources": {"One": parameter("1")}, "Outputs": {"One": {"Value": "1"}}}));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = lab.command(&DEPLOY);
    let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap().wait().await.unwrap();
    assert_eq!(status.code(), Some(0));
    lab.run(&PLAN).await.succeeds().says("No changes.");
}
