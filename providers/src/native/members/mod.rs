//! Every type that declares a member of a shared list, on either route.

mod policies;

use self::policies::{BUCKET, FUNCTION, QUEUE, SECRET, STREAM, TOPIC, of_holder, of_sole_policy};
use super::kit::declarer::*;
use super::kit::*;
use super::{apigateway, ec2, events, iam, s3, sns};

type Declare = fn(&Declarer) -> Vec<Member>;

const CAPACITY: List = List { holder_type: "AWS::ECS::Cluster", name: "capacity providers" };
const HOOKS: List = List { holder_type: "AWS::AutoScaling::AutoScalingGroup", name: "lifecycle hooks" };

const DECLARERS: &[(&str, Declare)] = &[
    ("AWS::ApiGateway::Deployment", apigateway::members::of_deployment),
    ("AWS::ApiGateway::RestApi", apigateway::members::of_api),
    ("AWS::ApiGateway::Stage", apigateway::members::of_stage),
    ("AWS::ApiGateway::UsagePlan", |it| exclusive(it, &["ApiStages"], &["ApiId", "Stage"])),
    ("AWS::ApiGatewayV2::Api", apigateway::members::of_api),
    ("AWS::AutoScaling::AutoScalingGroup", of_scaling_group),
    ("AWS::AutoScaling::LifecycleHook", |it| {
        vec![hook(it.text("AutoScalingGroupName"), &json!(it.properties), Place::Whole)]
    }),
    ("AWS::EC2::EIP", ec2::members::of_address),
    ("AWS::EC2::EIPAssociation", ec2::members::of_address_association),
    ("AWS::EC2::Instance", ec2::members::of_instance),
    ("AWS::EC2::SecurityGroup", ec2::members::of_group),
    ("AWS::EC2::SecurityGroupEgress", ec2::members::of_rule),
    ("AWS::EC2::SecurityGroupIngress", ec2::members::of_rule),
    ("AWS::EC2::VPCEndpoint", |it| exclusive(it, &["RouteTableIds"], &[])),
    ("AWS::EC2::VolumeAttachment", ec2::members::of_volume_attachment),
    ("AWS::ECS::Cluster", of_cluster),
    ("AWS::ECS::ClusterCapacityProviderAssociations", |it| {
        let cluster = last_segment(it.text("Cluster"));
        vec![capacity(it, Member::new(CAPACITY.sole(cluster), Place::Whole))]
    }),
    ("AWS::ElasticLoadBalancingV2::TargetGroup", |it| exclusive(it, &["Targets"], &["Id", "Port"])),
    ("AWS::Events::EventBus", events::members::of_bus),
    ("AWS::Events::EventBusPolicy", events::members::of_bus_policy),
    ("AWS::Events::Rule", |it| exclusive(it, &["Targets"], &["Id"])),
    ("AWS::IAM::Group", iam::members::of_principal),
    ("AWS::IAM::GroupPolicy", iam::members::of_sole_policy),
    ("AWS::IAM::ManagedPolicy", iam::members::of_managed_policy),
    ("AWS::IAM::Policy", iam::members::of_policy),
    ("AWS::IAM::Role", iam::members::of_principal),
    ("AWS::IAM::RolePolicy", iam::members::of_sole_policy),
    ("AWS::IAM::User", iam::members::of_principal),
    ("AWS::IAM::UserPolicy", iam::members::of_sole_policy),
    ("AWS::IAM::UserToGroupAddition", iam::members::of_addition),
    ("AWS::Kinesis::ResourcePolicy", |it| of_sole_policy(it, STREAM, "ResourceArn", "AWS::Kinesis::ResourcePolicy")),
    ("AWS::Kinesis::Stream", |it| of_holder(it, STREAM)),
    ("AWS::Lambda::Alias", policies::of_function),
    ("AWS::Lambda::Function", policies::of_function),
    ("AWS::Lambda::Permission", policies::of_permission),
    ("AWS::Lambda::ResourcePolicy", |it| of_sole_policy(it, FUNCTION, "ResourceArn", "AWS::Lambda::ResourcePolicy")),
    ("AWS::RDS::DBCluster", |it| exclusive(it, &["AssociatedRoles"], &["RoleArn"])),
    ("AWS::RDS::DBInstance", |it| exclusive(it, &["AssociatedRoles"], &["RoleArn"])),
    ("AWS::Route53::HostedZone", |it| exclusive(it, &["VPCs"], &["VPCId"])),
    ("AWS::S3::Bucket", |it| [s3::notifications::of_bucket(it), of_holder(it, BUCKET)].concat()),
    ("AWS::S3::BucketPolicy", |it| of_sole_policy(it, BUCKET, "Bucket", "AWS::S3::BucketPolicy")),
    ("AWS::SNS::Subscription", sns::members::of_subscription),
    ("AWS::SNS::Topic", |it| [sns::members::of_topic(it), of_holder(it, TOPIC)].concat()),
    ("AWS::SNS::TopicInlinePolicy", policies::of_topic_inline_policy),
    ("AWS::SNS::TopicPolicy", policies::of_topic_policy),
    ("AWS::SQS::Queue", |it| of_holder(it, QUEUE)),
    ("AWS::SQS::QueueInlinePolicy", policies::of_queue_inline_policy),
    ("AWS::SQS::QueuePolicy", policies::of_queue_policy),
    ("AWS::SecretsManager::ResourcePolicy", |it| {
        of_sole_policy(it, SECRET, "SecretId", "AWS::SecretsManager::ResourcePolicy")
    }),
    ("AWS::SecretsManager::Secret", |it| of_holder(it, SECRET)),
    ("Custom::S3BucketNotifications", s3::notifications::of_handler),
];

/// The types that have members. The parts of an API and custom resources only account for others'.
pub fn type_names() -> impl Iterator<Item = &'static str> {
    DECLARERS.iter().map(|(name, _)| *name)
}

/// See [`Cloud::members`](backstay_engine::provider::Cloud::members).
pub fn of(
    environment: &Environment,
    type_name: &str,
    physical: Option<&Physical>,
    properties: &Properties,
) -> Vec<Member> {
    let it = &Declarer { type_name, physical, properties, environment };
    match DECLARERS.iter().find(|(name, _)| *name == type_name) {
        Some((_, declare)) => declare(it),
        None if apigateway::members::is_part(type_name) => apigateway::members::of_part(it),
        None if policies::may_write(type_name, properties) => policies::of_custom(it),
        None => Vec::new(),
    }
}

/// The items of a list that only people and scripts add to. Their `key` tells them apart, or else all that they say.
fn exclusive(it: &Declarer, path: &'static [&'static str], key: &[&str]) -> Vec<Member> {
    it.inline(path, |own, item, place| {
        let key = if key.is_empty() {
            item.to_string()
        } else {
            key.iter().map(|part| &item[part]).cloned().collect::<Value>().to_string()
        };
        let id = List { holder_type: "", name: path[0] }.id(own, [key]);
        Member { is_exclusive: true, ..Member::new(id, place) }
    })
}

fn hook(group: &str, stated: &Value, place: Place) -> Member {
    let member = Member::new(HOOKS.id(group, [stated["LifecycleHookName"].text()]), place);
    saying(member, "AWS::AutoScaling::LifecycleHook", &merged(stated, &json!({"AutoScalingGroupName": group})))
}

fn of_scaling_group(it: &Declarer) -> Vec<Member> {
    [
        it.inline(&["LifecycleHookSpecificationList"], hook),
        exclusive(it, &["LoadBalancerNames"], &[]),
        exclusive(it, &["TargetGroupARNs"], &[]),
        exclusive(it, &["TrafficSources"], &["Identifier"]),
    ]
    .concat()
}

fn capacity(it: &Declarer, member: Member) -> Member {
    let none = json!({"Cluster": member.id.holder, "CapacityProviders": [], "DefaultCapacityProviderStrategy": []});
    let alone = merged(&none, &json!(it.properties).pick(super::ecs::CAPACITY));
    saying(member, "AWS::ECS::ClusterCapacityProviderAssociations", &alone)
}

fn of_cluster(it: &Declarer) -> Vec<Member> {
    let stated = it.identifier().and_then(|own| it.stating(super::ecs::CAPACITY, CAPACITY.sole(own)));
    stated.map(|member| capacity(it, member)).into_iter().collect()
}
