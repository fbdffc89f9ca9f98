//! `backstay.toml`, the environment and flags.

use serde_json::json;

use super::{Team, column, finish, setting};
use crate::stacks::{parameter, template, trust, value_of, with};

#[tokio::test]
async fn flags_beat_the_environment_which_beats_the_file_except_for_its_region() {
    let team = Team::new().await;
    let stack = parameter("", json!({"Fn::Sub": "${Size} ${Colour}"}));
    let mut stack = with(
        template(json!({"Setting": stack})),
        "Parameters",
        json!({"Size": {"Type": "Number"}, "Colour": {"Type": "String"}}),
    );
    stack["Resources"]["Setting"]["Properties"]["Name"] = json!({"Ref": "AWS::StackName"});
    team.write("infra/app.json", stack);
    let file = format!(
        "template = 'infra/app.json'\nparameters = {{ Size = 1, Colour = 'red' }}\n\
         [env.prod]\nstack_name = 'from-file'\nstate = '{}'\nregion = 'eu-west-1'\nparameters.Size = 9\ntags.team = 'shop'",
        team.state()
    );
    team.write("backstay.toml", file);
    team.run(&["deploy"]).await.exits(2).says("--env with one of: prod");
    team.run(&["deploy", "--env", "prd"]).await.exits(2).says("prod");

    let deploy = |flags: &[&str]| team.command(&[&["deploy", "--env", "prod"], flags].concat());
    let unset = [("BACKSTAY_STACK_NAME", ""), ("BACKSTAY_STATE", ""), ("BACKSTAY_LOCK_TIMEOUT", "")];
    finish(deploy(&[]).envs(unset)).await.succeeds();
    finish(deploy(&["--region=us-east-1"]).env("BACKSTAY_STACK_NAME", "from-env")).await.succeeds();
    finish(
        deploy(&["--stack-name", "from-flag", "-pColour=blue", "--region=us-east-1"])
            .env("BACKSTAY_STACK_NAME", "from-env"),
    )
    .await
    .succeeds();

    let stacks = team.ci(&["state", "list"]).await.json()["stacks"].take();
    assert_eq!(column(&stacks, "stack"), json!(["from-file", "from-env", "from-flag"]));
    assert_eq!(column(&stacks, "region"), json!(["eu-west-1", "us-east-1", "us-east-1"]));
    assert_eq!([value_of(&team, "from-env").await, value_of(&team, "from-flag").await], ["9 red", "9 blue"]);
    let tags =
        team.aws("ssm", "ListTagsForResource", json!({"ResourceType": "Parameter", "ResourceId": "from-env"})).await;
    assert!(tags["TagList"].as_array().unwrap().contains(&json!({"Key": "team", "Value": "shop"})));

    for mistake in ["stack-name = 'a'", "parameters.Python = { a = 1 }", "lock_timeout = 'soon'"] {
        team.write("backstay.toml", format!("\n{mistake}"));
        team.run(&["deploy"]).await.exits(1).says("backstay.toml:2");
    }
}

#[tokio::test]
async fn a_role_is_assumed_once_and_signs_every_other_call() {
    let team = Team::new().await;
    let role = json!({"RoleName": "deployer", "AssumeRolePolicyDocument": trust().to_string()});
    let role = team.aws("iam", "CreateRole", role).await["Role"]["Arn"].take();
    team.ship(&setting("1"), &["--role-arn", role.as_str().unwrap()]).await.succeeds();
    let own_key = format!("Credential={}/", team.account);
    let mut calls = team.proxy.calls("*");
    calls.retain(|call| call.request.header("authorization").unwrap().contains(&own_key));
    assert_eq!(
        calls.iter().map(|call| call.request.form("RoleArn")).collect::<Vec<_>>(),
        [role.as_str().map(str::to_owned)]
    );
    assert_eq!(value_of(&team, "setting").await, "1");
}

#[tokio::test]
async fn numbers_and_dates_in_the_file_keep_their_spelling() {
    let team = Team::new().await;
    let stack = with(setting(json!({"Ref": "Words"})), "Parameters", json!({"Words": {"Type": "String"}}));
    team.write("template.yaml", stack);
    team.write("backstay.toml", "lock_timeout = 5\nparameters.Words = [3.10, 1e3, 2026-01-02, 0x1F, true]");
    team.stack(&["deploy"]).await.succeeds();
    assert_eq!(value_of(&team, "setting").await, "3.10,1e3,2026-01-02,0x1F,true");
}

#[tokio::test]
async fn an_error_in_a_settings_file_gives_its_place_and_no_value() {
    let team = Team::new().await;
    team.write("template.yaml", setting("1"));
    for (file, mistake) in [
        ("backstay.toml", "parameters = { Password = 'hunter2', Size = { a = 1 } }"),
        ("backstay.toml", "parameters.Password = hunter2"),
        ("backstay.toml", "parameters.Password = \"hunter2"),
        ("backstay.toml", "parameters = 'Password=hunter2'"),
        ("backstay.toml", "parameter = { Password = 'hunter2' }"),
        ("backstay.toml", "readiness.Setting.url = 'user:hunter2@host'"),
        ("samconfig.toml", "default.deploy.parameters.parameter_overrides = \"Password=\"hunter2\"\""),
    ] {
        team.write(file, format!("\n{mistake}"));
        for flags in [&["plan"][..], &["plan", "--json"]] {
            let run = team.run(flags).await.exits(1).says(&format!("{file}:2:"));
            assert!(!run.to_string().contains("hunter2"), "{run}");
        }
        team.write(file, "");
    }
}
