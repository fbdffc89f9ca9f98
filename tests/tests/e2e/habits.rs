//! Command lines written for the AWS CLI, SAM, the CDK and cdkd.

use backstay_tests::Lab;
use serde_json::{Value, json};

use crate::stacks::{failing, parameter, queue, resource, template, trust, with};

fn greeter() -> Value {
    let text = json!({"Fn::Sub": "${Greeting} ${Name}"});
    json!({
        "Parameters": {"Greeting": {"Type": "String"}, "Name": {"Type": "String", "Default": "world"}},
        "Resources": {"Note": parameter("note", text.clone())},
        "Outputs": {"Text": {"Value": text}},
    })
}

fn role(actions: &[&str]) -> Value {
    let document =
        json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": actions, "Resource": "*"}]});
    let policies = json!([{"PolicyName": "own", "PolicyDocument": document}]);
    resource("IAM::Role", json!({"AssumeRolePolicyDocument": trust(), "Policies": policies}))
}

fn read_json(lab: &Lab, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(lab.dir().join(name)).unwrap()).unwrap()
}

async fn line(lab: &Lab, line: &str) -> backstay_tests::Run {
    lab.stack(&line.split(' ').collect::<Vec<_>>()).await
}

#[tokio::test]
async fn a_line_of_the_aws_cli_deploys_with_its_parameters_and_tags() {
    let lab = Lab::new().await;
    lab.write("infra.cfn", greeter());
    let parameters = json!({"Greeting": "hello", "Name": "ada", "Other": "hunter2"});
    lab.write("prod.json", json!({"Parameters": parameters, "Tags": {"team": "web", "tier": "old"}}));
    let deploy = "deploy --template-file infra.cfn --parameter-overrides file://prod.json Name=bob --tags tier=gold \
                  --capabilities CAPABILITY_IAM CAPABILITY_AUTO_EXPAND --no-fail-on-empty-changeset --strict-getatt";
    let planned = line(&lab, &format!("{deploy} --no-execute-changeset")).await.succeeds();
    assert_eq!(planned.actions()["Note"], "create");
    assert!(!lab.dir().join(".backstay").exists());

    let deployed = line(&lab, deploy).await.succeeds().says("`Other`, which is no parameter");
    assert_eq!(deployed.output("Text"), "hello bob");
    assert!(!deployed.to_string().contains("hunter2"));
    let tags = lab.aws("ssm", "ListTagsForResource", json!({"ResourceType": "Parameter", "ResourceId": "note"})).await;
    for (key, value) in [("team", "web"), ("tier", "gold")] {
        assert!(tags["TagList"].as_array().unwrap().contains(&json!({"Key": key, "Value": value})), "{tags}");
    }
    assert!(line(&lab, deploy).await.succeeds().actions().is_empty());
}

#[tokio::test]
async fn overrides_stand_between_the_settings_and_the_parameter_flag() {
    let lab = Lab::new().await;
    lab.write("backstay.toml", "parameters = { Greeting = 'file', Name = 'file' }");
    let flags = ["-p", "Name=flag", "--parameter-overrides", "Greeting='good day' Name=override"];
    assert_eq!(lab.deploy(greeter(), &flags).await.succeeds().output("Text"), "good day flag");
    let flags = ["--parameter-overrides", "ParameterKey=Greeting,UsePreviousValue=true"];
    assert_eq!(lab.deploy(greeter(), &flags).await.succeeds().output("Text"), "good day file");
    lab.deploy(greeter(), &["--parameter-overrides", "file://absent.json"]).await.exits(1).says("absent.json");
}

#[tokio::test]
async fn an_empty_deploy_fails_only_when_asked_to() {
    let (lab, fail) = (Lab::new().await, "--fail-on-empty-changeset");
    let plain = template(json!({"Note": parameter("note", "1")}));
    lab.deploy(&plain, &[fail, "--dry-run"]).await.succeeds();
    lab.deploy(&plain, &[fail]).await.succeeds();
    lab.deploy(&plain, &[fail]).await.exits(1).says("no changes to deploy");
    lab.deploy(&plain, &[fail, "--dry-run"]).await.exits(1).says("no changes to deploy");
    lab.deploy(&plain, &[fail, "--no-fail-on-empty-changeset"]).await.succeeds();
    lab.deploy(&plain, &["--no-fail-on-empty-changeset", fail]).await.exits(1);
    lab.deploy(with(plain, "Outputs", json!({"New": {"Value": "1"}})), &[fail]).await.succeeds();
}

#[tokio::test]
async fn capabilities_that_are_given_must_suffice() {
    let lab = Lab::new().await;
    let mut stack = template(json!({"Role": role(&["sqs:SendMessage"])}));
    lab.deploy(&stack, &["--capabilities", "CAPABILITY_AUTO_EXPAND"]).await.exits(1).says("add CAPABILITY_IAM");
    stack["Resources"]["Role"]["Properties"]["RoleName"] = "worker".into();
    lab.deploy(&stack, &["--capabilities", "CAPABILITY_IAM"]).await.exits(1).says("add CAPABILITY_NAMED_IAM");
    assert!(lab.try_aws("iam", "GetRole", json!({"RoleName": "worker"})).await.is_err());
    lab.deploy(&stack, &["--capabilities", "CAPABILITY_IAM,CAPABILITY_NAMED_IAM"]).await.succeeds();
    lab.deploy(&stack, &["--capabilities", "IAM"]).await.exits(2);
}

#[tokio::test]
async fn a_plan_that_needs_approval_is_refused_without_a_terminal() {
    let lab = Lab::new().await;
    let (any, broadening) = (["--require-approval", "any-change"], ["--require-approval", "broadening"]);
    let mut stack = template(json!({"Queue": queue("jobs")}));
    lab.deploy(&stack, &any).await.exits(1).says("was not approved");
    lab.deploy(&stack, &["--confirm-changeset"]).await.exits(1).says("was not approved");
    assert_eq!(lab.deploy(&stack, &broadening).await.succeeds().actions()["Queue"], "create");
    lab.deploy(&stack, &any).await.succeeds();

    stack["Resources"]["Role"] = role(&["sqs:SendMessage"]);
    lab.deploy(&stack, &broadening).await.exits(1).says("widens access");
    assert_eq!(
        lab.deploy(&stack, &[&broadening[..], &["--yes"]].concat()).await.succeeds().actions()["Role"],
        "create"
    );
    stack["Resources"]["Role"] = role(&["sqs:SendMessage", "sqs:PurgeQueue"]);
    lab.deploy(&stack, &broadening).await.exits(1).says("widens access");
    line(&lab, "plan template.yaml --out plan.json").await.succeeds();
    line(&lab, "deploy --plan plan.json --require-approval broadening").await.exits(1).says("widens access");
    lab.deploy(&stack, &["--require-approval", "never"]).await.succeeds();

    stack["Resources"]["Role"] = role(&["sqs:PurgeQueue"]);
    assert_eq!(lab.deploy(&stack, &broadening).await.succeeds().actions()["Role"], "update");
}

#[tokio::test]
async fn a_run_that_was_left_failed_is_undone_later() {
    let lab = Lab::new().await;
    let value = async || lab.aws("ssm", "GetParameter", json!({"Name": "note"})).await["Parameter"]["Value"].clone();
    lab.deploy(template(json!({"Note": parameter("note", "1")})), &[]).await.succeeds();
    let broken = failing(&lab, &template(json!({"Note": parameter("note", "2")})));
    lab.deploy(&broken, &["--disable-rollback", "--no-disable-rollback"]).await.exits(1);
    lab.deploy(&broken, &["--disable-rollback", "--outputs-file", "outputs.json"]).await.exits(4);
    assert_eq!(value().await, "2");
    assert!(!lab.dir().join("outputs.json").exists());
    assert_eq!(lab.run(&["force-unlock", "lab", "--json"]).await.succeeds().json()["locked"], false);
    lab.run(&["force-unlock", "other"]).await.exits(1).says("no stack `other`");
    line(&lab, "rollback --revert-failed").await.succeeds();
    assert_eq!(value().await, "1");
}

#[tokio::test]
async fn an_app_is_a_command_or_an_assembly_and_its_outputs_go_to_a_file() {
    let lab = Lab::new().await;
    let artifact = |file: &str| json!({"type": "aws:cloudformation:stack", "properties": {"templateFile": file}});
    let artifacts = json!({"Front": artifact("front.json"), "Back": artifact("back.json")});
    lab.write("built/manifest.json", json!({"version": "36.0.0", "artifacts": artifacts}));
    lab.write("built/front.json", greeter());
    lab.write("built/back.json", template(json!({"Queue": queue("jobs")})));
    let app = r#"cp built/* "$CDK_OUTDIR" && echo "$CDK_CONTEXT_JSON" > context.json"#;
    let flags = ["--context", "stage=prod", "--parameters", "Front:Greeting=hi", "-O", "out/outputs.json", "--json"];
    let deployed = lab.run(&[&["deploy", "--app", app, "Front"], &flags[..]].concat()).await.succeeds();
    assert_eq!(deployed.actions().into_keys().collect::<Vec<_>>(), ["Note"]);
    assert_eq!(read_json(&lab, "context.json")["stage"], "prod");
    assert_eq!(read_json(&lab, "out/outputs.json"), json!({"Front": {"Text": "hi world"}}));

    lab.run(&["deploy", "--app", "built", "--all", "-O", "out"]).await.exits(1).says("out cannot be written");
    let flags = ["--all", "-O", "out/outputs.json", "--json", "--parameter-overrides", "Name=ada"];
    let deployed = lab.run(&[&["deploy", "--app", "built"], &flags[..]].concat()).await.succeeds();
    assert_eq!(deployed.actions()["Queue"], "create");
    assert_eq!(read_json(&lab, "out/outputs.json"), json!({"Front": {"Text": "hi ada"}}));
    lab.run(&["validate", "--app", "exit 7"]).await.exits(1).says("from --app");
}

#[tokio::test]
async fn completions_and_man_pages_need_no_settings() {
    let lab = Lab::new().await;
    lab.write("backstay.toml", "not toml");
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        lab.run(&["completions", shell]).await.succeeds().says("require-approval");
    }
    lab.run(&["man", "--out", "man/man1"]).await.succeeds().says("backstay-state-move.1");
    let page = std::fs::read_to_string(lab.dir().join("man/man1/backstay-deploy.1")).unwrap();
    assert!(page.contains(".SH EXAMPLES") && page.contains(r"\-\-disable\-rollback"), "{page}");
}
