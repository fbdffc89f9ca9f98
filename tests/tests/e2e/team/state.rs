//! Where the state is kept, and the commands that look after it.

use backstay_tests::{Lab, REGION};
use serde_json::json;

use super::{Team, column, finish, producer, setting};
use crate::stacks::{changes, failing, parameter, template};

#[tokio::test]
async fn bootstrap_makes_a_private_encrypted_versioned_bucket_and_is_safe_to_repeat() {
    let lab = Lab::new().await;
    let bucket = format!("backstay-state-{}-{REGION}", lab.account);
    let state = format!("s3://{bucket}");
    lab.deploy(setting("1"), &["--state", &state]).await.exits(1).says("backstay bootstrap");
    assert_eq!(lab.run(&["bootstrap"]).await.succeeds().stdout.trim(), state);
    lab.deploy(setting("1"), &["--state", &state]).await.succeeds();
    assert_eq!(lab.run(&["bootstrap", "--json"]).await.succeeds().json()["created"], false);
    changes(&lab.deploy(setting("1"), &["--state", &state]).await.succeeds(), &[]);

    let read = async |operation| lab.aws("s3", operation, json!({"Bucket": bucket})).await;
    assert_eq!(read("GetBucketVersioning").await["Status"], "Enabled");
    assert_eq!(read("GetPublicAccessBlock").await.to_string().matches("true").count(), 4);
    assert!(read("GetBucketEncryption").await.to_string().contains("AES256"));
    assert!(read("GetBucketPolicy").await.to_string().contains("aws:SecureTransport"));
}

#[tokio::test]
async fn credentials_for_another_account_are_refused() {
    let team = Team::new().await;
    team.ship(&setting("1"), &[]).await.succeeds();
    let stored = team.stored().await;
    assert!(stored.iter().all(|(key, _)| key.starts_with(&team.key(""))));

    // The emulator shares no bucket between accounts, so it is the identity that changes.
    let identity = "<GetCallerIdentityResponse><GetCallerIdentityResult><Account>999999999999</Account>\
        <Arn>arn:aws:iam::999999999999:root</Arn></GetCallerIdentityResult></GetCallerIdentityResponse>";
    team.proxy
        .on("sts:GetCallerIdentity")
        .always()
        .answer(backstay_tests::http::Response::new(200, "text/xml", identity));
    team.ship(&setting("2"), &[]).await.exits(1).says("999999999999").says(&team.account);
    for command in [&["destroy", "--yes"][..], &["rollback", "--to", "1"], &["commit"], &["state", "forget", "Setting"]]
    {
        team.ci(command).await.exits(1).says("999999999999");
    }
    assert_eq!(team.stored().await, stored);
}

#[tokio::test]
async fn only_state_on_a_ci_runners_disk_gets_a_warning() {
    let team = Team::new().await;
    for (version, ci, state, warns) in
        [("1", "true", team.state(), false), ("2", "false", "a".into(), false), ("3", "true", "a".into(), true)]
    {
        let stack = template(json!({"Setting": parameter(&format!("p{version}"), version)}));
        let run = finish(team.deploying(&stack, &["--state", &state]).env("CI", ci)).await.succeeds();
        assert_eq!(run.stderr.contains("CI runner's disk"), warns, "{run}");
    }
}

#[tokio::test]
async fn state_moves_to_s3_and_back_with_its_history_and_the_old_place_points_at_the_new() {
    let team = Team::new().await;
    let (s3, folder) = (team.state(), team.dir().join(".backstay"));
    let folder = super::text(&folder);
    team.deploy(setting("1"), &[]).await.succeeds();
    team.deploy(failing(&team, &setting("2")), &["--no-rollback"]).await.exits(4);
    team.stack(&["state", "migrate", &s3]).await.exits(1).says("unfinished");
    team.deploy(setting("2"), &[]).await.succeeds();

    team.stack(&["state", "migrate", &s3]).await.succeeds();
    team.deploy(setting("3"), &[]).await.exits(1).says(&s3);
    changes(&team.ship(&setting("3"), &[]).await.succeeds(), &[("Setting", "update")]);

    team.ci(&["state", "migrate", "--to", folder]).await.succeeds();
    team.ship(&setting("4"), &[]).await.exits(1).says(folder);
    assert_eq!(column(&team.ci(&["state", "list"]).await.json()["stacks"], "status"), json!(["moved"]));
    changes(&team.stack(&["rollback", "--to", "1"]).await.succeeds(), &[("Setting", "update")]);
    assert_eq!(column(&team.stack(&["history"]).await.json()["history"], "revision"), json!([1, null, 2, 3, 4]));
    team.stack(&["state", "verify"]).await.succeeds();
}

#[tokio::test]
async fn the_state_can_be_listed_shown_verified_and_made_to_forget() {
    let team = Team::new().await;
    for value in ["4", "3", "2", "1"] {
        team.ship(&setting(value), &[]).await.succeeds();
    }
    team.ship(&template(json!({"Other": parameter("other", "1")})), &["--stack-name", "second"]).await.succeeds();
    assert_eq!(column(&team.ci(&["state", "list"]).await.json()["stacks"], "stack"), json!(["lab", "second"]));
    let shown = team.ci(&["state", "show", "Setting"]).await.succeeds().json();
    assert_eq!(shown["resources"][0]["record"]["settings"]["properties"]["Value"], "1");
    team.ci(&["state", "show", "Seting"]).await.exits(1).says("Setting");

    team.ci(&["state", "forget", "Setting"]).await.succeeds();
    team.ci(&["destroy", "--yes"]).await.succeeds();
    team.holds(&["parameter other", "parameter setting"]).await;

    team.ci(&["state", "verify"]).await.succeeds();
    let old = team.key("log/000000000001.jsonl");
    team.aws("s3", "PutObject", json!({"Bucket": team.bucket, "Key": old, "Body": "e30K"})).await;
    team.ci(&["state", "verify"]).await.exits(1).says(&format!("{old}:1"));
    team.ci(&["outputs"]).await.succeeds();
}

#[tokio::test]
async fn importers_move_first_and_count_in_the_place_that_they_left() {
    let lab = Lab::new().await;
    lab.write("base.json", producer("one"));
    let base = async |args: &[&str]| lab.run(&[args, &["--stack-name", "base"]].concat()).await;
    base(&["deploy", "base.json"]).await.succeeds();
    lab.deploy(setting(json!({"Fn::ImportValue": "shared"})), &[]).await.succeeds();
    base(&["state", "migrate", "new"]).await.exits(1).says("move `lab` first");
    lab.stack(&["state", "migrate", "new"]).await.succeeds();
    base(&["destroy", "--yes"]).await.exits(1).says("`lab` imports it").says("state migrate");
    base(&["state", "migrate", "other"]).await.exits(1).says("`lab` has moved");
    base(&["state", "migrate", "new"]).await.succeeds();
    base(&["destroy", "--yes", "--state", "new"]).await.exits(1).says("`lab` imports it");
    lab.stack(&["destroy", "--yes", "--state", "new"]).await.succeeds();
    base(&["destroy", "--yes", "--state", "new"]).await.succeeds();
}

#[tokio::test]
async fn git_does_not_see_the_state_and_cannot_rewind_one_that_it_was_made_to_track() {
    let lab = Lab::new().await;
    let git = |args: &[&str]| {
        let mut command = std::process::Command::new("git");
        command.current_dir(lab.dir()).args(["-c", "user.name=ada", "-c", "user.email=ada@example.com"]);
        let output = command.args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    git(&["init"]);
    lab.deploy(setting("1"), &[]).await.succeeds();
    assert!(!git(&["status", "--porcelain"]).contains(".backstay"));
    git(&["add", "--force", super::text(&crate::stacks::journal_file(&lab))]);
    git(&["commit", "--message", "Track the state"]);
    lab.deploy(setting("2"), &[]).await.succeeds();
    git(&["checkout", "."]);
    lab.deploy(setting("1"), &[]).await.exits(1).says("lost its end");
    lab.stack(&["state", "verify"]).await.exits(1).says("lost its end");
}

#[tokio::test]
async fn a_journal_on_s3_that_lost_every_segment_is_no_new_stack() {
    let team = Team::new().await;
    team.ship(&setting("1"), &[]).await.succeeds();
    for (key, _) in team.stored().await.into_iter().filter(|(key, _)| key.contains("/log/")) {
        team.aws("s3", "DeleteObject", json!({"Bucket": team.bucket, "Key": key})).await;
    }
    team.ship(&setting("2"), &[]).await.exits(1).says("lost its end").says("lease.json");
    team.ci(&["state", "verify"]).await.exits(1).says("lost its end");
}
