//! What someone else made is never taken, changed or deleted, whatever its name.

use backstay_tests::Lab;
use futures::future::join_all;
use serde_json::{Value, json};

use super::{log_group, parameter, policy, queue, queue_url, resource, template, trust, with};

/// A resource of the template, the call that creates it, and the calls that make its namesake by hand.
struct Namesake {
    wanted: Value,
    create: &'static str,
    /// What the resource is attached to.
    host: Option<(&'static str, &'static str, Value)>,
    by_hand: (&'static str, &'static str, Value),
}

fn namesakes(bucket: &str) -> Vec<Namesake> {
    let alone = |wanted, create, by_hand| Namesake { wanted, create, host: None, by_hand };
    let document = |action| policy(json!({"Action": action, "Resource": "*", "Principal": "*"}));
    let (ours, theirs) = (document("s3:GetObject"), document("s3:PutObject").to_string());
    let make_bucket = ("s3", "CreateBucket", json!({"Bucket": bucket}));
    let rule = |rate| json!({"Name": "same", "ScheduleExpression": rate});
    let host_role = json!({"RoleName": "host", "AssumeRolePolicyDocument": trust().to_string()});
    let inline = json!({"PolicyName": "same", "Roles": ["host"], "PolicyDocument": ours});
    let their_inline = json!({"RoleName": "host", "PolicyName": "same", "PolicyDocument": theirs});
    let their_parameter = json!({"Name": "same", "Type": "String", "Value": "theirs"});
    vec![
        alone(queue("same"), "sqs:CreateQueue", ("sqs", "CreateQueue", json!({"QueueName": "same"}))),
        alone(
            resource("SNS::Topic", json!({"TopicName": "same"})),
            "sns:CreateTopic",
            ("sns", "CreateTopic", json!({"Name": "same"})),
        ),
        alone(parameter("same", "ours"), "ssm:PutParameter", ("ssm", "PutParameter", their_parameter)),
        alone(log_group("same"), "logs:CreateLogGroup", ("logs", "CreateLogGroup", json!({"logGroupName": "same"}))),
        alone(
            resource("Events::Rule", rule("rate(1 day)")),
            "events:PutRule",
            ("events", "PutRule", rule("rate(2 days)")),
        ),
        alone(resource("S3::Bucket", json!({"BucketName": bucket})), "s3:PUT *", make_bucket.clone()),
        Namesake {
            wanted: resource("S3::BucketPolicy", json!({"Bucket": bucket, "PolicyDocument": ours})),
            create: "s3:PUT *",
            host: Some(make_bucket),
            by_hand: ("s3", "PutBucketPolicy", json!({"Bucket": bucket, "Policy": theirs})),
        },
        Namesake {
            wanted: resource("IAM::Policy", inline),
            create: "iam:PutRolePolicy",
            host: Some(("iam", "CreateRole", host_role)),
            by_hand: ("iam", "PutRolePolicy", their_inline),
        },
    ]
}

/// With `after_a_kill`, the namesake appears after a deploy was killed with its own create unsent.
async fn is_left_alone(which: usize, after_a_kill: bool) {
    let lab = Lab::new().await;
    let Namesake { wanted, create, host, by_hand } = namesakes(&format!("same-{}", lab.account)).remove(which);
    lab.write("template.yaml", template(json!({"Thing": wanted})));
    if let Some((service, operation, input)) = host {
        lab.aws(service, operation, input).await;
    }
    if after_a_kill {
        let held = lab.proxy.on(create).hold_request();
        let running = lab.spawn_stack(&["deploy"]);
        held.reached().await;
        running.kill().await;
    }
    lab.aws(by_hand.0, by_hand.1, by_hand.2).await;
    let before = lab.inventory().await;
    for (command, code) in [("deploy", 1), ("rollback", 0), ("deploy", 1), ("destroy", 0)] {
        let run = lab.stack(&[command, "--yes"]).await.exits(code);
        assert!(code == 0 || run.stderr.contains("not this stack's"), "{run}");
        assert_eq!(lab.inventory().await.departures_from(&before), "", "after {run}");
    }
}

#[tokio::test]
async fn a_namesake_made_by_hand_is_never_taken_or_deleted() {
    let all = || 0..namesakes("").len();
    let before = join_all(all().map(|which| is_left_alone(which, false)));
    tokio::join!(before, join_all(all().map(|which| is_left_alone(which, true))));
}

#[tokio::test]
async fn a_rename_onto_a_taken_name_fails_and_leaves_both() {
    let lab = Lab::new().await;
    lab.aws("sqs", "CreateQueue", json!({"QueueName": "theirs"})).await;
    lab.deploy(template(json!({"Jobs": queue("ours")})), &[]).await.succeeds();
    let before = lab.inventory().await;
    lab.deploy(template(json!({"Jobs": queue("theirs")})), &["--allow-data-loss", "--replace"]).await.exits(1);
    lab.inventory().await.is(&before);
}

#[tokio::test]
async fn a_resource_that_was_made_again_by_hand_is_no_longer_the_stacks_to_delete() {
    let lab = Lab::new().await;
    lab.deploy(template(json!({"Jobs": queue("jobs")})), &[]).await.succeeds();
    lab.aws("sqs", "DeleteQueue", json!({"QueueUrl": queue_url(&lab, "jobs").await})).await;
    lab.aws("sqs", "CreateQueue", json!({"QueueName": "jobs"})).await;
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    super::holds(&lab, &["queue jobs"]).await;
}

#[tokio::test]
async fn two_stacks_do_not_share_a_named_resource() {
    let lab = Lab::new().await;
    let resources = with(json!({"Jobs": queue("jobs")}), "News", resource("SNS::Topic", json!({"TopicName": "news"})));
    lab.deploy(template(resources), &[]).await.succeeds();
    let before = lab.inventory().await;
    lab.run(&["deploy", "--stack-name", "other"]).await.exits(1).says("already exists");
    lab.run(&["destroy", "--yes", "--stack-name", "other"]).await.succeeds();
    lab.inventory().await.is(&before);
}
