//! A command reaches only the stacks that it is pointed at.

use std::process::Command;

use backstay_journal::{Event, Record};
use backstay_tests::http::Response;
use backstay_tests::{Lab, REGION, Run, Spawned};
use serde_json::{Value, json};

use crate::stacks::{parameter, template};

/// A parameter whose name is that of its stack.
fn note(id: &str) -> Value {
    let mut note = parameter("", "text");
    note["Properties"]["Name"] = json!({"Ref": "AWS::StackName"});
    template(json!({id: note}))
}

/// Runs in a folder, on a state that lies in no project.
async fn shared(lab: &Lab, folder: &str, args: &[&str]) -> Run {
    let mut command = lab.command(args);
    command.current_dir(lab.dir().join(folder)).env("BACKSTAY_STATE", lab.dir().join("states/shared"));
    Spawned::start(&mut command).wait().await
}

/// The names of the stacks that have their parameter, of those that are asked for.
async fn alive<'a>(lab: &Lab, names: &[&'a str]) -> Vec<&'a str> {
    let mut found = Vec::new();
    for name in names {
        found.extend(lab.try_aws("ssm", "GetParameter", json!({"Name": name})).await.ok().map(|_| *name));
    }
    found
}

/// The last release wrote no such record. One that changes nothing keeps the numbers in order.
fn erase_origin(lab: &Lab, state: &str, name: &str) {
    let journal = format!("{state}/{}/{REGION}/{name}/journal.jsonl", lab.account);
    let mut lines = Vec::new();
    for line in std::fs::read_to_string(lab.dir().join(&journal)).unwrap().lines() {
        let mut record: Record = serde_json::from_str(line).unwrap();
        if matches!(record.event, Event::Sourced(_)) {
            record.event = Event::Relocated { to: None };
        }
        lines.extend(record.encode());
    }
    lab.write(&journal, String::from_utf8(lines).unwrap());
}

fn git(lab: &Lab, folder: &str, args: &[&str]) {
    let output = Command::new("git").args(args).current_dir(lab.dir().join(folder)).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn assemble(lab: &Lab, folder: &str, names: &[&str], stage: Option<&str>) {
    let mut artifacts = json!({});
    for name in names {
        lab.write(&format!("{folder}/{name}.json"), note("Note"));
        let properties = json!({"templateFile": format!("{name}.json")});
        let path = if folder.ends_with("stage") { format!("Prod/{name}") } else { (*name).to_owned() };
        artifacts[name] = json!({"type": "aws:cloudformation:stack", "displayName": path, "properties": properties});
    }
    if let Some(stage) = stage {
        artifacts["stage"] = json!({"type": "cdk:cloud-assembly", "properties": {"directoryName": stage}});
    }
    lab.write(&format!("{folder}/manifest.json"), json!({"version": "36.0.0", "artifacts": artifacts}));
}

#[tokio::test]
async fn all_is_narrowed_by_environment_and_region() {
    let lab = Lab::new().await;
    lab.write("template.json", note("Note"));
    lab.write("backstay.toml", "[env.dev]\nstack_name = 'dev'\n[env.prod]\nstack_name = 'prod'");
    for flags in [&["--env", "prod"][..], &["--env", "dev"], &["--env", "dev", "--stack-name", "preview"]] {
        lab.run(&[&["deploy"], flags].concat()).await.succeeds();
    }
    let names = ["dev", "preview", "prod"];
    lab.run(&["destroy", "--all", "--yes"]).await.exits(1).says("pass --env prod");
    lab.run(&["destroy", "--all", "--yes", "--env", "dev", "--region", "eu-west-1"]).await.succeeds();
    assert_eq!(alive(&lab, &names).await, names);
    lab.run(&["destroy", "--all", "--yes", "--env", "dev"]).await.succeeds();
    assert_eq!(alive(&lab, &names).await, ["prod"]);
}

#[tokio::test]
async fn a_shared_state_keeps_projects_apart() {
    let lab = Lab::new().await;
    for file in ["billing/template.json", "shop/template.json", "shop/src/code.txt", "elsewhere/readme"] {
        lab.write(file, note("Note"));
    }
    shared(&lab, "billing", &["deploy"]).await.succeeds();
    for command in [&["destroy", "--yes"][..], &["destroy", "--all", "--yes"]] {
        shared(&lab, "shop", command).await.succeeds().says("for this project");
        shared(&lab, "elsewhere", command).await.exits(1).says("--stack-name billing");
    }
    for command in [&["protect"][..], &["gc"], &["unlock"], &["state", "forget", "Note"], &["drift", "--revert"]] {
        shared(&lab, "shop", command).await.exits(1).says("for this project");
    }
    shared(&lab, "elsewhere", &["resources", "--all"]).await.succeeds().says("billing");

    shared(&lab, "shop", &["deploy"]).await.succeeds();
    std::fs::rename(lab.dir().join("shop"), lab.dir().join("store")).unwrap();
    shared(&lab, "store", &["deploy"]).await.exits(1).says("--stack-name shop");
    shared(&lab, "store/src", &["destroy", "--all", "--yes"]).await.succeeds();
    assert_eq!(alive(&lab, &["billing", "shop", "store"]).await, ["billing"]);
}

#[tokio::test]
async fn a_defaulted_name_is_for_one_source_in_any_checkout() {
    let lab = Lab::new().await;
    let checkouts = [
        ("laptop", "git@example.com:acme/shop.git"),
        ("runner", "https://ci:hunter2@example.com/acme/shop"),
        ("rival", "https://example.com/acme/billing"),
    ];
    for (folder, remote) in checkouts {
        lab.write(&format!("{folder}/infra/template.json"), note("Note"));
        git(&lab, folder, &["init"]);
        git(&lab, folder, &["remote", "add", "origin", remote]);
    }
    lab.write("runner/infra/other.json", note("Other"));
    shared(&lab, "runner", &["deploy", "infra"]).await.succeeds();
    shared(&lab, "laptop/infra", &["deploy"]).await.succeeds();
    for command in ["plan", "deploy"] {
        shared(&lab, "rival", &[command, "infra"]).await.exits(1).says("example.com/acme/shop").says("--stack-name");
        shared(&lab, "runner", &[command, "infra/other.json"]).await.exits(1).says("--stack-name");
    }
    let journal = lab.dir().join(format!("states/shared/{}/{REGION}/infra/journal.jsonl", lab.account));
    assert!(!std::fs::read_to_string(journal).unwrap().contains("hunter2"));
    git(&lab, "laptop", &["remote", "set-url", "origin", "git@work-alias:acme/shop.git"]);
    git(&lab, "laptop", &["remote", "rename", "origin", "upstream"]);
    shared(&lab, "laptop", &["destroy", "--yes"]).await.succeeds();
    assert!(alive(&lab, &["infra"]).await.is_empty());
}

#[tokio::test]
async fn a_first_deploy_looks_for_a_twin() {
    let lab = Lab::new().await;
    let queue = template(json!({"Jobs": {"Type": "AWS::SQS::Queue"}}));
    lab.deploy(&queue, &[]).await.succeeds();
    lab.proxy.clear();
    let plan = lab.stack(&["plan"]).await.succeeds().json();
    assert_eq!([&plan["account"], &plan["region"]], [lab.account.as_str(), REGION]);
    assert!(lab.proxy.calls("cloudformation:DescribeStacks").is_empty());
    lab.stack(&["plan", "--region", "eu-west-1"]).await.succeeds().says(&format!("pass --region {REGION}"));
    lab.stack(&["plan", "--state", "lost"]).await.succeeds().says("has its tags");

    lab.run(&["plan", "--stack-name", "theirs", "--out", "saved.plan"]).await.succeeds();
    let cloudformation = aws_sdk_cloudformation::Client::new(&lab.config());
    cloudformation.create_stack().stack_name("theirs").template_body(queue.to_string()).send().await.unwrap();
    lab.run(&["deploy", "--stack-name", "theirs"]).await.exits(1).says("import --from-cloudformation theirs");
    lab.run(&["deploy", "--plan", "saved.plan"]).await.exits(1).says("import --from-cloudformation theirs");
    lab.proxy.on("cloudformation:DescribeStacks").always().answer(Response::query_error(403, "AccessDenied", "no"));
    lab.run(&["deploy", "--stack-name", "new"]).await.succeeds().says("not known whether CloudFormation");
}

#[tokio::test]
async fn samconfig_is_obeyed_or_refused() {
    let lab = Lab::new().await;
    lab.write("infra/app.json", note("Note"));
    let set = |more: &str| {
        let settings = format!("stack_name: shop, template_file: infra/app.json, {more}");
        lab.write("samconfig.yaml", format!("version: 0.1\ndefault:\n  deploy:\n    parameters: {{{settings}}}"));
    };
    set("region: eu-west-1");
    assert_eq!(lab.run(&["plan", "--json"]).await.succeeds().json()["region"], "eu-west-1");
    set("no_execute_changeset: true");
    lab.run(&["deploy", "--yes"]).await.succeeds().says("only plans");
    set("role_arn: 'arn:aws:iam::111122223333:role/narrow'");
    lab.run(&["deploy"]).await.exits(1).says("`role_arn`");
    set("confirm_changeset: true");
    lab.run(&["deploy"]).await.exits(1).says("not approved");
    assert!(alive(&lab, &["shop"]).await.is_empty());
    lab.run(&["deploy", "--no-confirm-changeset"]).await.succeeds();
    assert_eq!(alive(&lab, &["shop"]).await, ["shop"]);
}

#[tokio::test]
async fn an_app_keeps_to_its_top_level_and_names_what_left_it() {
    let lab = Lab::new().await;
    let names = ["One", "Two", "Staged"];
    lab.write("cdk.json", json!({"app": "cdk.out", "requireApproval": "any-change"}));
    assemble(&lab, "cdk.out/stage", &["Staged"], None);
    assemble(&lab, "cdk.out", &["One", "Two"], Some("stage"));
    lab.run(&["deploy", "--all"]).await.exits(1).says("not approved");
    for choice in ["--all", "*"] {
        lab.run(&["deploy", choice, "--yes"]).await.succeeds();
    }
    assert_eq!(alive(&lab, &names).await, ["One", "Two"]);
    lab.run(&["deploy", "Prod/*", "--require-approval", "never"]).await.succeeds();

    assemble(&lab, "cdk.out", &["One"], Some("stage"));
    lab.run(&["deploy", "--all"]).await.succeeds().says("destroy --stack-name Two");
    lab.run(&["destroy", "--all", "--yes"]).await.succeeds().says("--stack-name Staged").says("--stack-name Two");
    assert_eq!(alive(&lab, &names).await, ["Two", "Staged"]);
}

#[tokio::test]
async fn a_stack_with_no_record_of_its_project_gets_one_from_a_deploy_that_changes_nothing() {
    let lab = Lab::new().await;
    lab.write("shop/template.json", note("Note"));
    lab.write("shop/other.json", note("Other"));
    for name in ["shop", "extra"] {
        shared(&lab, "shop", &["deploy", "--stack-name", name]).await.succeeds();
        erase_origin(&lab, "states/shared", name);
    }
    shared(&lab, "shop", &["deploy", "other.json"]).await.exits(1).says("none of this template's resources");
    shared(&lab, "shop", &["destroy", "--all", "--yes"]).await.succeeds().says("--stack-name extra");
    assert_eq!(alive(&lab, &["shop", "extra"]).await, ["extra"]);
    shared(&lab, "shop", &["destroy", "--yes"]).await.exits(1).says("no record of its project");
    shared(&lab, "shop", &["deploy", "--stack-name", "extra"]).await.succeeds().says("No changes");
    shared(&lab, "shop", &["destroy", "--yes"]).await.succeeds();
    assert!(alive(&lab, &["extra"]).await.is_empty());
}

#[tokio::test]
async fn a_stack_stays_in_its_environment() {
    let lab = Lab::new().await;
    lab.write("shop/template.json", note("Note"));
    lab.write("shop/backstay.toml", "[env.dev]\n[env.prod]");
    shared(&lab, "shop", &["deploy", "--env", "prod"]).await.succeeds();
    shared(&lab, "shop", &["deploy", "--env", "dev"]).await.exits(1).says("deployed with `--env prod`");

    lab.write("mail/template.json", note("Note"));
    lab.write("mail/backstay.toml", "stack_name = 'dev'\n[env.prod]\nstack_name = 'prod'");
    for flags in [&[][..], &["--env", "prod"], &["--stack-name", "prod"]] {
        shared(&lab, "mail", &[&["deploy"], flags].concat()).await.succeeds();
    }
    shared(&lab, "mail", &["destroy", "--all", "--yes"]).await.succeeds().says("pass --env prod");
    assert_eq!(alive(&lab, &["shop", "dev", "prod"]).await, ["shop", "prod"]);
}

#[tokio::test]
async fn a_folder_below_the_settings_reaches_no_stack_unnamed() {
    let lab = Lab::new().await;
    lab.write("shop/template.json", note("Note"));
    lab.write("shop/backstay.toml", "stack_name = 'dev'");
    lab.write("shop/src/code.txt", "");
    shared(&lab, "shop", &["deploy", "--stack-name", "prod"]).await.succeeds();
    shared(&lab, "shop/src", &["destroy", "--yes"]).await.exits(1).says("--stack-name prod");
    assert_eq!(alive(&lab, &["prod"]).await, ["prod"]);
}

#[tokio::test]
async fn an_assembly_from_outside_is_rolled_back_from_the_project_that_deployed_it() {
    let lab = Lab::new().await;
    lab.write("shop/cdk.json", json!({"app": "cdk.out"}));
    assemble(&lab, "shop/cdk.out", &["One"], None);
    assemble(&lab, "artifact", &["One"], None);
    shared(&lab, "shop", &["deploy", "../artifact", "--no-commit"]).await.succeeds();
    shared(&lab, "shop", &["rollback", "--uncommitted"]).await.succeeds();
    assert!(alive(&lab, &["One"]).await.is_empty());
}

#[tokio::test]
async fn a_stack_with_no_record_of_its_environment_is_read_but_must_be_named_to_be_changed() {
    let lab = Lab::new().await;
    lab.write("template.json", note("Note"));
    let section = |name: &str, stack: &str| format!("[{name}.deploy.parameters]\nstack_name = '{stack}'\n");
    lab.write("samconfig.toml", format!("version = 0.1\n{}{}", section("default", "dev"), section("prod", "prod")));
    for (name, flags) in [("dev", &["deploy"][..]), ("prod", &["deploy", "--env", "prod"])] {
        lab.run(flags).await.succeeds();
        erase_origin(&lab, ".backstay", name);
    }
    lab.run(&["destroy", "--all", "--yes"]).await.succeeds().says("--stack-name prod");
    assert_eq!(alive(&lab, &["dev", "prod"]).await, ["prod"]);

    lab.write("app/cdk.json", json!({"app": "cdk.out"}));
    lab.write("app/backstay.toml", "[env.dev]\n[env.prod]");
    assemble(&lab, "app/cdk.out", &["Live"], None);
    shared(&lab, "app", &["deploy", "--env", "prod"]).await.succeeds();
    erase_origin(&lab, "states/shared", "Live");
    shared(&lab, "app", &["destroy", "--all", "--yes", "--env", "dev"]).await.exits(1).says("--stack-name Live");
    lab.aws("ssm", "PutParameter", json!({"Name": "Live", "Value": "by hand", "Overwrite": true})).await;
    shared(&lab, "app", &["drift", "--all", "--env", "prod"]).await.exits(3);
}
