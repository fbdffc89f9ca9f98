use serde_json::{Value, json};

use super::vpc::groups;

fn subnet(id: &str, zone: &str, tags: &Value) -> Value {
    json!({"SubnetId": id, "AvailabilityZone": zone, "CidrBlock": "10.0.0.0/24", "Tags": tags})
}

fn table(id: &str, association: &Value, route: &Value) -> Value {
    json!({"RouteTableId": id, "Associations": [association], "Routes": [route]})
}

#[test]
fn subnets_are_grouped_by_their_tags_and_else_by_their_routes() {
    let none = json!([]);
    let tagged = json!([{"Key": "aws-cdk:subnet-type", "Value": "Private"}, {"Key": "tier", "Value": "data"}]);
    let subnets = json!([
        subnet("cut-off-b", "b", &none),
        subnet("cut-off-a", "a", &none),
        subnet("open", "a", &none),
        subnet("behind-nat", "a", &none),
        subnet("tagged", "a", &tagged),
    ]);
    let nat = json!({"DestinationCidrBlock": "0.0.0.0/0", "NatGatewayId": "nat-1"});
    let tables = json!([
        table("main", &json!({"Main": true}), &json!({"GatewayId": "local"})),
        table("out", &json!({"SubnetId": "open"}), &json!({"GatewayId": "igw-1"})),
        table("nat", &json!({"SubnetId": "behind-nat"}), &nat),
    ]);
    let groups = groups(&subnets, &tables, "tier").unwrap();
    let lines = groups.as_array().unwrap().iter().flat_map(|group| {
        let line = |subnet: &Value| json!([group["name"], group["type"], subnet["subnetId"], subnet["routeTableId"]]);
        group["subnets"].as_array().unwrap().iter().map(line)
    });
    let expected = json!([
        ["Isolated", "Isolated", "cut-off-a", "main"],
        ["Isolated", "Isolated", "cut-off-b", "main"],
        ["Private", "Private", "behind-nat", "nat"],
        ["Public", "Public", "open", "out"],
        ["data", "Private", "tagged", "main"],
    ]);
    assert_eq!(lines.collect::<Value>(), expected);
}

#[test]
fn a_subnet_tagged_with_an_unknown_kind_is_named() {
    let subnets = json!([subnet("odd", "a", &json!([{"Key": "aws-cdk:subnet-type", "Value": "Secret"}]))]);
    let tables = json!([table("main", &json!({"Main": true}), &json!({}))]);
    assert!(groups(&subnets, &tables, "name").unwrap_err().message.contains("of odd must be one of"));
}
