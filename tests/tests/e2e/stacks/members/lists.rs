//! Each shared list, with the ways to declare a member of it and the plain call that shows one.

use serde_json::{Value, json};

use crate::stacks::{resource, trust, with};

/// One member of one list.
pub struct Member<'a> {
    /// Unique to the case.
    pub case: &'a str,
    /// What `Ref` gives for the holder.
    pub holder: &'a str,
    pub account: &'a str,
    pub number: u8,
    pub content: &'a str,
}

impl Member<'_> {
    pub fn name(&self) -> String {
        format!("member{}", self.number)
    }

    fn range(&self) -> String {
        format!("10.{}.0.0/16", self.number)
    }

    fn statement(&self) -> Value {
        json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": format!("arn:aws:s3:::{}", self.content)})
    }

    fn grant(&self) -> Value {
        with(self.statement(), "Principal", json!({"AWS": "111122223333"}))
    }

    fn inline_policy(&self) -> Value {
        json!({"PolicyName": self.name(), "PolicyDocument": document(&self.statement())})
    }

    fn resource_policy(&self, key: &str, holders: impl Into<Value>) -> Value {
        with(json!({"PolicyDocument": document(&with(self.grant(), "Sid", self.name()))}), key, holders)
    }

    fn managed_policy(&self) -> Value {
        let statement = json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"});
        json!({"ManagedPolicyName": format!("{}{}", self.case, self.name()), "PolicyDocument": document(&statement)})
    }

    fn subscriber(&self) -> Value {
        json!({"Protocol": "sqs", "Endpoint": format!("arn:aws:sqs:us-east-1:{}:{}", self.account, self.name())})
    }

    fn rule(&self) -> Value {
        json!({"IpProtocol": "tcp", "FromPort": 80, "ToPort": 80, "CidrIp": self.range(), "Description": self.content})
    }
}

fn document(statement: &Value) -> Value {
    json!({"Version": "2012-10-17", "Statement": [statement]})
}

type Properties = Box<dyn Fn(&Member) -> Value>;

pub struct Way {
    pub type_name: &'static str,
    /// Those of a resource of its own, or those to add to the holder.
    pub declaring: Properties,
    /// For a resource that stays while it does not declare the member.
    pub idle: Option<Properties>,
    pub has_content: bool,
}

fn way(type_name: &'static str, declaring: impl Fn(&Member) -> Value + 'static) -> Way {
    Way { type_name, declaring: Box::new(declaring), idle: None, has_content: true }
}

fn bare(type_name: &'static str, declaring: impl Fn(&Member) -> Value + 'static) -> Way {
    Way { has_content: false, ..way(type_name, declaring) }
}

impl Way {
    fn staying(self, idle: impl Fn(&Member) -> Value + 'static) -> Self {
        Self { idle: Some(Box::new(idle)), ..self }
    }
}

type Call = (&'static str, String, Value);

pub struct List {
    pub holder_type: &'static str,
    /// Given the name of the case.
    pub holder: Box<dyn Fn(&str) -> Value>,
    pub ways: Vec<Way>,
    pub look: Box<dyn Fn(&Member) -> Call>,
    /// The text by which the reply shows the member.
    pub shown: fn(&Member) -> String,
}

fn list(
    holder_type: &'static str,
    holder: impl Fn(&str) -> Value + 'static,
    ways: Vec<Way>,
    look: impl Fn(&Member) -> Call + 'static,
) -> List {
    List { holder_type, holder: Box::new(holder), ways, look: Box::new(look), shown: |member| member.name() }
}

/// What the members name.
pub fn fixtures() -> Value {
    let mut all = json!({
        "Vpc": resource("EC2::VPC", json!({"CidrBlock": "10.0.0.0/16"})),
    });
    for name in (1..=3).map(|number| format!("member{number}")) {
        all[format!("Group{name}")] = resource("IAM::Group", json!({"GroupName": name}));
        all[format!("Queue{name}")] = resource("SQS::Queue", json!({"QueueName": name}));
    }
    all
}

/// A role that a policy can stay on while it leaves another.
pub const BYSTANDER: &str = "bystander";

fn principal(kind: &'static str) -> impl Fn(&str) -> Value {
    move |name| {
        let base = if kind == "Role" { json!({"AssumeRolePolicyDocument": trust()}) } else { json!({}) };
        with(base, &format!("{kind}Name"), name)
    }
}

fn iam(holder_type: &'static str, kind: &'static str) -> [List; 2] {
    let on = move |properties, it: &Member| with(properties, &format!("{kind}s"), json!([it.holder]));
    let named = move |it: &Member| json!({format!("{kind}Name"): it.holder});
    let mut inline = vec![
        way(holder_type, |it| json!({"Policies": [it.inline_policy()]})),
        way("IAM::Policy", move |it| on(it.inline_policy(), it)),
    ];
    if kind == "Role" {
        let on_roles = |it: &Member, roles| with(it.inline_policy(), "Roles", roles);
        inline.push(way("IAM::RolePolicy", |it| with(it.inline_policy(), "RoleName", it.holder)));
        inline.push(
            way("IAM::Policy", move |it| on_roles(it, json!([format!("{BYSTANDER}{}", it.case), it.holder])))
                .staying(move |it| on_roles(it, json!([format!("{BYSTANDER}{}", it.case)]))),
        );
    }
    let attached = vec![
        bare(
            holder_type,
            |it| json!({"ManagedPolicyArns": [format!("arn:aws:iam::{}:policy/{}{}", it.account, it.case, it.name())]}),
        ),
        bare("IAM::ManagedPolicy", move |it| on(it.managed_policy(), it)).staying(|it| json!(it.managed_policy())),
    ];
    [
        list(holder_type, principal(kind), inline, move |it| {
            ("iam", format!("Get{kind}Policy"), with(named(it), "PolicyName", it.name()))
        }),
        list(holder_type, principal(kind), attached, move |it| {
            ("iam", format!("ListAttached{kind}Policies"), named(it))
        }),
    ]
}

fn rules(key: &'static str, type_name: &'static str) -> List {
    let ways = vec![
        way("EC2::SecurityGroup", move |it| json!({key: [it.rule()]})),
        way(type_name, |it| with(it.rule(), "GroupId", it.holder)),
    ];
    let group = |name: &str| json!({"GroupDescription": name, "VpcId": {"Ref": "Vpc"}});
    let look = |it: &Member| ("ec2", "DescribeSecurityGroups".into(), json!({"GroupIds": [it.holder]}));
    List { shown: |member| member.range(), ..list("EC2::SecurityGroup", group, ways, look) }
}

/// The emulator forgets what the statements of a bus say.
pub fn on_moto() -> Vec<List> {
    vec![list(
        "Events::EventBus",
        |name| json!({"Name": name}),
        vec![
            way("Events::EventBus", |it| json!({"Policy": document(&with(it.grant(), "Sid", it.name()))})),
            way(
                "Events::EventBusPolicy",
                |it| json!({"EventBusName": it.holder, "StatementId": it.name(), "Statement": it.grant()}),
            ),
        ],
        |it| ("events", "DescribeEventBus".into(), json!({"Name": it.holder})),
    )]
}

pub fn on_emulator() -> Vec<List> {
    let topic = |name: &str| json!({"TopicName": name});
    let mut all = vec![
        list(
            "IAM::User",
            principal("User"),
            vec![
                bare("IAM::User", |it| json!({"Groups": [it.name()]})),
                bare("IAM::UserToGroupAddition", |it| json!({"GroupName": it.name(), "Users": [it.holder]})),
            ],
            |it| ("iam", "ListGroupsForUser".into(), json!({"UserName": it.holder})),
        ),
        list(
            "SNS::Topic",
            topic,
            vec![
                bare("SNS::Topic", |it| json!({"Subscription": [it.subscriber()]})),
                way("SNS::Subscription", |it| {
                    with(with(it.subscriber(), "TopicArn", it.holder), "FilterPolicy", json!({"by": [it.content]}))
                }),
            ],
            |it| ("sns", "ListSubscriptionsByTopic".into(), json!({"TopicArn": it.holder})),
        ),
        rules("SecurityGroupIngress", "EC2::SecurityGroupIngress"),
        rules("SecurityGroupEgress", "EC2::SecurityGroupEgress"),
        list(
            "SNS::Topic",
            topic,
            vec![way("SNS::TopicPolicy", |it| it.resource_policy("Topics", [it.holder]))],
            |it| ("sns", "GetTopicAttributes".into(), json!({"TopicArn": it.holder})),
        ),
        list(
            "SQS::Queue",
            |name| json!({"QueueName": name}),
            vec![way("SQS::QueuePolicy", |it| it.resource_policy("Queues", [it.holder]))],
            |it| ("sqs", "GetQueueAttributes".into(), json!({"QueueUrl": it.holder, "AttributeNames": ["Policy"]})),
        ),
        list(
            "S3::Bucket",
            |name| json!({"BucketName": {"Fn::Sub": format!("{name}-${{AWS::AccountId}}")}}),
            vec![way("S3::BucketPolicy", |it| it.resource_policy("Bucket", it.holder))],
            |it| ("s3", "GetBucketPolicy".into(), json!({"Bucket": it.holder})),
        ),
        list(
            "SecretsManager::Secret",
            |name| json!({"Name": name}),
            vec![way(
                "SecretsManager::ResourcePolicy",
                |it| json!({"SecretId": it.holder, "ResourcePolicy": it.resource_policy("Id", "")["PolicyDocument"]}),
            )],
            |it| ("secretsmanager", "GetResourcePolicy".into(), json!({"SecretId": it.holder})),
        ),
    ];
    all.extend([iam("IAM::Role", "Role"), iam("IAM::User", "User"), iam("IAM::Group", "Group")].into_iter().flatten());
    all
}
