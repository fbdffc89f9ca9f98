//! Stacks of one command in two regions.

use backstay_providers::client::Client;
use backstay_tests::Lab;
use serde_json::{Value, json};

use super::{failing, parameter, template, with};

const REGIONS: [&str; 2] = ["eu-west-1", "us-west-2"];

/// One stack for each region, named after it. The second comes after the first.
fn assemble(lab: &Lab, templates: [&Value; 2]) {
    let mut artifacts = json!({});
    for (place, (region, template)) in REGIONS.into_iter().zip(templates).enumerate() {
        lab.write(&format!("cdk.out/{region}.json"), template);
        artifacts[region] = json!({
            "type": "aws:cloudformation:stack",
            "environment": format!("aws://unknown-account/{region}"),
            "properties": {"templateFile": format!("{region}.json")},
            "dependencies": REGIONS[..place],
        });
    }
    lab.write("cdk.out/manifest.json", json!({"version": "36.0.0", "artifacts": artifacts}));
}

async fn ssm(lab: &Lab, region: &str, operation: &str, input: Value) -> Value {
    Client::new(&lab.config()).in_region(region).call("ssm", operation, input).await.unwrap()
}

async fn value_in(lab: &Lab, region: &str, name: &str) -> Value {
    ssm(lab, region, "GetParameter", json!({"Name": name})).await["Parameter"]["Value"].take()
}

/// `/where` holds the name of its region.
async fn lab() -> Lab {
    let lab = Lab::new().await;
    for region in REGIONS {
        ssm(&lab, region, "PutParameter", json!({"Name": "/where", "Type": "String", "Value": region})).await;
    }
    lab
}

#[tokio::test]
async fn each_region_reads_its_own_values_there_and_back() {
    let lab = lab().await;
    let typed = json!({"Where": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/where"}});
    let resources = json!({
        "Referred": parameter("referred", "{{resolve:ssm:/where}}"),
        "Typed": parameter("typed", json!({"Ref": "Where"})),
    });
    let reading = with(template(resources), "Parameters", typed);
    let fixed = template(json!({"Referred": parameter("referred", "x"), "Typed": parameter("typed", "x")}));
    for (templates, code) in [([&reading, &reading], 0), ([&fixed, &failing(&lab, &fixed)], 1)] {
        assemble(&lab, templates);
        lab.run(&["deploy", "cdk.out", "--all"]).await.exits(code);
        for region in REGIONS {
            assert_eq!([value_in(&lab, region, "referred").await, value_in(&lab, region, "typed").await], [region; 2]);
        }
    }
    lab.run(&["drift", "--all"]).await.succeeds();
}

#[tokio::test]
async fn an_output_read_from_another_region_has_that_regions_value() {
    let lab = lab().await;
    let own = parameter("own", "{{resolve:ssm:/where}}");
    let giver = with(template(json!({"Own": own})), "Outputs", json!({"Where": {"Value": "{{resolve:ssm:/where}}"}}));
    let read = json!({"Fn::GetStackOutput": {"StackName": REGIONS[0], "OutputName": "Where", "Region": REGIONS[0]}});
    assemble(&lab, [&giver, &template(json!({"Own": own, "Theirs": parameter("theirs", read)}))]);
    lab.run(&["deploy", "cdk.out", "--all"]).await.succeeds();
    assert_eq!([value_in(&lab, REGIONS[1], "theirs").await, value_in(&lab, REGIONS[1], "own").await], REGIONS);
}
