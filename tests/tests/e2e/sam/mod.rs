//! SAM, local paths, assets and macros, through the binary.
#![cfg(unix)]

mod aliases;
mod applications;
mod assets;
mod builds;
mod canaries;
mod layouts;
mod macros;
mod releases;

use backstay_tests::{Lab, cache_dir};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

const GREETER: &str = "\
Transform: AWS::Serverless-2016-10-31
Parameters:
  Alias: {Type: String, Default: live}
  Token: {Type: String, NoEcho: true, Default: default-hunter2}
Globals:
  Function:
    Runtime: python3.12
    Handler: app.handler
    CodeUri: src
Resources:
  Greeter:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: greeter
      Policies: [AmazonSQSReadOnlyAccess]
      Environment: {Variables: {TOKEN: !Ref Token}}
";

/// The translator is installed once for all tests. Its cache of expansions is the lab's own.
pub async fn sam_lab() -> Lab {
    with_translator(Lab::new().await)
}

fn with_translator(lab: Lab) -> Lab {
    let shared = cache_dir().join("sam");
    std::fs::create_dir_all(&shared).unwrap();
    std::fs::create_dir_all(lab.dir().join("cache")).unwrap();
    std::os::unix::fs::symlink(shared, lab.dir().join("cache/sam")).unwrap();
    lab
}

fn answering(word: &str) -> String {
    format!("import os\ndef handler(event, context): return '{word} ' + os.environ.get('TOKEN', '')\n")
}

fn decoded(blob: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(blob.as_str().unwrap()).unwrap()
}

pub async fn answer(lab: &Lab, function: &str) -> Value {
    let reply = lab.aws("lambda", "Invoke", json!({"FunctionName": function})).await;
    serde_json::from_slice(&decoded(&reply["Payload"])).unwrap()
}

#[tokio::test]
async fn a_rollback_brings_back_the_old_code_with_no_source_at_hand() {
    let lab = sam_lab().await;
    lab.write("src/app.py", answering("old"));
    let first = lab.deploy(GREETER, &["-p", "Token=given-hunter2"]).await.succeeds();
    assert_eq!(first.actions().into_keys().collect::<Vec<_>>(), ["Greeter", "GreeterRole"]);
    assert_eq!(answer(&lab, "greeter").await, "old given-hunter2");
    let cached: Vec<_> = std::fs::read_dir(lab.dir().join("cache/sam-expansions")).unwrap().flatten().collect();
    let cached = String::from_utf8_lossy(&std::fs::read(cached[0].path()).unwrap()).into_owned();
    assert!(cached.contains("arn:aws:iam::aws:policy/AmazonSQSReadOnlyAccess") && !cached.contains("hunter2"));

    lab.write("src/app.py", answering("new"));
    lab.deploy(GREETER, &[]).await.succeeds();
    assert_eq!(answer(&lab, "greeter").await, "new given-hunter2");

    // An expansion that is cached needs no translator.
    std::fs::remove_file(lab.dir().join("cache/sam")).unwrap();
    assert!(lab.deploy(GREETER, &[]).await.succeeds().actions().is_empty());
    assert!(!lab.dir().join("cache/sam").exists());

    std::fs::remove_dir_all(lab.dir().join("src")).unwrap();
    std::fs::remove_file(lab.dir().join("template.yaml")).unwrap();
    lab.stack(&["rollback", "--to", "previous"]).await.succeeds();
    assert_eq!(answer(&lab, "greeter").await, "old given-hunter2");
}

#[tokio::test]
async fn a_built_project_deploys_with_its_samconfig() {
    let lab = sam_lab().await;
    let template = format!("{GREETER}      AutoPublishAlias: !Ref Alias\n");
    lab.write("template.yaml", &template);
    lab.write("src/app.py", answering("source"));
    lab.write(".aws-sam/build/template.yaml", template.replace("CodeUri: src", "CodeUri: Greeter"));
    lab.write(".aws-sam/build/Greeter/app.py", answering("built"));
    let overrides = r#"parameter_overrides = 'Alias=prod Token="from sam" Unused=1'"#;
    lab.write(
        "samconfig.toml",
        format!("[default.deploy.parameters]\nstack_name = 'shop'\ntags = 'a=1 b=2'\n{overrides}"),
    );
    lab.write("backstay.toml", "[tags]\nb = '3'");

    let run = lab.run(&["deploy", "--json"]).await.succeeds();
    assert_eq!(run.json()["stack"], "shop");
    assert!(run.actions().contains_key("GreeterAliasprod"), "{run}");
    assert_eq!(answer(&lab, "greeter:prod").await, "built from sam");
    let tags = lab.aws("lambda", "GetFunction", json!({"FunctionName": "greeter"})).await["Tags"].take();
    assert_eq!([&tags["a"], &tags["b"]], ["1", "3"]);

    let later = std::time::SystemTime::now() + std::time::Duration::from_mins(1);
    std::fs::File::open(lab.dir().join("template.yaml")).unwrap().set_modified(later).unwrap();
    lab.run(&["plan"]).await.exits(1).says("run `sam build` again");
}

#[tokio::test]
async fn errors_point_at_the_line_that_the_user_wrote() {
    let lab = sam_lab().await;
    lab.write("template.yaml", GREETER);
    lab.stack(&["validate"]).await.succeeds();
    assert!(lab.proxy.names().is_empty() && !lab.dir().join("cache/sam-expansions").exists());
    lab.stack(&["plan"]).await.exits(1).says("`src` does not exist").says("template.yaml:9:");

    lab.write("src/app.py", answering("any"));
    let cases = [
        ("      Colour: red", "Colour", "template.yaml:11:"),
        ("      Timeout: soon", "soon", "template.yaml:17:"),
        ("      DeploymentPreference: {Type: AllAtOnce}", "AutoPublishAlias", "template.yaml:11:"),
        (
            "  App:\n    Type: AWS::Serverless::Application\n    Properties: {Location: {ApplicationId: a}}",
            "missing the required [SemanticVersion]",
            "template.yaml:17:",
        ),
    ];
    for (addition, message, place) in cases {
        lab.deploy(format!("{GREETER}{addition}"), &[]).await.exits(1).says(message).says(place);
    }

    let refusal = backstay_tests::http::Response::json_error(400, "LimitExceededException", "no such schedule");
    lab.proxy.on("events:PutRule").always().answer(refusal);
    let event = "      Events:\n        Nightly: {Type: Schedule, Properties: {Schedule: rate(1 day)}}";
    let run = lab.deploy(format!("{GREETER}{event}"), &[]).await.says("no such schedule").says("template.yaml:18:");
    assert_ne!(run.code, Some(0));
}

#[tokio::test]
async fn an_api_that_is_always_deployed_gets_a_new_deployment_from_each_command() {
    let lab = sam_lab().await;
    let paths = json!({"/": {"get": {"x-amazon-apigateway-integration": {"type": "mock"}}}});
    let body = json!({"swagger": "2.0", "info": {"title": "api", "version": "1"}, "paths": paths});
    let api = json!({"StageName": "live", "AlwaysDeploy": true, "DefinitionBody": body});
    let resources = json!({"Api": {"Type": "AWS::Serverless::Api", "Properties": api}});
    lab.write("template.yaml", json!({"Transform": "AWS::Serverless-2016-10-31", "Resources": resources}));
    let planned = async || lab.stack(&["plan"]).await.succeeds().actions();
    let first = planned().await;
    // The translator counts whole seconds.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_ne!(first, planned().await);
}

#[tokio::test]
async fn the_translator_says_which_ids_it_generates() {
    let lab = sam_lab().await;
    lab.write("src/app.py", answering("old"));
    let with = |id: &str| {
        let queue = json!({"Type": "SQS", "QueueLogicalId": "Undelivered"});
        let tick = json!({"Type": "Schedule", "Properties": {"Schedule": "rate(1 day)", "DeadLetterConfig": queue}});
        let job =
            json!({"CodeUri": "src", "Runtime": "python3.12", "Handler": "app.handler", "Events": {"Tick": tick}});
        let api = json!({"StageName": "live", "Auth": {"UsagePlan": {"CreateUsagePlan": "SHARED"}}});
        let resources = json!({
            "Job": {"Type": "AWS::Serverless::Function", "Properties": job},
            "Api": {"Type": "AWS::Serverless::Api", "Properties": api},
        });
        let outputs = json!({"Plan": {"Value": {"Ref": "ServerlessUsagePlan"}}, "Queue": {"Value": {"Ref": id}}});
        lab.write(
            "template.json",
            json!({"Transform": "AWS::Serverless-2016-10-31", "Resources": resources, "Outputs": outputs}),
        );
    };
    with("Undelivered");
    assert_eq!(lab.stack(&["validate"]).await.succeeds().json()["warnings"], json!([]));
    assert_eq!(lab.stack(&["plan"]).await.succeeds().actions()["Undelivered"], "create");
    for stray in ["Unheard", "ServerlessNothing"] {
        with(stray);
        for command in ["validate", "plan"] {
            lab.stack(&[command]).await.exits(1).says(&format!("no parameter or resource named `{stray}`"));
        }
    }
}
