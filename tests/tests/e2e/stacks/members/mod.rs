//! Members of shared lists.

mod exclusive;
mod lists;
mod moves;

use std::collections::BTreeSet;

use backstay_engine::provider::Environment;
use backstay_journal::{Identifier, Physical, RefValue};
use backstay_providers::native;
use backstay_tests::http::Response;
use backstay_tests::{Lab, REGION};
use serde_json::{Value, json};

use super::{failing, resource, template, trust, with};

/// A first deploy looks for its stack in CloudFormation and by its tags, which this moto fails at, slowly.
async fn moto() -> Lab {
    let lab = Lab::moto().await;
    let absent = Response::query_error(400, "ValidationError", "Stack with id lab does not exist");
    lab.proxy.on("cloudformation:DescribeStacks").always().answer(absent);
    lab.proxy.on("*:GetResources").always().answer(Response::json(200, &json!({"ResourceTagMappingList": []})));
    lab
}

fn role(policies: &[&str]) -> Value {
    let statement = json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"});
    let policy = |name: &&str| json!({"PolicyName": name, "PolicyDocument": {"Statement": [statement]}});
    let policies: Value = policies.iter().map(policy).collect();
    resource("IAM::Role", json!({"RoleName": "worker", "AssumeRolePolicyDocument": trust(), "Policies": policies}))
}

async fn policies(lab: &Lab) -> Value {
    lab.aws("iam", "ListRolePolicies", json!({"RoleName": "worker"})).await["PolicyNames"].take()
}

#[tokio::test]
async fn only_a_removal_needs_the_other_stacks_and_it_waits_until_they_can_be_read() {
    let lab = Lab::new().await;
    let deploy = async |names: &[&str]| lab.deploy(template(json!({"Role": role(names)})), &["--no-rollback"]).await;
    deploy(&["one"]).await.succeeds();
    let damaged = format!(".backstay/{}/{REGION}/other/journal.jsonl", lab.account);
    lab.write(&damaged, "not a record\nnor this\n");
    deploy(&["one", "two"]).await.succeeds();
    deploy(&["two"]).await.exits(4).says("cannot tell what the other stacks of the state declare");
    assert_eq!(policies(&lab).await, json!(["one", "two"]));

    // A role's lists go with it, whoever declares them.
    lab.stack(&["destroy", "--yes"]).await.succeeds();
    assert!(lab.try_aws("iam", "GetRole", json!({"RoleName": "worker"})).await.is_err());
}

#[tokio::test]
async fn a_member_whose_taker_never_came_is_removed_by_the_next_deploy() {
    let lab = Lab::new().await;
    lab.deploy(template(json!({"Role": role(&["one"])})), &[]).await.succeeds();
    let alone = with(role(&["one"])["Properties"]["Policies"][0].clone(), "Roles", json!([{"Ref": "Role"}]));
    let mut moving = failing(&lab, &template(json!({"Role": role(&[])})));
    moving["Resources"]["Policy"] = with(resource("IAM::Policy", alone), "DependsOn", "Doomed");
    lab.deploy(moving, &["--no-rollback"]).await.exits(4);
    assert_eq!(policies(&lab).await, json!(["one"]));
    lab.deploy(template(json!({"Role": role(&[])})), &[]).await.succeeds();
    assert_eq!(policies(&lab).await, json!([]));
}

#[tokio::test]
async fn only_a_rollback_gives_back_the_default_egress_rule() {
    let lab = Lab::new().await;
    let web = |ranges: &[&str], inline: Value| {
        let group = json!({"GroupDescription": "web", "VpcId": {"Ref": "Vpc"}, "SecurityGroupEgress": inline});
        let vpc = resource("EC2::VPC", json!({"CidrBlock": "10.0.0.0/16"}));
        let mut all = json!({"Vpc": vpc, "Group": resource("EC2::SecurityGroup", group)});
        for range in ranges {
            let rule = json!({"GroupId": {"Ref": "Group"}, "IpProtocol": "-1", "CidrIp": range});
            all[format!("To{}", range.replace(['.', '/'], ""))] = resource("EC2::SecurityGroupEgress", rule);
        }
        with(template(all), "Outputs", json!({"Id": {"Value": {"Ref": "Group"}}}))
    };
    let id = lab.deploy(web(&[], json!([])), &[]).await.succeeds().output("Id");
    let egress = async || {
        let input = json!({"Filters": [{"Name": "group-id", "Values": [id]}]});
        let reply = lab.aws("ec2", "DescribeSecurityGroupRules", input).await;
        reply["SecurityGroupRules"].as_array().unwrap().iter().map(|rule| rule["CidrIpv4"].clone()).collect::<Value>()
    };
    let inline = json!([{"IpProtocol": "-1", "CidrIp": "10.3.0.0/16"}]);
    for failed in
        [web(&["10.1.0.0/16", "10.2.0.0/16"], json!([])), web(&["0.0.0.0/0"], json!([])), web(&["10.1.0.0/16"], inline)]
    {
        lab.deploy(failing(&lab, &failed), &[]).await.exits(1);
        assert_eq!(egress().await, json!(["0.0.0.0/0"]), "{failed}");
    }
    lab.deploy(failing(&lab, &web(&["10.1.0.0/16"], json!([]))), &["--no-rollback"]).await.exits(4);
    lab.deploy(web(&["10.2.0.0/16"], json!([])), &[]).await.succeeds();
    assert_eq!(egress().await, json!(["10.2.0.0/16"]));
    lab.deploy(web(&[], json!([])), &[]).await.succeeds();
    assert_eq!(egress().await, json!([]));
}

#[tokio::test]
async fn additions_to_a_group_may_overlap_but_do_not_take_a_membership_made_by_hand() {
    let lab = Lab::new().await;
    let crew = |additions: &[&[&str]]| {
        let mut all = json!({"Crew": resource("IAM::Group", json!({"GroupName": "crew"}))});
        for name in ["ann", "bo", "cy"] {
            all[name] = resource("IAM::User", json!({"UserName": name}));
        }
        for users in additions {
            let listed: Value = users.iter().map(|user| json!({"Ref": user})).collect();
            let properties = json!({"GroupName": {"Ref": "Crew"}, "Users": listed});
            all[format!("Add{}", users.concat())] = resource("IAM::UserToGroupAddition", properties);
        }
        template(all)
    };
    let users = async || {
        let group = lab.aws("iam", "GetGroup", json!({"GroupName": "crew"})).await;
        let names = group["Users"].as_array().unwrap().iter().map(|user| user["UserName"].as_str().unwrap().to_owned());
        names.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    lab.deploy(crew(&[&["ann"], &["ann", "bo"]]), &[]).await.succeeds();
    lab.deploy(crew(&[&["ann"]]), &[]).await.succeeds();
    assert_eq!(users().await, ["ann"]);
    lab.aws("iam", "AddUserToGroup", json!({"GroupName": "crew", "UserName": "cy"})).await;
    lab.deploy(crew(&[&["ann"], &["ann", "cy"]]), &[]).await.says("already exists");
    assert_eq!(users().await, ["ann", "cy"]);
}

/// A record's slot orders these moves, so they need no member.
#[tokio::test]
async fn a_record_is_there_after_each_move_between_a_group_and_a_resource_of_its_own() {
    let lab = moto().await;
    let record = |name: &str, address: &str| json!({"Name": format!("{name}.shop.test."), "Type": "A", "TTL": "60", "ResourceRecords": [address]});
    let stack = |is_grouped: bool| {
        let in_zone = |properties| with(properties, "HostedZoneId", json!({"Ref": "Zone"}));
        let mut all = json!({"Zone": resource("Route53::HostedZone", json!({"Name": "shop.test."}))});
        let mut grouped = vec![record("other", "10.0.0.9")];
        if is_grouped {
            grouped.push(record("www", "10.0.0.1"));
        } else {
            all["Own"] = resource("Route53::RecordSet", in_zone(record("www", "10.0.0.2")));
        }
        all["Group"] = resource("Route53::RecordSetGroup", in_zone(json!({"RecordSets": grouped})));
        with(template(all), "Outputs", json!({"Zone": {"Value": {"Ref": "Zone"}}}))
    };
    let zone = lab.deploy(stack(true), &[]).await.succeeds().output("Zone");
    let address = async || {
        let reply = lab.aws("route53", "ListResourceRecordSets", json!({"HostedZoneId": zone})).await;
        let www = reply["ResourceRecordSets"].as_array().unwrap().iter().find(|it| it["Name"] == "www.shop.test.");
        www.unwrap()["ResourceRecords"][0]["Value"].clone()
    };
    for (is_grouped, before, after) in [(false, "10.0.0.1", "10.0.0.2"), (true, "10.0.0.2", "10.0.0.1")] {
        lab.deploy(failing(&lab, &stack(is_grouped)), &[]).await.exits(1);
        assert_eq!(address().await, before);
        lab.deploy(stack(is_grouped), &[]).await.succeeds();
        assert_eq!(address().await, after);
    }
}

/// These are only checked to be the member that their holder would declare.
#[test]
fn a_member_on_the_cloud_control_route_has_the_id_that_the_native_side_gives_it() {
    let place = Environment {
        account: "111122223333".into(),
        region: REGION.into(),
        partition: "aws".into(),
        url_suffix: "amazonaws.com".into(),
    };
    let holder =
        Physical { identifier: Identifier::single("h"), reference: RefValue("h".into()), attributes: [].into() };
    let ids = |type_name: &str, properties: &Value| -> Vec<_> {
        let members =
            native::members::of(&place, &format!("AWS::{type_name}"), Some(&holder), properties.as_object().unwrap());
        members.into_iter().map(|member| member.id).collect()
    };
    let policy = json!({"PolicyName": "p"});
    let hook = json!({"LifecycleHookName": "drain"});
    let volume = json!({"VolumeId": "vol-1", "Device": "/dev/sdf"});
    let capacity = json!({"CapacityProviders": ["FARGATE"]});
    for (native, inline, routed, alone) in [
        ("IAM::User", json!({"Policies": [policy]}), "IAM::UserPolicy", with(policy.clone(), "UserName", "h")),
        ("IAM::Group", json!({"Policies": [policy]}), "IAM::GroupPolicy", with(policy.clone(), "GroupName", "h")),
        (
            "SQS::QueuePolicy",
            json!({"Queues": ["q"]}),
            "SQS::QueueInlinePolicy",
            json!({"Queue": "https://sqs.us-east-1.amazonaws.com/111122223333/q"}),
        ),
        ("SNS::TopicPolicy", json!({"Topics": ["t"]}), "SNS::TopicInlinePolicy", json!({"TopicArn": "t"})),
        (
            "EC2::Instance",
            json!({"Volumes": [volume]}),
            "EC2::VolumeAttachment",
            with(volume.clone(), "InstanceId", "h"),
        ),
        (
            "ECS::Cluster",
            capacity.clone(),
            "ECS::ClusterCapacityProviderAssociations",
            with(capacity.clone(), "Cluster", "h"),
        ),
        (
            "AutoScaling::AutoScalingGroup",
            json!({"LifecycleHookSpecificationList": [hook]}),
            "AutoScaling::LifecycleHook",
            with(hook.clone(), "AutoScalingGroupName", "h"),
        ),
    ] {
        assert_eq!(ids(native, &inline).len(), 1, "{native}");
        assert_eq!(ids(native, &inline), ids(routed, &alone));
    }
}
