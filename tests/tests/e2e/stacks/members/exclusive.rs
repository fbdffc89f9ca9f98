//! Lists that only their holder declares the items of, and that people and scripts add to.

use serde_json::{Value, json};

use crate::stacks::{failing, resource, template, with};

struct List {
    type_name: &'static str,
    /// With the item of this number.
    properties: fn(usize) -> Value,
    service: &'static str,
    /// The calls that add the item of number 2, and that show all.
    add: (&'static str, Value),
    look: (&'static str, Value),
    /// `#` stands for the item's number.
    shown: &'static str,
}

fn target(number: usize) -> Value {
    json!({"Id": format!("item{number}"), "Arn": format!("arn:aws:sqs:us-east-1:111122223333:item{number}")})
}

fn function(number: usize) -> String {
    format!("arn:aws:lambda:us-east-1:111122223333:function:item{number}")
}

fn of(id: &str, number: usize) -> Value {
    json!({"Ref": format!("{id}{number}")})
}

/// In the calls, `<Id>` stands for the `Ref` of a resource, and `<it>` for the holder's.
fn all() -> Vec<List> {
    vec![
        List {
            type_name: "Events::Rule",
            properties: |number| json!({"ScheduleExpression": "rate(1 day)", "Targets": [target(number)]}),
            service: "events",
            add: ("PutTargets", json!({"Rule": "<it>", "Targets": [target(2)]})),
            look: ("ListTargetsByRule", json!({"Rule": "<it>"})),
            shown: "item#",
        },
        List {
            type_name: "ElasticLoadBalancingV2::TargetGroup",
            properties: |number| {
                let targets = json!([{"Id": format!("10.0.9.{number}"), "Port": 80}]);
                json!({"TargetType": "ip", "Protocol": "HTTP", "Port": 80, "VpcId": of("Vpc", 0), "Targets": targets})
            },
            service: "elbv2",
            add: ("RegisterTargets", json!({"TargetGroupArn": "<it>", "Targets": [{"Id": "10.0.9.2", "Port": 80}]})),
            look: ("DescribeTargetHealth", json!({"TargetGroupArn": "<it>"})),
            shown: "10.0.9.#",
        },
        List {
            type_name: "EC2::VPCEndpoint",
            properties: |number| json!({"VpcId": of("Vpc", 0), "ServiceName": "com.amazonaws.us-east-1.s3", "RouteTableIds": [of("Table", number)]}),
            service: "ec2",
            add: ("ModifyVpcEndpoint", json!({"VpcEndpointId": "<it>", "AddRouteTableIds": ["<Table2>"]})),
            look: ("DescribeVpcEndpoints", json!({"VpcEndpointIds": ["<it>"]})),
            shown: "<Table#>",
        },
        List {
            type_name: "S3::Bucket",
            properties: |number| {
                let entry = json!({"Event": "s3:ObjectCreated:*", "Function": function(number)});
                json!({"NotificationConfiguration": {"LambdaConfigurations": [entry]}})
            },
            service: "s3",
            add: ("PutBucketNotificationConfiguration", {
                let entry = |number, event| json!({"Events": [event], "LambdaFunctionArn": function(number)});
                let both = [entry(0, "s3:ObjectCreated:*"), entry(2, "s3:ObjectRemoved:*")];
                json!({"Bucket": "<it>", "NotificationConfiguration": {"LambdaFunctionConfigurations": both}})
            }),
            look: ("GetBucketNotificationConfiguration", json!({"Bucket": "<it>"})),
            shown: "function:item#",
        },
        List {
            type_name: "Route53::HostedZone",
            properties: |number| json!({"Name": "inner.test", "VPCs": [{"VPCId": of("Vpc", number), "VPCRegion": "us-east-1"}]}),
            service: "route53",
            add: (
                "AssociateVPCWithHostedZone",
                json!({"HostedZoneId": "<it>", "VPC": {"VPCId": "<Vpc2>", "VPCRegion": "us-east-1"}}),
            ),
            look: ("GetHostedZone", json!({"Id": "<it>"})),
            shown: "<Vpc#>",
        },
        List {
            type_name: "AutoScaling::AutoScalingGroup",
            properties: |number| {
                json!({
                    "MinSize": "0", "MaxSize": "0", "AvailabilityZones": ["us-east-1a"], "TargetGroupARNs": [of("Pool", number)],
                    "LaunchTemplate": {"LaunchTemplateId": {"Ref": "Launch"}, "Version": "1"},
                })
            },
            service: "autoscaling",
            add: (
                "AttachLoadBalancerTargetGroups",
                json!({"AutoScalingGroupName": "<it>", "TargetGroupARNs": ["<Pool2>"]}),
            ),
            look: ("DescribeAutoScalingGroups", json!({"AutoScalingGroupNames": ["<it>"]})),
            shown: "<Pool#>",
        },
    ]
}

pub fn type_names() -> impl Iterator<Item = &'static str> {
    all().into_iter().map(|list| list.type_name)
}

fn stack(number: usize) -> Value {
    let data = json!({"LaunchTemplateData": {"ImageId": "ami-12c6146b", "InstanceType": "t3.micro"}});
    let mut resources = json!({"Launch": resource("EC2::LaunchTemplate", data)});
    for each in 0..3 {
        let in_vpc = json!({"VpcId": of("Vpc", 0)});
        resources[format!("Vpc{each}")] = resource("EC2::VPC", json!({"CidrBlock": format!("10.{each}.0.0/16")}));
        resources[format!("Table{each}")] = resource("EC2::RouteTable", in_vpc.clone());
        let pool = with(with(in_vpc, "Protocol", "HTTP"), "Port", 80);
        resources[format!("Pool{each}")] = resource("ElasticLoadBalancingV2::TargetGroup", pool);
    }
    for (index, list) in all().iter().enumerate() {
        resources[format!("Holder{index}")] = resource(list.type_name, (list.properties)(number));
    }
    let outputs: Value = resources.as_object().unwrap().keys().map(|id| (id, json!({"Value": {"Ref": id}}))).collect();
    with(template(resources), "Outputs", outputs)
}

#[tokio::test]
async fn an_item_added_by_hand_outlives_an_edit_of_its_list_and_the_rollback() {
    let lab = super::moto().await;
    let made = lab.deploy(stack(0), &[]).await.succeeds();
    let ids: Vec<String> = stack(0)["Outputs"].as_object().unwrap().keys().cloned().collect();
    let expand = |index: usize, text: &str| {
        let text = text.replace("<it>", &format!("<Holder{index}>"));
        ids.iter().fold(text, |text, id| text.replace(&format!("<{id}>"), &made.output(id)))
    };
    let call = async |index: usize, list: &List, (operation, input): &(&str, Value)| {
        lab.aws(list.service, operation, expand(index, &input.to_string()).parse().unwrap()).await.to_string()
    };
    let check = async |own: usize, after: &str| {
        for (index, list) in all().iter().enumerate() {
            let live = call(index, list, &list.look).await;
            let is_shown =
                |number: &usize| live.contains(&expand(index, &list.shown.replace('#', &number.to_string())));
            assert_eq!((0..3).filter(is_shown).collect::<Vec<_>>(), [own, 2], "{} after {after}", list.type_name);
        }
    };
    for (index, list) in all().iter().enumerate() {
        call(index, list, &list.add).await;
    }
    lab.deploy(failing(&lab, &stack(1)), &[]).await.exits(1);
    check(0, "a rollback").await;
    lab.deploy(stack(1), &[]).await.succeeds();
    check(1, "a deploy").await;
}
