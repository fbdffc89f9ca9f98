//! `--adopt` and `import ID=PHYSICAL_ID`.

use backstay_tests::Lab;
use backstay_tests::http::Response;
use serde_json::{Value, json};

use crate::stacks::{changes, failing, log_group, parameter, queue, resource, template, value_of, with, writes};

/// For the provider suite: why a resource that exists is not found by what `Ref` gives, if it is not.
pub async fn import_fault(lab: &Lab, stack: &str, resource: Value, reference: &str) -> Option<String> {
    let file = format!("import-{}.json", resource["Type"].as_str().unwrap().replace(':', ""));
    lab.write(&file, template(json!({"Thing": resource})));
    let pair = format!("Thing={reference}");
    let run = lab.run(&["import", &pair, "--template", &file, "--stack-name", stack, "--dry-run", "--json"]).await;
    (run.json()["changes"][0]["action"] != "adopt" || run.json()["notes"] != json!([]))
        .then(|| format!("import: {run}"))
}

async fn by_hand(lab: &Lab) -> Value {
    lab.aws("ssm", "PutParameter", json!({"Name": "mode", "Type": "String", "Value": "theirs"})).await;
    lab.aws("sqs", "CreateQueue", json!({"QueueName": "jobs"})).await;
    template(json!({"Mode": parameter("mode", "ours"), "Jobs": queue("jobs"), "Logs": log_group("new")}))
}

#[tokio::test]
async fn a_plan_names_every_collision_and_adopting_makes_them_the_stacks_own() {
    let lab = Lab::new().await;
    lab.write("template.yaml", by_hand(&lab).await);
    lab.stack(&["plan"]).await.exits(1).says("--adopt=Mode,Jobs");
    lab.stack(&["deploy", "--adopt=Jobs"]).await.exits(1).says("`Mode` cannot be created");
    assert_eq!(writes(&lab), [""; 0]);
    changes(
        &lab.stack(&["deploy", "--adopt"]).await.succeeds(),
        &[("Jobs", "adopt"), ("Logs", "create"), ("Mode", "adopt")],
    );
    assert_eq!(value_of(&lab, "mode").await, "ours");
    lab.stack(&["plan", "--exit-code"]).await.succeeds();
    lab.stack(&["drift"]).await.succeeds();
    lab.run(&["deploy", "--adopt", "--stack-name", "other"]).await.exits(1).says("belongs to the stack `lab`");
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    assert_eq!(lab.inventory().await.names(), [""; 0]);
}

#[tokio::test]
async fn every_way_of_undoing_an_adoption_leaves_the_resources_as_they_were_found() {
    let undone_by = async |deploy: &[&str], code: i32, undo: &[&str]| {
        let lab = Lab::new().await;
        lab.deploy(template(json!({"Logs": log_group("new")})), &[]).await.succeeds();
        let wanted = by_hand(&lab).await;
        let before = lab.inventory().await;
        let wanted = if code == 0 { wanted } else { failing(&lab, &wanted) };
        lab.deploy(wanted, &[&["--adopt"], deploy].concat()).await.exits(code);
        lab.stack(undo).await.succeeds();
        assert_eq!(value_of(&lab, "mode").await, "theirs");
        if undo[0] == "destroy" {
            assert_eq!(lab.inventory().await.names().len(), 2);
        } else {
            lab.inventory().await.is(&before);
        }
    };
    tokio::join!(
        undone_by(&[], 1, &["rollback"]),
        undone_by(&["--no-rollback"], 4, &["rollback"]),
        undone_by(&["--no-rollback"], 4, &["destroy", "--yes"]),
        undone_by(&["--no-commit"], 0, &["rollback", "--uncommitted"]),
        undone_by(&[], 0, &["rollback", "--to", "previous"]),
    );
}

#[tokio::test]
async fn a_slot_on_an_adopted_resource_is_adopted_with_it() {
    let lab = Lab::new().await;
    let name = format!("site-{}", lab.account);
    let policy =
        |action| json!({"Statement": [{"Effect": "Allow", "Principal": "*", "Action": action, "Resource": "*"}]});
    lab.aws("s3", "CreateBucket", json!({"Bucket": name})).await;
    lab.aws("s3", "PutBucketPolicy", json!({"Bucket": name, "Policy": policy("s3:PutObject").to_string()})).await;
    let slot =
        resource("S3::BucketPolicy", json!({"Bucket": {"Ref": "Site"}, "PolicyDocument": policy("s3:GetObject")}));
    let wanted = template(json!({"Site": resource("S3::Bucket", json!({"BucketName": name})), "Policy": slot}));
    lab.deploy(&wanted, &[]).await.exits(1).says("--adopt=Site,Policy");
    changes(&lab.deploy(&wanted, &["--adopt"]).await.succeeds(), &[("Policy", "adopt"), ("Site", "adopt")]);
    lab.stack(&["drift"]).await.succeeds();
}

#[tokio::test]
async fn a_look_that_is_denied_does_not_fail_the_plan() {
    let lab = Lab::new().await;
    lab.write("template.yaml", template(json!({"Logs": log_group("new")})));
    lab.proxy.on("logs:*").always().answer(Response::json_error(400, "AccessDeniedException", "no"));
    let plan = lab.stack(&["plan"]).await.succeeds();
    assert!(plan.json()["notes"][0].as_str().unwrap().starts_with("Could not check whether Logs"), "{plan}");
}

#[tokio::test]
async fn an_import_writes_nothing_keeps_a_live_name_and_leaves_differences_to_drift() {
    let lab = Lab::new().await;
    by_hand(&lab).await;
    let url = lab.aws("sqs", "GetQueueUrl", json!({"QueueName": "jobs"})).await["QueueUrl"].take();
    let stack = |jobs| {
        let resources = json!({"Jobs": resource("SQS::Queue", jobs), "Mode": parameter("mode", "ours")});
        with(template(resources), "Outputs", json!({"Name": {"Value": {"Fn::GetAtt": ["Jobs", "QueueName"]}}}))
    };
    lab.write("template.yaml", stack(json!({})));
    let jobs = format!("Jobs={}", url.as_str().unwrap());
    lab.stack(&["import", "Jobs=absent", "Mode=gone", "Job=x"])
        .await
        .exits(1)
        .says("absent")
        .says("gone")
        .says("`Job`");
    lab.stack(&["import", &jobs]).await.succeeds().says("will create Mode");
    let rest = lab.stack(&["import", &jobs, "Mode=mode"]).await.succeeds();
    changes(&rest, &[("Mode", "adopt")]);
    assert_eq!(rest.output("Name"), "jobs");
    lab.stack(&["plan", "--exit-code"]).await.succeeds();
    lab.stack(&["deploy"]).await.succeeds();
    assert_eq!(json!(lab.stack(&["drift"]).await.exits(3).statuses()), json!({"Jobs": "in-sync", "Mode": "drifted"}));
    assert_eq!(writes(&lab), [""; 0]);

    changes(&lab.deploy(stack(json!({"DelaySeconds": 5})), &[]).await.succeeds(), &[("Jobs", "update")]);
    assert_eq!(lab.aws("sqs", "ListQueueTags", json!({"QueueUrl": url})).await["Tags"]["backstay:stack"], "lab");
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    assert_eq!(lab.inventory().await.names(), [""; 0]);
}

#[tokio::test]
async fn an_import_that_was_cut_short_is_run_again() {
    let lab = Lab::new().await;
    by_hand(&lab).await;
    lab.write("template.yaml", template(json!({"Jobs": queue("jobs"), "Mode": parameter("mode", "theirs")})));
    lab.stack(&["import", "Jobs=jobs", "Mode=mode"]).await.succeeds();
    let file = crate::stacks::journal_file(&lab);
    let whole = std::fs::read_to_string(&file).unwrap();
    for kept in 1..whole.lines().count() {
        std::fs::write(&file, whole.split_inclusive('\n').take(kept).collect::<String>()).unwrap();
        std::fs::remove_file(file.with_file_name("end")).unwrap();
        lab.stack(&["import", "Jobs=jobs", "Mode=mode"]).await.succeeds();
        lab.stack(&["plan", "--exit-code"]).await.succeeds();
    }
}
