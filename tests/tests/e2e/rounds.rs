//! Which calls wait for which, with the state on S3. Calls that are all held at one moment are one round.

use backstay_tests::Lab;
use backstay_tests::proxy::{Call, Held};
use serde_json::{Value, json};

use crate::stacks::{parameter, resource, trust, with, writes};

const STACKS: [&str; 3] = ["one", "two", "three"];
const ACCOUNTS: &str = "s3:GET /rounds-*delimiter=*";
const LOG: &str = "s3:PUT /rounds-*/log/*";

async fn lab_with_bucket() -> Lab {
    let lab = Lab::new().await;
    let bucket = format!("rounds-{}", lab.account);
    lab.aws("s3", "CreateBucket", json!({"Bucket": bucket})).await;
    lab.write("backstay.toml", format!("state = 's3://{bucket}'"));
    lab
}

/// Runs a command, and answers no call of a round before all of them have been sent.
async fn in_rounds(lab: &Lab, args: &[&str], rounds: &[&[&str]]) {
    lab.proxy.clear();
    let holding = |calls: &&[&str]| calls.iter().map(|call| lab.proxy.on(call).hold_reply()).collect();
    let held: Vec<Vec<Held>> = rounds.iter().map(holding).collect();
    let command = lab.spawn(args);
    for round in held {
        for call in &round {
            call.reached().await;
        }
        round.into_iter().for_each(Held::release);
    }
    command.wait().await.succeeds();
}

/// Asserts that no call of another kind came before `last`, or at all if there is none such.
fn had_only(lab: &Lab, rounds: &[&[&str]], last: &str) {
    let mut others: Vec<_> = lab.proxy.calls("*").into_iter().take_while(|call| !call.is(last)).collect();
    others.retain(|call| !rounds.concat().iter().any(|it| call.is(it)));
    assert_eq!(others.iter().map(Call::name).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(lab.proxy.calls("sts:*").len(), 1);
}

fn read_nothing_twice(lab: &Lab) {
    let reads = ["s3:GET /rounds-*/lease.json*", "s3:GET /rounds-*/log/*"].map(|it| lab.proxy.calls(it));
    let mut reads: Vec<String> = reads.iter().flatten().map(Call::name).collect();
    reads.sort();
    assert!(reads.len() > 1 && reads.windows(2).all(|pair| pair[0] != pair[1]), "{reads:?}");
}

/// Writes `out`, an assembly of these stacks.
fn assemble(lab: &Lab, stacks: Vec<(&str, Value, &[&str])>) {
    let mut artifacts = json!({"Assets": {"type": "cdk:asset-manifest", "properties": {"file": "assets.json"}}});
    for (id, template, needs) in stacks {
        lab.write(&format!("out/{id}.json"), template);
        let properties = json!({
            "templateFile": format!("{id}.json"),
            "bootstrapStackVersionSsmParameter": "/cdk-bootstrap/q1/version",
        });
        artifacts[id] = json!({"type": "aws:cloudformation:stack", "properties": properties, "dependencies": needs});
    }
    lab.write("out/manifest.json", json!({"version": "36.0.0", "artifacts": artifacts}));
}

fn assemble_function(lab: &Lab, edition: char) {
    let store = "cdk-q1-assets-${AWS::AccountId}-${AWS::Region}";
    let key = format!("{}.zip", String::from(edition).repeat(64));
    lab.write("out/code/index.py", format!("def handler(event, context): return '{edition}'"));
    let destinations = json!({"here": {"bucketName": store, "objectKey": key}});
    let file = json!({"source": {"path": "code", "packaging": "zip"}, "destinations": destinations});
    lab.write("out/assets.json", json!({"files": {"c0": file}}));
    let function = json!({
        "FunctionName": "api",
        "Runtime": "python3.12",
        "Handler": "index.handler",
        "Role": {"Fn::GetAtt": ["Role", "Arn"]},
        "Code": {"S3Bucket": {"Fn::Sub": store}, "S3Key": key},
    });
    let resources = json!({
        "Role": resource("IAM::Role", json!({"AssumeRolePolicyDocument": trust()})),
        "Handler": resource("Lambda::Function", function),
    });
    assemble(lab, vec![("Api", json!({"Resources": resources}), &["Assets"])]);
}

#[tokio::test]
async fn no_change_takes_three_rounds_on_a_new_runner_and_new_code_is_sent_after_five_where_the_account_is_known() {
    let (lab, deploy) = (lab_with_bucket().await, &["deploy", "out"]);
    let [lease, segments] = ["s3:GET /rounds-*/lease.json*", "s3:GET /rounds-*/log/*"];
    let [inventory, survey] = ["s3:GET /backstay-assets-*list-type*", "s3:GET /backstay-assets-*?lifecycle*"];
    let (lock, has_log) = ("s3:PUT /rounds-*/lease.json*", "s3:GET /rounds-*list-type*");
    assemble_function(&lab, 'a');
    in_rounds(&lab, deploy, &[&[lock, survey], &["s3:PUT /backstay-assets-*", LOG]]).await;
    assert_eq!(lab.proxy.calls(survey).len(), 1);

    std::fs::remove_dir_all(lab.dir().join("cache")).unwrap();
    let cold: &[&[&str]] = &[&["sts:*", "ssm:GetParameter", ACCOUNTS], &[lease, inventory], &[segments]];
    in_rounds(&lab, deploy, cold).await;
    had_only(&lab, &[&cold.concat(), &[has_log]], "");
    assert_eq!(lab.proxy.calls(lease).len(), 1);

    assemble_function(&lab, 'b');
    let update: &[&[&str]] = &[
        &["sts:*", "ssm:GetParameter", ACCOUNTS, lease, segments],
        &[inventory],
        &[
            lock,
            survey,
            "lambda:GET /2015-03-31/functions/api",
            "lambda:GET */policy*",
            "lambda:GET */recursion-config*",
            "lambda:GET */runtime-management-config*",
        ],
        &["s3:PUT /backstay-assets-*.zip*", "s3:PUT */holds/*"],
        &[LOG],
    ];
    in_rounds(&lab, deploy, update).await;
    had_only(&lab, update, "lambda:PUT */code*");
    assert_eq!((lab.proxy.calls(lease).len(), lab.proxy.calls(ACCOUNTS).len()), (1, 3));

    // A wrong note of the account is only a wrong guess.
    let note = std::fs::read_dir(lab.dir().join("cache/accounts")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(&note, "999999999999").unwrap();
    in_rounds(&lab, deploy, &[]).await;
    assert_eq!((writes(&lab), std::fs::read_to_string(note).unwrap()), (Vec::new(), lab.account.clone()));

    assemble_function(&lab, 'c');
    in_rounds(&lab, &["destroy", "out", "--yes"], &[&["sts:*", lease, segments], &[lock]]).await;
    read_nothing_twice(&lab);
    assert!(lab.proxy.calls("s3:* /backstay-assets-*").is_empty());
}

#[tokio::test]
async fn stacks_are_planned_locked_and_cleaned_up_side_by_side_but_consumers_go_first() {
    let lab = lab_with_bucket().await;
    lab.write("out/assets.json", "{}");
    let zone = json!({"Fn::Select": [0, {"Fn::GetAZs": ""}]});
    let base = json!({
        "Resources": {"Topic": resource("SNS::Topic", json!({}))},
        "Outputs": {"Word": {"Value": "word", "Export": {"Name": "word"}}, "Zone": {"Value": zone}},
    });
    let user = |name| (name, json!({"Resources": {"Note": parameter(name, json!({"Fn::ImportValue": "word"}))}}));
    let users = STACKS.map(user).map(|(name, template)| (name, template, &["base"][..]));
    assemble(&lab, [("base", base, &[][..])].into_iter().chain(users).collect());
    let (zones, names) = ("ec2:DescribeAvailabilityZones", ["ssm:GetParameter"; 3]);
    let first: &[&str] = &["sts:*", "ssm:GetParameter", zones];
    in_rounds(&lab, &["deploy", "out", "--all"], &[first, &names, &["ssm:PutParameter"; 3]]).await;
    assert_eq!(lab.proxy.calls("sts:*").len(), 1);

    // On the same machine, no change is one round. The stacks share its listings.
    let reads = STACKS.map(|name| format!("s3:GET /rounds-*/{name}/log/*"));
    let state = ["s3:GET /rounds-*/lease.json*", ACCOUNTS, ACCOUNTS, ACCOUNTS, "ec2:DescribeSubnets"];
    let round = [first, &state, &reads.each_ref().map(String::as_str)].concat();
    in_rounds(&lab, &["deploy", "out", "--all"], &[&round]).await;
    had_only(&lab, &[&round, &["s3:GET /rounds-*/base/log/*"]], "");
    read_nothing_twice(&lab);
    assert_eq!((lab.proxy.calls(ACCOUNTS).len(), lab.proxy.calls(zones).len()), (3, 1));

    let locks = STACKS.map(|name| format!("s3:PUT /rounds-*/{name}/lease.json*"));
    let rounds: &[&[&str]] = &[&locks.each_ref().map(String::as_str), &["ssm:DeleteParameter*"; 3]];
    in_rounds(&lab, &["destroy", "out", "--all", "--yes"], rounds).await;
    read_nothing_twice(&lab);
    let deletes: Vec<_> = lab.proxy.calls("*:Delete*").into_iter().map(|call| call.service).collect();
    assert_eq!(deletes, ["ssm", "ssm", "ssm", "sns"]);
    assert_eq!(lab.proxy.calls("sts:*").len(), 1);
}

#[tokio::test]
async fn a_destroy_plans_beside_its_lock_journals_a_chain_at_once_and_reads_no_other_stack_for_a_role() {
    let lab = lab_with_bucket().await;
    let topic = resource("SNS::Topic", json!({}));
    lab.write("other.json", json!({"Resources": {"Topic": topic}}));
    lab.run(&["deploy", "other.json", "--stack-name", "other"]).await.succeeds();
    let statement = json!({"Effect": "Allow", "Action": "sns:Publish", "Resource": {"Ref": "Second"}});
    let policy = json!({"PolicyName": "publish", "PolicyDocument": {"Statement": [statement]}});
    let resources = json!({
        "Files": resource("S3::Bucket", json!({})),
        "First": topic,
        "Second": with(topic.clone(), "DependsOn", "First"),
        "Role": resource("IAM::Role", json!({"AssumeRolePolicyDocument": trust(), "Policies": [policy]})),
    });
    lab.write("app.json", json!({"Resources": resources}));
    lab.run(&["deploy", "app.json", "--stack-name", "app"]).await.succeeds();

    let locking: &[&str] = &["s3:PUT /rounds-*/lease.json*", "s3:GET /app-files-*versions*"];
    in_rounds(&lab, &["destroy", "--stack-name", "app", "--yes"], &[locking]).await;
    assert_eq!(lab.proxy.calls(LOG)[0].request.text().matches(r#""event":{"intent""#).count(), 4);
    assert!(lab.proxy.calls("s3:GET /rounds-*/other/*").is_empty());
    let deletes: Vec<_> = lab.proxy.calls("*:Delete*").iter().map(Call::name).collect();
    assert_eq!(deletes, ["iam:DeleteRolePolicy", "iam:DeleteRole", "sns:DeleteTopic", "sns:DeleteTopic"]);
}
