//! A `NoEcho` value reaches the cloud, and nothing else.

use backstay_tests::http::Response;
use backstay_tests::{Lab, Run};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{failing, holds, journal, parameter, resource, template, value_of, with};

const FIRST: &str = "first-marker-7q4z";
const SECOND: &str = "other-marker-9x2k";

/// The text, and its base64 at each of the three offsets that it can have within a longer text.
pub fn spellings(secret: &str) -> Vec<String> {
    let encoded = |skip: usize| STANDARD.encode(&secret[skip..][..(secret.len() - skip) / 3 * 3]);
    (0..3).map(encoded).chain([secret.to_owned()]).collect()
}

/// Runs a command as text, at its most talkative, and looks at all that it prints and stores.
async fn discreetly(lab: &Lab, args: &[&str]) -> Run {
    let run = lab.run(&[args, &["--stack-name", "lab", "-vv"]].concat()).await;
    let stored = if super::journal_file(lab).exists() { journal(lab) } else { String::new() };
    for spelling in [FIRST, SECOND].into_iter().flat_map(spellings) {
        for text in [&run.stdout, &run.stderr, &stored] {
            let leak = text.lines().find(|line| line.contains(&spelling));
            assert_eq!(leak, None, "{spelling} shows after {run}");
        }
    }
    run
}

async fn in_both_forms(lab: &Lab, args: &[&str], code: i32) {
    discreetly(lab, args).await.exits(code);
    discreetly(lab, &[args, &["--json"]].concat()).await.exits(code);
}

fn with_secret(resources: Value) -> Value {
    with(template(resources), "Parameters", json!({"Secret": {"Type": "String", "NoEcho": true, "MaxLength": 30}}))
}

async fn goes_through_its_life(lab: &Lab, stack: &Value, midway: impl AsyncFnOnce()) {
    let (first, second) = (format!("-pSecret={FIRST}"), format!("-pSecret={SECOND}"));
    lab.write("template.yaml", stack);
    in_both_forms(lab, &["plan", &first], 0).await;
    in_both_forms(lab, &["plan", &format!("{first}{SECOND}")], 1).await;
    discreetly(lab, &["deploy", &first]).await.succeeds();
    in_both_forms(lab, &["plan", "--exit-code"], 0).await;
    for reader in ["outputs", "resources", "drift"] {
        in_both_forms(lab, &[reader], 0).await;
    }
    lab.write("template.yaml", failing(lab, stack));
    discreetly(lab, &["deploy", &second, "--allow-data-loss", "--no-rollback", "--json"]).await.exits(4);
    in_both_forms(lab, &["rollback", "--dry-run"], 0).await;
    discreetly(lab, &["rollback"]).await.succeeds();
    midway().await;
    discreetly(lab, &["destroy", "--yes"]).await.succeeds();
    holds(lab, &[]).await;
}

#[tokio::test]
async fn a_secret_and_all_that_is_made_from_it_stay_hidden() {
    let (lab, secret) = (Lab::new().await, json!({"Ref": "Secret"}));
    let resources = json!({
        "Direct": parameter("direct", secret.clone()),
        "Joined": parameter("joined", json!({"Fn::Join": [":", ["user", secret]]})),
        "Subbed": parameter("subbed", json!({"Fn::Sub": "${Joined}=${Secret}"})),
        "Encoded": parameter("encoded", json!({"Fn::Base64": {"Fn::Sub": "x${Secret}"}})),
        "Copied": parameter("copied", json!({"Fn::Base64": {"Fn::GetAtt": "Direct.Value"}})),
    });
    let outputs = json!({"Direct": {"Value": secret}, "Read": {"Value": {"Fn::GetAtt": "Encoded.Value"}}});
    let midway = async || {
        assert_eq!(value_of(&lab, "subbed").await, format!("joined={FIRST}"));
        assert_eq!(value_of(&lab, "copied").await, STANDARD.encode(FIRST));
        // What stands in a secret's place is most likely a secret too.
        let rotated = json!({"Name": "direct", "Type": "String", "Value": SECOND, "Overwrite": true});
        lab.aws("ssm", "PutParameter", rotated).await;
        in_both_forms(&lab, &["drift"], 3).await;
    };
    goes_through_its_life(&lab, &with(with_secret(resources), "Outputs", outputs), midway).await;
}

#[tokio::test]
async fn a_secret_in_a_name_stays_hidden_in_identifiers_and_attributes() {
    let (lab, name) = (Lab::new().await, json!({"Fn::Sub": "app-${Secret}"}));
    let resources = json!({
        "Jobs": resource("SQS::Queue", json!({"QueueName": name})),
        "Files": resource("S3::Bucket", json!({"BucketName": name})),
        "Logs": resource("Logs::LogGroup", json!({"LogGroupName": name})),
        "Where": parameter("where", json!({"Fn::Sub": "${Jobs} ${Files.Arn} ${Logs.Arn}"})),
    });
    let stack = with(with_secret(resources), "Outputs", json!({"Arn": {"Value": {"Fn::GetAtt": "Jobs.Arn"}}}));
    let midway = async || assert_eq!(value_of(&lab, "where").await.to_string().matches(FIRST).count(), 3);
    goes_through_its_life(&lab, &stack, midway).await;
}

#[tokio::test]
async fn a_service_that_quotes_a_secret_in_its_refusal_is_masked() {
    let lab = Lab::new().await;
    let encoded = parameter("encoded", json!({"Fn::Base64": {"Fn::Sub": "x${Secret}"}}));
    lab.write("template.yaml", with_secret(json!({"Encoded": encoded})));
    let quote = format!("Value {} ({FIRST}) failed to satisfy constraint", STANDARD.encode(format!("x{FIRST}")));
    lab.proxy.on("ssm:PutParameter").always().answer(Response::json_error(400, "ValidationException", &quote));
    let deploy = ["deploy", &format!("-pSecret={FIRST}")];
    in_both_forms(&lab, &deploy, 1).await;
    discreetly(&lab, &deploy).await.says("failed to satisfy constraint");
}

#[tokio::test]
async fn with_another_key_the_stack_says_what_it_lacks() {
    let lab = Lab::new().await;
    let stack = with_secret(json!({"Direct": parameter("direct", json!({"Ref": "Secret"}))}));
    lab.deploy(&stack, &[&format!("-pSecret={FIRST}")]).await.succeeds();
    std::fs::remove_file(lab.dir().join("key")).unwrap();
    discreetly(&lab, &["deploy"]).await.exits(1).says("key");
    let second = format!("-pSecret={SECOND}");
    discreetly(&lab, &["deploy", &second]).await.exits(1).says("state rekey --lost");
    assert!(!lab.dir().join("key").exists());
    discreetly(&lab, &["state", "rekey", "--lost"]).await.succeeds();
    discreetly(&lab, &["deploy", &second]).await.exits(1).says("--allow-data-loss=Direct");
    assert_eq!(value_of(&lab, "direct").await, FIRST);
    discreetly(&lab, &["deploy", &second, "--allow-data-loss=Direct"]).await.succeeds();
    assert_eq!(value_of(&lab, "direct").await, SECOND);
}
