//! Context lookups, as the real library asks for them and reads their answers.

use serde_json::{Value, json};

use super::{lab_with_cdk, run};

const APP: &str = r#"
const cdk = require("aws-cdk-lib");
const { aws_ec2: ec2, aws_route53: route53, aws_ssm: ssm } = cdk;
const app = new cdk.App();
const env = { account: process.env.CDK_DEFAULT_ACCOUNT, region: process.env.CDK_DEFAULT_REGION };
const stack = new cdk.Stack(app, "Found", { env });
const outputs = {
  Zone: stack.availabilityZones[0],
  Subnet: ec2.Vpc.fromLookup(stack, "Vpc", { isDefault: true }).publicSubnets[0].subnetId,
  Colour: ssm.StringParameter.valueFromLookup(stack, "/colour"),
  Size: ssm.StringParameter.valueFromLookup(stack, "/size", "large"),
  Image: ec2.MachineImage.lookup({ name: "*" }).getImage(stack).imageId,
  Domain: route53.HostedZone.fromLookup(stack, "Names", { domainName: "example.com" }).hostedZoneId,
};
for (const [name, value] of Object.entries(outputs)) new cdk.CfnOutput(stack, name, { value });
new cdk.aws_sns.Topic(stack, "News");
cdk.aws_kms.Key.fromLookup(new cdk.Stack(app, "Lost", { env }), "Key", { aliasName: "alias/key" });
"#;

#[tokio::test]
async fn lookups_are_answered_and_cached_and_one_that_is_unknown_stops_only_its_own_stack() {
    let Some(lab) = lab_with_cdk().await else { return };
    lab.write("cdk.json", json!({"app": "node app.js"}));
    lab.write("app.js", APP);
    lab.aws("ssm", "PutParameter", json!({"Name": "/colour", "Type": "String", "Value": "green"})).await;
    let zone = lab.aws("route53", "CreateHostedZone", json!({"Name": "example.com", "CallerReference": "1"})).await;

    let deployed = run(&lab, &["deploy", "Found"]).await.succeeds();
    assert_eq!(["Zone", "Colour", "Size"].map(|name| deployed.output(name)), ["us-east-1a", "green", "large"]);
    assert!(zone["HostedZone"]["Id"].as_str().unwrap().ends_with(&deployed.output("Domain")));
    let subnets = lab.aws("ec2", "DescribeSubnets", json!({"SubnetIds": [deployed.output("Subnet")]})).await;
    assert_eq!(subnets["Subnets"][0]["AvailabilityZone"], "us-east-1a");
    let images = lab.aws("ec2", "DescribeImages", json!({"ImageIds": [deployed.output("Image")]})).await;
    assert_eq!(images["Images"][0]["ImageId"], deployed.output("Image"));
    let cached: Value = serde_json::from_slice(&std::fs::read(lab.dir().join("cdk.context.json")).unwrap()).unwrap();
    assert_eq!(cached.as_object().unwrap().len(), 6, "{cached}");

    let refused = run(&lab, &["plan", "Lost"]).await.exits(1).says("backstay has no `key-provider` lookup");
    assert!(!refused.stderr.contains("Looking up"), "{refused}");
}
