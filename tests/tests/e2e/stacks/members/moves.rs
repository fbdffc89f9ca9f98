//! Every move of a member between two ways to declare it. All the cases of a test share its stacks, and each has a
//! holder of its own.

use std::collections::BTreeSet;

use backstay_providers::native;
use backstay_tests::{Lab, Run};
use serde_json::{Value, json};

use super::lists::{self, BYSTANDER, List, Member, Way};
use super::{exclusive, moto};
use crate::stacks::groups::assemble;
use crate::stacks::{failing, parameter, resource, template, trust, with};

/// The native types with members that no case here declares one with.
const EXEMPT: &[(&str, &str)] = &[
    ("ApiGateway::Deployment", "only accounts for its stage's canary, in drift"),
    ("ApiGateway::RestApi", "its routes only matter to drift"),
    ("ApiGateway::Stage", "its canary only matters to drift"),
    ("ApiGateway::UsagePlan", "only it declares its stages, as in `exclusive`, and each would take a deployed API"),
    ("ApiGatewayV2::Api", "its routes only matter to drift"),
    ("EC2::EIP", "the other way, EIPAssociation, needs Cloud Control"),
    ("EC2::Instance", "the other way, VolumeAttachment, needs Cloud Control"),
    ("ECS::Cluster", "the other way, ClusterCapacityProviderAssociations, needs Cloud Control"),
    ("Kinesis::Stream", "its policy is only declared through Cloud Control"),
    ("Lambda::Alias", "a permission has a made-up id, so nothing else can declare it"),
    ("Lambda::Function", "a permission has a made-up id, so nothing else can declare it"),
    ("Lambda::Permission", "it has a made-up id, so nothing else can declare it"),
    ("RDS::DBCluster", "only it declares its roles, as in `exclusive`, and a case would take a database"),
    ("RDS::DBInstance", "only it declares its roles, as in `exclusive`, and a case would take a database"),
];

const REMOVALS: &[&str] = &[
    "ec2:RevokeSecurityGroup*",
    "events:RemovePermission",
    "iam:Delete*",
    "iam:Detach*",
    "iam:RemoveUserFromGroup",
    "sns:Unsubscribe",
];

/// What the member of each side says, unless both say the first.
const CONTENTS: [&str; 2] = ["saidfirst", "saidsecond"];
const NEITHER: [bool; 2] = [false, false];
const FIRST: [bool; 2] = [true, false];
const SECOND: [bool; 2] = [false, true];
const BOTH: [bool; 2] = [true, true];

struct Case<'a> {
    name: String,
    list: &'a List,
    ways: [&'a Way; 2],
    holder: String,
}

impl Case<'_> {
    fn is_inline(&self, side: usize) -> bool {
        self.ways[side].type_name == self.list.holder_type
    }

    fn member<'a>(&'a self, lab: &'a Lab, number: u8, content: &'a str) -> Member<'a> {
        Member { case: &self.name, holder: &self.holder, account: &lab.account, number, content }
    }

    /// Adds to `resources` what one side has while it declares the member, or while it does not.
    fn declare(&self, resources: &mut Value, side: usize, member: &Member, is_declared: bool) {
        let way = self.ways[side];
        let Some(properties) = (if is_declared { Some(&way.declaring) } else { way.idle.as_ref() }) else { return };
        if self.is_inline(side) {
            let holder = resources[&self.name]["Properties"].as_object_mut().unwrap();
            holder.extend(properties(member).as_object().unwrap().clone());
        } else {
            let holder: Vec<&String> = resources.get(&self.name).map(|_| &self.name).into_iter().collect();
            // One that stays is left to race with the holder.
            let awaited = if way.idle.is_some() { json!([]) } else { json!(holder) };
            let declared = with(resource(way.type_name, properties(member)), "DependsOn", awaited);
            resources[format!("{}side{side}", self.name)] = declared;
        }
    }

    /// What the service says of the member, if it is there.
    async fn look(&self, lab: &Lab, member: &Member<'_>) -> Option<String> {
        let (service, operation, input) = (self.list.look)(member);
        let mut reply = lab.try_aws(service, &operation, input).await.ok()?;
        for listed in reply.get_mut("Subscriptions").and_then(Value::as_array_mut).into_iter().flatten() {
            let input = json!({"SubscriptionArn": listed["SubscriptionArn"]});
            *listed = lab.aws("sns", "GetSubscriptionAttributes", input).await;
        }
        Some(reply.to_string()).filter(|reply| reply.contains(&(self.list.shown)(member)))
    }
}

impl std::fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({} and {})", self.name, self.ways[0].type_name, self.ways[1].type_name)
    }
}

/// The stack `base` has the holders and the first side of each case. The second is there too, or else in `app`.
struct Bench<'a> {
    lab: Lab,
    cases: Vec<Case<'a>>,
    is_split: bool,
}

impl<'a> Bench<'a> {
    /// With a case for each pair of a list's ways, in their order, that `takes` accepts.
    async fn new(lab: Lab, lists: &'a [List], is_split: bool, takes: impl Fn(&Case) -> bool) -> Self {
        let mut cases = Vec::new();
        for list in lists {
            for (index, first) in list.ways.iter().enumerate() {
                for second in &list.ways[index..] {
                    let name = format!("case{}x", cases.len());
                    cases
                        .extend(Some(Case { name, list, ways: [first, second], holder: String::new() }).filter(&takes));
                }
            }
        }
        let mut bench = Self { lab, cases, is_split };
        let outputs: Value =
            bench.cases.iter().map(|case| (&case.name, json!({"Value": {"Ref": case.name}}))).collect();
        assemble(&bench.lab, &with(template(bench.holders()), "Outputs", outputs), &template(apart()), &[]);
        bench.all(&["deploy", "cdk.out"]).await.succeeds();
        let made = bench.lab.run(&["outputs", "--stack-name", "base", "--json"]).await.succeeds();
        for case in &mut bench.cases {
            case.holder = made.output(&case.name);
        }
        bench.deploy(NEITHER).await;
        bench
    }

    fn holders(&self) -> Value {
        let mut resources = lists::fixtures();
        for Case { name, list, ways, .. } in &self.cases {
            resources[name] = resource(list.holder_type, (list.holder)(name));
            if ways.iter().any(|way| way.idle.is_some() && way.has_content) {
                let role = json!({"RoleName": format!("{BYSTANDER}{name}"), "AssumeRolePolicyDocument": trust()});
                resources[format!("{BYSTANDER}{name}")] = resource("IAM::Role", role);
            }
        }
        resources
    }

    /// Two stacks can share a member only if they agree on it.
    fn content(&self, side: usize) -> &'static str {
        CONTENTS[if self.is_split { 0 } else { side }]
    }

    fn templates(&self, sides: [bool; 2]) -> [Value; 2] {
        let mut stacks = [self.holders(), apart()];
        for case in &self.cases {
            for side in 0..2 {
                let member = case.member(&self.lab, 1, self.content(side));
                case.declare(&mut stacks[if self.is_split { side } else { 0 }], side, &member, sides[side]);
            }
        }
        stacks.map(template)
    }

    async fn all(&self, args: &[&str]) -> Run {
        self.lab.run(&[args, &["--all", "--json"]].concat()).await
    }

    async fn deploy(&self, sides: [bool; 2]) {
        let [base, app] = self.templates(sides);
        assemble(&self.lab, &base, &app, &["base"]);
        self.all(&["deploy", "cdk.out"]).await.succeeds();
    }

    /// Fails once everything else is done.
    async fn roll_back(&self, sides: [bool; 2]) {
        let [base, app] = self.templates(sides);
        assemble(&self.lab, &base, &failing(&self.lab, &app), &["base"]);
        self.all(&["deploy", "cdk.out"]).await.exits(1).says("this one is refused");
    }

    /// Checks that each member is as this side declares it, and that no call since the last check has removed one.
    async fn is_as(&self, side: usize, after: &str) {
        for case in &self.cases {
            let live = case.look(&self.lab, &case.member(&self.lab, 1, "")).await;
            let live = live.unwrap_or_else(|| panic!("{case} has lost its member after {after}"));
            let said: Vec<&str> = CONTENTS.into_iter().filter(|content| live.contains(content)).collect();
            let wanted = case.ways[side].has_content.then(|| self.content(side));
            assert_eq!(said, Vec::from_iter(wanted), "{case} after {after}: {live}");
        }
        let removals = REMOVALS.iter().flat_map(|name| self.lab.proxy.calls(name)).map(|call| call.name());
        assert_eq!(removals.collect::<Vec<_>>(), [""; 0], "after {after}");
        self.lab.proxy.clear();
    }

    /// Starts with the members as the first side declares them.
    #[expect(clippy::print_stdout, reason = "the count is the test's measurement")]
    async fn start(&self) {
        self.deploy(FIRST).await;
        self.lab.proxy.clear();
        println!("{} cases", self.cases.len());
    }

    async fn has(&self, number: u8, is_there: bool, after: &str) {
        for case in &self.cases {
            let live = case.look(&self.lab, &case.member(&self.lab, number, "")).await;
            assert_eq!(live.is_some(), is_there, "member {number} of {case} after {after}");
        }
    }

    /// Each move is first rolled back.
    async fn move_there_and_back(&self) {
        for (from, to, sides) in [(0, 1, SECOND), (1, 0, FIRST)] {
            self.roll_back(sides).await;
            self.is_as(from, "a move was rolled back").await;
            self.deploy(sides).await;
            self.is_as(to, "a move").await;
        }
    }

    /// What was spared for a survivor goes with the last resource that declares it.
    async fn end(&self) {
        self.all(&["drift"]).await.succeeds();
        self.deploy(NEITHER).await;
        self.has(1, false, "its removal").await;
    }
}

/// The least that `app` has.
fn apart() -> Value {
    json!({"Apart": parameter("apart", "1")})
}

async fn everywhere(test: impl AsyncFn(Lab, Vec<List>)) {
    tokio::join!(test(Lab::new().await, lists::on_emulator()), test(moto().await, lists::on_moto()));
}

fn are_two(case: &Case) -> bool {
    !std::ptr::eq(case.ways[0], case.ways[1])
}

#[tokio::test]
async fn a_member_stays_through_every_move_within_a_stack_and_its_rollback() {
    Box::pin(everywhere(async |lab, lists| {
        let bench = Bench::new(lab, &lists, false, are_two).await;
        bench.start().await;
        bench.move_there_and_back().await;
        bench.end().await;
    }))
    .await;
}

#[tokio::test]
async fn a_member_that_is_declared_twice_is_left_as_the_survivor_has_it() {
    Box::pin(everywhere(async |lab, lists| {
        let bench = Bench::new(lab, &lists, false, |case| are_two(case) && case.is_inline(0)).await;
        bench.start().await;
        for (survivor, sides) in [(0, FIRST), (1, SECOND)] {
            bench.deploy(BOTH).await;
            bench.deploy(sides).await;
            bench.is_as(survivor, "the other left").await;
            bench.roll_back(BOTH).await;
            bench.is_as(survivor, "the other was rolled back").await;
        }
        bench.deploy(BOTH).await;
        bench.deploy(NEITHER).await;
        bench.has(1, false, "both left at once").await;
    }))
    .await;
}

#[tokio::test]
async fn a_member_stays_through_every_move_between_two_stacks_and_its_rollback() {
    Box::pin(everywhere(async |lab, lists| {
        let can_share = |case: &Case| {
            let [first, second] = case.ways;
            !case.is_inline(1) && first.has_content == second.has_content && (are_two(case) || first.idle.is_none())
        };
        let bench = Bench::new(lab, &lists, true, can_share).await;
        bench.start().await;
        bench.move_there_and_back().await;
        bench.deploy(BOTH).await;
        bench.end().await;
    }))
    .await;
}

#[tokio::test]
async fn an_edit_of_a_list_leaves_what_another_stack_or_a_person_has_added() {
    Box::pin(everywhere(async |lab, lists| {
        let bench = Bench::new(lab, &lists, false, |case| are_two(case) && case.is_inline(0)).await;
        let lab = &bench.lab;
        let add = async |number: u8, flags: &[&str]| {
            let mut resources = json!({});
            for case in &bench.cases {
                case.declare(&mut resources, 1, &case.member(lab, number, "saidothers"), true);
            }
            lab.deploy(template(resources), flags).await.succeeds();
        };
        bench.start().await;
        add(2, &[]).await;
        lab.run(&["drift", "--stack-name", "base"]).await.succeeds();
        // What another state records is as foreign as what a person adds.
        add(3, &["--state", "elsewhere"]).await;

        bench.roll_back(NEITHER).await;
        bench.has(1, true, "a rollback").await;
        bench.deploy(NEITHER).await;
        bench.has(1, false, "its removal").await;
        bench.roll_back(FIRST).await;
        bench.deploy(FIRST).await;
        bench.has(2, true, "the edits").await;
        bench.has(3, true, "the edits").await;

        lab.run(&["drift", "--stack-name", "base", "--revert", "--yes"]).await.succeeds();
        bench.has(1, true, "a revert").await;
        bench.has(2, true, "a revert").await;
        bench.has(3, false, "a revert").await;
    }))
    .await;
}

#[test]
fn every_native_type_with_members_has_a_case_or_a_reason() {
    let lists: Vec<List> = [lists::on_emulator(), lists::on_moto()].into_iter().flatten().collect();
    let ways = lists.iter().flat_map(|list| list.ways.iter().map(|way| way.type_name).chain([list.holder_type]));
    let tried: BTreeSet<&str> = ways.chain(exclusive::type_names()).collect();
    assert_eq!(EXEMPT.iter().find(|(name, _)| tried.contains(name)), None, "it has a case now");
    let covered = tried.into_iter().chain(EXEMPT.iter().map(|(name, _)| *name));
    let covered: BTreeSet<String> = covered.map(|name| format!("AWS::{name}")).collect();
    let declaring = native::type_names().filter(|name| native::members::type_names().any(|it| it == name));
    assert_eq!(covered, declaring.collect());
}
