//! Which key seals a stack, and what becomes of a runner that lacks it.

use std::path::Path;

use backstay_tests::Run;
use backstay_tests::http::Response;
use serde_json::{Value, json};

use super::{Team, finish, setting, text};
use crate::stacks::{changes, failing, parameter, resource, template, value_of, with};

const GIVEN: &str = "-pPassword=first-marker-7q4z";

impl Team {
    pub(super) async fn bootstrap(&self) -> Run {
        self.ci(&["bootstrap"]).await
    }

    /// A runner with no setting about keys. Its default key file is in `home`, which is new unless it is given.
    pub(super) async fn unset(&self, home: Option<&Path>, args: &[&str]) -> Run {
        let home = home.map_or_else(|| tempfile::TempDir::new_in(self.dir()).unwrap().keep(), Path::to_owned);
        finish(self.runner(args).arg("--json").env_remove("BACKSTAY_KEY_FILE").env("XDG_CONFIG_HOME", home)).await
    }

    async fn afresh(&self, stack: &Value, flags: &[&str]) -> Run {
        self.unset(None, &[&["deploy", &self.checkout(stack)], flags].concat()).await
    }

    async fn rotate(&self) {
        self.aws("secretsmanager", "PutSecretValue", json!({"SecretId": "login", "SecretString": "rotated"})).await;
    }

    async fn login(&self) -> Value {
        self.aws("secretsmanager", "GetSecretValue", json!({"SecretId": "login"})).await["SecretString"].take()
    }
}

fn guarded(value: &str) -> Value {
    let login = json!({"Name": "login", "SecretString": {"Fn::Sub": "user:${Password}"}});
    let resources = json!({"Login": resource("SecretsManager::Secret", login), "Setting": parameter("setting", value)});
    with(template(resources), "Parameters", json!({"Password": {"Type": "String", "NoEcho": true}}))
}

#[tokio::test]
async fn fresh_runners_share_the_key_of_bootstrap_from_any_region_and_an_unchanged_secret_is_no_change() {
    let team = Team::new().await;
    let home = team.dir().join("home");
    let source = team.checkout(&guarded("1"));
    for command in ["plan", "deploy"] {
        team.unset(Some(&home), &[command, &source, GIVEN]).await.exits(1).says("backstay bootstrap");
    }
    team.holds(&[]).await;
    assert!(!home.exists(), "no key file was made");

    team.bootstrap().await.succeeds();
    team.afresh(&guarded("1"), &[GIVEN]).await.succeeds();
    team.rotate().await;
    changes(&team.afresh(&guarded("1"), &[GIVEN]).await.succeeds(), &[]);
    team.afresh(&failing(&team, &guarded("2")), &[]).await.exits(1).says("was rolled back");
    assert_eq!([value_of(&team, "setting").await, team.login().await], ["1", "rotated"]);

    let plan = team.dir().join("plan");
    let away = ["--region", "eu-west-1", "--stack-name", "away"];
    team.unset(None, &[&["plan", &source, GIVEN, "--out", text(&plan)], &away[..]].concat()).await.succeeds();
    team.unset(None, &[&["deploy", "--plan", text(&plan)], &away[..]].concat()).await.succeeds();
    changes(&team.afresh(&guarded("1"), &away).await.succeeds(), &[]);
    team.unset(None, &[&["drift"], &away[..]].concat()).await.succeeds();
}

#[tokio::test]
async fn a_stack_without_secrets_makes_no_kms_call() {
    let team = Team::new().await;
    for value in ["1", "2", "2"] {
        team.afresh(&setting(value), &[]).await.succeeds();
    }
    team.unset(None, &["destroy", "--yes"]).await.succeeds();
    assert!(team.proxy.calls("kms:*").is_empty());
}

#[tokio::test]
async fn of_two_bootstraps_that_race_the_loser_discards_its_key() {
    let team = Team::new().await;
    let held = team.proxy.on("kms:CreateAlias").hold_request();
    let overtake = async {
        held.reached().await;
        team.bootstrap().await.succeeds().says("Made the key");
        held.release();
    };
    tokio::join!(team.bootstrap(), overtake).0.succeeds().says("Found the key");
    assert_eq!(team.proxy.calls("kms:ScheduleKeyDeletion").len(), 1);
    team.bootstrap().await.succeeds().says("Found the key");
    assert_eq!(team.proxy.calls("kms:CreateKey").len(), 2);
    team.afresh(&guarded("1"), &[GIVEN]).await.succeeds();
}

#[tokio::test]
async fn a_stack_imports_the_secret_of_one_with_another_key() {
    let team = Team::new().await;
    team.bootstrap().await.succeeds();
    let outputs = json!({"Password": {"Value": {"Ref": "Password"}, "Export": {"Name": "password"}}});
    team.afresh(&with(guarded("1"), "Outputs", outputs), &[GIVEN]).await.succeeds();
    let reader = template(json!({"Copy": parameter("copy", json!({"Fn::ImportValue": "password"}))}));
    team.afresh(&reader, &["--stack-name", "reader"]).await.succeeds();
    assert_eq!(value_of(&team, "copy").await, "first-marker-7q4z");
    changes(&team.afresh(&reader, &["--stack-name", "reader"]).await.succeeds(), &[]);
}

#[tokio::test]
async fn a_secret_that_a_provider_gives_has_its_key_before_the_first_change() {
    let team = Team::new().await;
    let stack = template(json!({
        "User": resource("IAM::User", json!({})),
        "Key": resource("IAM::AccessKey", json!({"UserName": {"Ref": "User"}})),
    }));
    team.afresh(&stack, &[]).await.exits(1).says("backstay bootstrap");
    assert!(team.proxy.calls("iam:Create*").is_empty());
    team.bootstrap().await.succeeds();
    team.afresh(&stack, &[]).await.succeeds();
    let mut reading = stack;
    reading["Resources"]["Copy"] = parameter("copy", json!({"Fn::GetAtt": "Key.SecretAccessKey"}));
    changes(&team.afresh(&reading, &[]).await.succeeds(), &[("Copy", "create")]);
}

#[tokio::test]
async fn a_named_key_file_goes_on_working_and_is_shared_once_there_is_a_key() {
    let team = Team::new().await;
    let with_file = async |value: &str| {
        finish(team.deploying(&guarded(value), &[GIVEN]).env("BACKSTAY_KEY_FILE", team.dir().join("key"))).await
    };
    with_file("1").await.succeeds().says("only machines with this key file");
    assert!(!with_file("2").await.succeeds().stderr.contains("only machines"));
    team.afresh(&guarded("3"), &[GIVEN]).await.exits(1).says("BACKSTAY_KEY_FILE").says("state rekey --lost");
    assert_eq!(value_of(&team, "setting").await, "2");

    team.bootstrap().await.succeeds();
    changes(&with_file("2").await.succeeds(), &[]);
    changes(&team.afresh(&guarded("3"), &[GIVEN]).await.succeeds(), &[("Setting", "update")]);
    team.proxy.clear();
    with_file("4").await.succeeds();
    assert!(team.proxy.calls("kms:*").is_empty());
}

#[tokio::test]
async fn a_lost_key_is_replaced_only_on_request_and_no_rotated_value_goes_unasked() {
    let team = Team::new().await;
    team.ship(&guarded("1"), &[GIVEN]).await.succeeds();
    team.rotate().await;
    team.bootstrap().await.succeeds();
    team.unset(None, &["state", "rekey"]).await.exits(1).says("--lost");
    let rekeyed = team.unset(None, &["state", "rekey", "--lost"]).await.succeeds();
    assert_eq!(rekeyed.json()["unreadable"], json!(["Login"]));
    team.afresh(&guarded("1"), &[GIVEN]).await.exits(1).says("--allow-data-loss=Login");

    team.unset(None, &["state", "rekey", "-pPassword=mistyped"]).await.succeeds();
    assert_eq!(team.unset(None, &["state", "rekey", GIVEN]).await.succeeds().json()["unreadable"], json!([]));
    changes(&team.afresh(&guarded("1"), &[]).await.succeeds(), &[]);
    changes(&team.afresh(&guarded("2"), &[GIVEN]).await.succeeds(), &[("Setting", "update")]);
    assert_eq!(team.login().await, "rotated");
    changes(&team.afresh(&guarded("2"), &["-pPassword=second"]).await.succeeds(), &[("Login", "update")]);
    assert_eq!(team.login().await, "user:second");
}

#[tokio::test]
async fn a_key_that_kms_withholds_starts_no_other_and_does_not_stop_a_destroy() {
    let team = Team::new().await;
    team.bootstrap().await.succeeds();
    team.afresh(&guarded("1"), &[GIVEN]).await.succeeds();
    team.proxy.clear();
    team.proxy.on("kms:Decrypt").always().answer(Response::json_error(400, "AccessDeniedException", "not you"));
    team.afresh(&guarded("2"), &[GIVEN]).await.exits(1).says("kms:Decrypt").says("not you");
    team.unset(None, &["drift", "--accept"]).await.exits(1).says("not you");
    assert!(team.proxy.calls("kms:Encrypt").is_empty() && team.proxy.calls("ssm:Put*").is_empty());
    team.unset(None, &["outputs"]).await.succeeds();
    team.unset(None, &["destroy", "--yes"]).await.succeeds();
}

#[cfg(unix)]
#[tokio::test]
async fn a_handlers_secret_in_mid_run_starts_the_key_or_stops_the_run_until_there_is_one() {
    let team = Team::new().await;
    let code = "import cfnresponse\ndef handler(e, c): cfnresponse.send(e, c, 'SUCCESS', {'Word': 'made-' + '7q4z'}, 'id', noEcho=True)";
    let handler = json!({
        "Runtime": "python3.12", "Handler": "index.handler", "Timeout": 60,
        "Role": "arn:aws:iam::123456789012:role/handler", "Code": {"ZipFile": code},
    });
    let mut stack = template(json!({
        "Handler": resource("Lambda::Function", handler),
        "Seed": {"Type": "Custom::Seed", "Properties": {"ServiceToken": {"Fn::GetAtt": "Handler.Arn"}}},
    }));
    team.afresh(&stack, &[]).await.exits(4).says("backstay bootstrap");
    team.bootstrap().await.succeeds();
    team.afresh(&stack, &[]).await.succeeds();
    stack["Resources"]["Copy"] = parameter("copy", json!({"Fn::GetAtt": "Seed.Word"}));
    changes(&team.afresh(&stack, &[]).await.succeeds(), &[("Copy", "create")]);
    assert_eq!(value_of(&team, "copy").await, "made-7q4z");
    assert!(team.stored().await.iter().all(|(_, body)| !body.contains("made-7q4z")));
}

#[tokio::test]
async fn a_hand_edit_that_must_be_sealed_starts_the_key_and_another_runner_puts_it_back() {
    let team = Team::new().await;
    team.bootstrap().await.succeeds();
    team.afresh(&setting("1"), &[]).await.succeeds();
    team.aws(
        "ssm",
        "PutParameter",
        json!({"Name": "setting", "Type": "String", "Value": "by-hand", "Overwrite": true}),
    )
    .await;
    team.afresh(&failing(&team, &setting("2")), &["--no-rollback"]).await.exits(4);
    team.unset(None, &["rollback"]).await.succeeds();
    assert_eq!(value_of(&team, "setting").await, "by-hand");
}

fn worker(mode: &str) -> Value {
    let function = json!({
        "FunctionName": "worker", "Runtime": "python3.12", "Handler": "index.handler",
        "Role": "arn:aws:iam::123456789012:role/any", "Code": {"ZipFile": "def handler(e, c): pass"},
        "Environment": {"Variables": {"MODE": mode}},
    });
    template(json!({"Worker": resource("Lambda::Function", function)}))
}

#[tokio::test]
async fn a_hand_edit_stops_no_fresh_runner_of_a_stack_without_secrets_or_shared_key() {
    for is_on_s3 in [true, false] {
        let team = Team::new().await;
        let state = if is_on_s3 { team.state() } else { text(&team.dir().join("cached")).to_owned() };
        let at = ["--state", &state];
        let deploy = async |stack: &Value, flags: &[&str]| team.afresh(stack, &[&at, flags].concat()).await;
        let run = async |args: &[&str]| team.unset(None, &[args, &at].concat()).await;
        let name = json!({"FunctionName": "worker"});
        let variables = async || {
            team.aws("lambda", "GetFunctionConfiguration", name.clone()).await["Environment"]["Variables"].take()
        };
        let having = |mode: &str| json!({"MODE": mode, "TOKEN": "by-hand-7q4z"});
        deploy(&worker("1"), &[]).await.succeeds();
        let edit = with(name.clone(), "Environment", json!({"Variables": having("hotfix")}));
        team.aws("lambda", "UpdateFunctionConfiguration", edit).await;
        let broken = failing(&team, &worker("2"));
        deploy(&broken, &["--dry-run"]).await.succeeds();
        deploy(&broken, &[]).await.exits(1).says("was rolled back");
        assert_eq!(variables().await, having("hotfix"));

        // Another runner can read again what was left in place, but not what was overwritten.
        deploy(&broken, &["--no-rollback"]).await.exits(4);
        run(&["rollback"]).await.exits(4).says("`Worker` may not be as it was");
        assert_eq!(variables().await, having("1"));
        deploy(&broken, &["--no-rollback"]).await.exits(4);
        run(&["rollback"]).await.succeeds();
        deploy(&broken, &["--no-rollback"]).await.exits(4);
        deploy(&worker("3"), &[]).await.succeeds();
        assert_eq!(variables().await, having("3"));
        run(&["rollback", "--to", "previous"]).await.succeeds();
        assert_eq!(variables().await, having("1"));
        if is_on_s3 {
            run(&["drift", "--accept"]).await.exits(1).says("backstay bootstrap");
            assert!(team.stored().await.iter().all(|(_, body)| !body.contains("by-hand-7q4z")));
        }
    }
}

#[tokio::test]
async fn an_export_without_the_key_does_not_take_a_secret_attribute_for_a_name() {
    let team = Team::new().await;
    let mut stack = guarded("1");
    stack["Resources"]["Topic"] = resource("SNS::Topic", json!({"DisplayName": {"Ref": "Password"}}));
    stack["Resources"]["Copy"] = parameter("copy", json!({"Ref": "Password"}));
    team.ship(&stack, &[GIVEN]).await.succeeds();
    let exported = team.unset(None, &["export", "--template"]).await.succeeds();
    assert!(exported.stdout.contains("copy") && !exported.stdout.contains("first-marker"), "{}", exported.stdout);
}
