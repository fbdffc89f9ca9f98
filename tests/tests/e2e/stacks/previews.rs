//! A plan refuses what is sure to fail, and nothing that the command itself will put right.

use super::*;

fn exporting(resources: Value, value: &Value) -> Value {
    with(template(resources), "Outputs", json!({"It": {"Value": value, "Export": {"Name": "shared"}}}))
}

fn stream(view: &str) -> Value {
    let table = json!({
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
        "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
        "StreamSpecification": {"StreamViewType": view},
    });
    resource("DynamoDB::Table", table)
}

/// The plan for changing `It`, whose `value` another stack imports.
async fn plan_of_change(before: Value, after: Value, value: Value) -> Run {
    let lab = Lab::new().await;
    lab.deploy(exporting(json!({"It": before}), &value), &[]).await.succeeds();
    lab.write("user.json", template(json!({"P": parameter("user", json!({"Fn::ImportValue": "shared"}))})));
    lab.run(&["deploy", "user.json", "--stack-name", "user"]).await.succeeds();
    lab.write("template.yaml", exporting(json!({"It": after}), &value));
    lab.stack(&["plan", "template.yaml", "--replace"]).await
}

#[tokio::test]
async fn a_sure_change_to_an_export_in_use_is_refused_by_the_plan() {
    let attribute = |name| json!({"Fn::GetAtt": ["It", name]});
    let network = |block| resource("EC2::VPC", json!({"CidrBlock": block}));
    let unnamed = |fifo| resource("SQS::Queue", if fifo { json!({"FifoQueue": true}) } else { json!({}) });
    for (before, after, value) in [
        (queue("one"), queue("on"), json!({"Fn::Sub": "${It.Arn}/*"})),
        (unnamed(false), unnamed(true), json!({"Ref": "It"})),
        (network("10.0.0.0/16"), network("10.1.0.0/16"), json!({"Ref": "It"})),
        (queue("one"), log_group("two"), json!({"Ref": "It"})),
        (parameter("p", "1"), parameter("p", "2"), attribute("Value")),
        (stream("NEW_IMAGE"), stream("KEYS_ONLY"), attribute("StreamArn")),
    ] {
        plan_of_change(before, after, value).await.exits(1).says("the export `shared` cannot be changed");
    }
}

#[tokio::test]
async fn an_export_that_may_stay_the_same_is_not_refused() {
    let class = |class| resource("Logs::LogGroup", json!({"LogGroupName": "same", "LogGroupClass": class}));
    let region = json!({"Fn::Select": [3, {"Fn::Split": [":", {"Fn::GetAtt": ["It", "Arn"]}]}]});
    for (before, after, value) in [
        (parameter("one", "1"), parameter("two", "1"), json!({"Fn::GetAtt": ["It", "Value"]})),
        (queue("one"), queue("two"), region),
        (class("STANDARD"), class("INFREQUENT_ACCESS"), json!({"Ref": "It"})),
        (queue("one"), log_group("one"), json!({"Fn::Select": [0, ["x", {"Ref": "It"}]]})),
    ] {
        plan_of_change(before, after, value).await.succeeds();
    }
}

#[tokio::test]
async fn what_is_missing_is_reported_unless_something_upstream_can_make_it() {
    let lab = Lab::new().await;
    let secret = resource("SecretsManager::Secret", json!({"Name": "made", "SecretString": "hunter22"}));
    let reading = |value: Value| {
        let between = with(queue("between"), "DependsOn", json!(["Made", "Secret", "Unnamed"]));
        let reader = with(parameter("reader", value), "DependsOn", "Between");
        let unnamed = resource("SSM::Parameter", json!({"Type": "String", "Value": "1"}));
        let made = parameter("/made", "1");
        template(json!({"Made": made, "Secret": secret, "Unnamed": unnamed, "Between": between, "Reader": reader}))
    };
    for lost in [
        json!("{{resolve:ssm:/lost}}"),
        json!("{{resolve:secretsmanager:lost}}"),
        json!({"Fn::Sub": "${Between} {{resolve:ssm:/made}} {{resolve:ssm:/lost}}"}),
        json!({"Fn::Base64": {"Fn::Join": ["", [{"Ref": "Between"}, "{{resolve:secretsmanager:", "lost", "}}"]]}}),
    ] {
        lab.deploy(reading(lost), &[]).await.exits(1).says("lost}}` names something that does not exist");
    }
    assert_eq!(writes(&lab), [""; 0]);
    lab.deploy(reading(json!("{{resolve:ssm:/made}} {{resolve:secretsmanager:made}}")), &[]).await.succeeds();
    assert_eq!(value_of(&lab, "reader").await, "1 hunter22");
}

#[tokio::test]
async fn a_parameter_that_an_earlier_stack_writes_reaches_its_readers_in_the_same_command() {
    let lab = Lab::new().await;
    let typed = json!({"Given": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/given"}});
    let readers = json!({"A": parameter("a", "{{resolve:ssm:/given}}"), "B": parameter("b", json!({"Ref": "Given"}))});
    let plain = with(template(readers), "Parameters", typed);
    let mut deciding = with(plain.clone(), "Conditions", json!({"Is3": {"Fn::Equals": [{"Ref": "Given"}, "3"]}}));
    deciding["Resources"]["C"] = with(parameter("c", "on"), "Condition", "Is3");
    for (value, app) in [("1", &plain), ("2", &plain), ("3", &deciding)] {
        groups::assemble(&lab, &template(json!({"Given": parameter("/given", value)})), app, &["base"]);
        lab.run(&["deploy", "cdk.out", "--all"]).await.succeeds();
        assert_eq!([value_of(&lab, "a").await, value_of(&lab, "b").await], [value; 2]);
    }
    assert_eq!(value_of(&lab, "c").await, "on");
    changes(&lab.run(&["plan", "cdk.out", "--all", "--json"]).await.succeeds(), &[]);
}

#[tokio::test]
async fn what_the_schemas_rule_out_is_refused_before_any_write() {
    let lab = Lab::new().await;
    let network = resource("EC2::VPC", json!({"CidrBlock": "10.0.0.0/16"}));
    let list = json!({"Fn::GetAtt": ["It", "CidrBlockAssociations"]});
    let reading = |value: Value| template(json!({"It": network, "P": parameter("p", value)}));
    let mut doubled = exporting(json!({"It": network}), &json!("a"));
    doubled["Outputs"]["Other"] = doubled["Outputs"]["It"].clone();
    for (kid, expected) in [
        (exporting(json!({"It": network}), &list), "is a list, and text is needed"),
        (reading(list), "is a list, and text is needed"),
        (reading(json!({"Fn::Sub": "a ${It.CidrBlockAssociations}"})), "is a list, and text is needed"),
        (reading(json!({"Fn::GetAtt": ["It", "VpcID"]})), "has no attribute `VpcID`"),
        (doubled, "two outputs are exported as `shared`"),
    ] {
        lab.write("kid.json", kid);
        let nested = resource("CloudFormation::Stack", json!({"TemplateURL": "kid.json"}));
        lab.deploy(template(json!({"Kid": nested})), &[]).await.exits(1).says(expected);
    }
    assert_eq!(writes(&lab), [""; 0]);
}

#[tokio::test]
async fn a_hand_over_is_refused_if_cloudformation_has_the_name_of_an_export() {
    let lab = Lab::new().await;
    lab.deploy(exporting(json!({"It": queue("one")}), &json!("a")), &[]).await.succeeds();
    let exports = "<ListExportsResponse><ListExportsResult><Exports><member><Name>shared</Name><Value>b</Value>\
        </member></Exports></ListExportsResult></ListExportsResponse>";
    lab.proxy.on("cloudformation:ListExports").always().answer(Response::new(200, "text/xml", exports));
    lab.stack(&["export", "--to-cloudformation", "--dry-run"]).await.exits(1).says("exports `shared`");
}
