//! Nested stacks that cannot be compiled until a resource has given them a value.

use super::*;

/// The value of `Mode` decides what `Kid` holds.
const SWITCHED: &str = "
Parameters: {Setting: {Type: String, Default: a}}
Resources:
  Mode: {Type: AWS::SSM::Parameter, Properties: {Name: mode, Type: String, Value: !Ref Setting}}
  Kid: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: kid.yaml, Parameters: {Mode: !GetAtt Mode.Value}}}
  After: {Type: AWS::SSM::Parameter, Properties: {Name: after, Type: String, Value: !GetAtt Kid.Outputs.Word}}
Outputs: {Word: {Value: !GetAtt Kid.Outputs.Word}}
";

const KID: &str = "
Parameters: {Mode: {Type: String}}
Mappings: {Words: {a: {Word: first}, b: {Word: second}, doomed: {Word: third}}}
Conditions: {IsA: !Equals [!Ref Mode, a]}
Resources:
  Logs: {Type: AWS::Logs::LogGroup, Condition: IsA, Properties: {LogGroupName: kept}}
  Note: {Type: AWS::SSM::Parameter, Properties: {Name: note, Type: String, Value: !FindInMap [Words, !Ref Mode, Word]}}
Outputs: {Word: {Value: !GetAtt Note.Value, Export: {Name: word}}}
";

const FIRST: [&str; 4] = ["log-group kept", "parameter after", "parameter mode", "parameter note"];

async fn switched() -> Lab {
    let lab = Lab::new().await;
    lab.write("kid.yaml", KID);
    lab.write("template.yaml", SWITCHED);
    lab
}

async fn deployed() -> Lab {
    let lab = switched().await;
    lab.deploy(SWITCHED, &[]).await.succeeds();
    write_log(&lab, "kept").await;
    lab
}

async fn is_as_deployed(lab: &Lab) {
    holds(lab, &FIRST).await;
    assert_eq!([value_of(lab, "mode").await, value_of(lab, "note").await], ["a", "first"]);
    assert!(has_log(lab, "kept").await);
}

#[tokio::test]
async fn stages_make_one_revision_and_the_next_plan_is_exact() {
    let lab = switched().await;
    let plan = lab.stack(&["plan", "template.yaml"]).await.succeeds();
    changes(&plan, &[("Mode", "create")]);
    assert_eq!(plan.json()["deferred"], json!(["After", "Kid", "Kid/Logs", "Kid/Note"]));
    lab.stack(&["plan", "template.yaml", "--out", "plan.json"]).await.exits(1).says("cannot be saved");

    let first = lab.deploy(SWITCHED, &[]).await.succeeds().says("Planned later");
    changes(&first, &["After", "Kid", "Kid/Logs", "Kid/Note", "Mode"].map(|id| (id, "create")));
    assert_eq!((first.output("Word").as_str(), &first.json()["revision"]), ("first", &json!(1)));
    assert_eq!(["began", "committed"].map(|kind| journal(&lab).matches(&format!("{{\"{kind}\"")).count()), [1, 1]);

    lab.proxy.clear();
    for flags in [&["--offline"][..], &["--out", "plan.json"]] {
        let again = lab.stack(&[&["plan", "template.yaml"], flags].concat()).await.succeeds();
        assert_eq!([&again.json()["changes"], &again.json()["deferred"]], [&json!([]); 2]);
    }
    changes(&lab.deploy(SWITCHED, &[]).await.succeeds(), &[]);
    assert_eq!(writes(&lab), [""; 0]);
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    holds(&lab, &[]).await;
}

#[tokio::test]
async fn a_later_stage_needs_its_own_consent_and_approval() {
    let lab = deployed().await;
    changes(&lab.stack(&["plan", "template.yaml", "-p", "Setting=b"]).await.succeeds(), &[("Mode", "update")]);
    let refused = lab.deploy(SWITCHED, &["-p", "Setting=b"]).await.exits(1);
    refused.says("--allow-data-loss=Kid/Logs").says("so the run went no further").says("rolled back");
    is_as_deployed(&lab).await;
    let flags = ["-p", "Setting=b", "--allow-data-loss=Kid/Logs"];
    let unsure = lab.deploy(SWITCHED, &[&flags[..], &["--require-approval", "any-change"]].concat()).await;
    unsure.exits(1).says("not approved");
    is_as_deployed(&lab).await;

    let done = lab.deploy(SWITCHED, &flags).await.succeeds();
    changes(&done, &[("After", "update"), ("Kid/Logs", "delete"), ("Kid/Note", "update"), ("Mode", "update")]);
    assert_eq!(value_of(&lab, "after").await, "second");
    lab.stack(&["rollback", "--to", "previous"]).await.succeeds();
    holds(&lab, &FIRST).await;
    assert_eq!(value_of(&lab, "after").await, "first");
}

#[tokio::test]
async fn a_failure_a_kill_or_a_closed_window_undoes_every_stage() {
    let lab = deployed().await;
    let flags = ["-p", "Setting=b", "--allow-data-loss"];
    let refusal = Response::json_error(400, "ValidationException", "this one is refused");
    lab.proxy.on("ssm:PutParameter").containing("second").answer(refusal);
    lab.deploy(SWITCHED, &flags).await.exits(1).says("this one is refused");
    is_as_deployed(&lab).await;

    let held = lab.proxy.on("ssm:PutParameter").containing("second").hold_reply();
    let running = lab.spawn_stack(&[&["deploy", "template.yaml"], &flags[..]].concat());
    held.reached().await;
    running.kill().await;
    held.release();
    lab.stack(&["rollback"]).await.succeeds();
    is_as_deployed(&lab).await;

    lab.deploy(SWITCHED, &[&flags[..], &["--no-commit"]].concat()).await.succeeds();
    assert_eq!(value_of(&lab, "after").await, "second");
    lab.stack(&["rollback", "--uncommitted"]).await.succeeds();
    is_as_deployed(&lab).await;
}

#[tokio::test]
async fn siblings_share_exports_that_are_named_after_a_resource() {
    let lab = Lab::new().await;
    let takes = "Parameters: {Key: {Type: String}}\n";
    let giver = "Resources: {Inbox: {Type: AWS::SQS::Queue, Properties: {QueueName: inbox}}}
Outputs: {Name: {Value: !GetAtt Inbox.QueueName, Export: {Name: !Join [':', [!Ref Key, Inbox]]}}}";
    let reader = json!({"Got": parameter("got", json!({"Fn::ImportValue": {"Fn::Sub": "${Key}:Inbox"}}))});
    lab.write("giver.yaml", format!("{takes}{giver}"));
    lab.write("taker.yaml", format!("{takes}Resources: {reader}"));
    let key = json!({"Fn::GetAtt": ["Api", "TopicName"]});
    let nest = |file| resource("CloudFormation::Stack", json!({"TemplateURL": file, "Parameters": {"Key": key}}));
    let mut taking = with(nest("taker.yaml"), "DependsOn", "Giver");
    taking["Properties"]["Tags"] = json!([{"Key": "api", "Value": key}]);
    let top = |name: &str| {
        let api = resource("SNS::Topic", json!({"TopicName": name}));
        template(json!({"Api": api, "Giver": nest("giver.yaml"), "Taker": taking}))
    };
    for name in ["one", "two"] {
        lab.deploy(top(name), &[]).await.succeeds();
        assert_eq!(value_of(&lab, "got").await, "inbox");
        let tags =
            lab.aws("ssm", "ListTagsForResource", json!({"ResourceType": "Parameter", "ResourceId": "got"})).await;
        assert!(tags["TagList"].as_array().unwrap().contains(&json!({"Key": "api", "Value": name})), "{tags}");
        changes(&lab.deploy(top(name), &[]).await.succeeds(), &[]);
    }
    holds(&lab, &["parameter got", "queue inbox", "topic two"]).await;
}

#[tokio::test]
async fn a_loop_follows_a_list_that_the_parent_writes_to_ssm() {
    let lab = Lab::new().await;
    let looping = "Transform: AWS::LanguageExtensions
Parameters: {Names: {Type: 'AWS::SSM::Parameter::Value<List<String>>'}}
Resources:
  Fn::ForEach::Topics: [N, !Ref Names, {'T${N}': {Type: AWS::SNS::Topic, Properties: {TopicName: !Ref N}}}]";
    lab.write("looping.yaml", looping);
    for given in [json!({"Ref": "List"}), json!("names")] {
        let kid = json!({"TemplateURL": "looping.yaml", "Parameters": {"Names": given}});
        let kid = with(resource("CloudFormation::Stack", kid), "DependsOn", "List");
        let top = |names| template(json!({"List": parameter("names", names), "Kid": kid}));
        lab.deploy(top("a,b"), &[]).await.succeeds();
        lab.deploy(top("b,c"), &[]).await.succeeds();
        holds(&lab, &["parameter names", "topic b", "topic c"]).await;
        changes(&lab.deploy(top("b,c"), &[]).await.succeeds(), &[]);
    }
}

#[tokio::test]
async fn an_import_reads_a_nested_stack_after_what_it_hangs_on() {
    let lab = switched().await;
    for (name, value) in [("mode", "a"), ("note", "first")] {
        lab.aws("ssm", "PutParameter", json!({"Name": name, "Type": "String", "Value": value})).await;
    }
    lab.stack(&["import", "Kid/Note=note"]).await.exits(1).says("not known yet");
    lab.stack(&["import", "Mode=mode", "Kid/Note=note"]).await.succeeds();
    changes(&lab.deploy(SWITCHED, &[]).await.succeeds(), &["After", "Kid", "Kid/Logs"].map(|id| (id, "create")));
}
