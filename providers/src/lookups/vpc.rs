//! `Vpc.fromLookup`: a VPC, with its subnets sorted into groups.

use std::collections::BTreeMap;

use backstay_engine::provider::Failure;
use serde_json::{Value, json};

use super::{filters, items, only, required};
use crate::client::Client;

const KINDS: [&str; 3] = ["Public", "Private", "Isolated"];
const KIND_TAG: &str = "aws-cdk:subnet-type";
const NAME_TAG: &str = "aws-cdk:subnet-name";

pub(super) async fn look_up(client: &Client, query: &Value) -> Result<Value, Failure> {
    let list = async |operation, wanted: &Value| {
        client.call_all("ec2", operation, json!({"Filters": filters(wanted)})).await.map_err(Failure::from)
    };
    let vpcs = list("DescribeVpcs", &query["filter"]).await?;
    let vpc = only(items(&vpcs["Vpcs"]), &format!("VPCs that match {}", query["filter"]))?;
    let id = required(vpc, "VpcId")?;
    let within = json!({"vpc-id": id});
    let (subnets, tables) = futures::try_join!(list("DescribeSubnets", &within), list("DescribeRouteTables", &within))?;
    let name_tag = query["subnetGroupNameTag"].as_str().unwrap_or(NAME_TAG);
    let mut answer = json!({
        "vpcId": id,
        "vpcCidrBlock": vpc["CidrBlock"],
        "ownerAccountId": vpc["OwnerId"],
        "availabilityZones": [],
        "subnetGroups": groups(&subnets["Subnets"], &tables["RouteTables"], name_tag)?,
    });
    if query["returnVpnGateways"] != false {
        let attached = json!({"attachment.vpc-id": id, "attachment.state": "attached", "state": "available"});
        if let Ok(gateway) = only(items(&list("DescribeVpnGateways", &attached).await?["VpnGateways"]), "gateways") {
            answer["vpnGatewayId"] = gateway["VpnGatewayId"].clone();
        }
    }
    Ok(answer)
}

/// One group for each name and kind, with its subnets in the order of their zones.
pub(super) fn groups(subnets: &Value, tables: &Value, name_tag: &str) -> Result<Value, Failure> {
    let mut subnets: Vec<&Value> = items(subnets).collect();
    subnets.sort_by_key(|subnet| (subnet["AvailabilityZone"].as_str(), subnet["SubnetId"].as_str()));
    let mut groups = BTreeMap::<(&str, &str), Vec<Value>>::new();
    for subnet in subnets {
        let id = required(subnet, "SubnetId")?;
        let table = table_of(id, tables).ok_or_else(|| Failure::other(format!("{id} has no route table")))?;
        let kind = tag(subnet, KIND_TAG).unwrap_or_else(|| kind_of(subnet, table));
        if !KINDS.contains(&kind) {
            return Err(Failure::other(format!("the tag {KIND_TAG} of {id} must be one of {}", KINDS.join(", "))));
        }
        groups.entry((tag(subnet, name_tag).unwrap_or(kind), kind)).or_default().push(json!({
            "subnetId": id,
            "cidr": subnet["CidrBlock"],
            "availabilityZone": subnet["AvailabilityZone"],
            "routeTableId": table["RouteTableId"],
        }));
    }
    Ok(groups.iter().map(|((name, kind), subnets)| json!({"name": name, "type": kind, "subnets": subnets})).collect())
}

/// A subnet without a table of its own uses the VPC's main one.
fn table_of<'a>(subnet_id: &str, tables: &'a Value) -> Option<&'a Value> {
    let with = |field: &str, value: Value| {
        items(tables).find(|table| items(&table["Associations"]).any(|association| association[field] == value))
    };
    with("SubnetId", subnet_id.into()).or_else(|| with("Main", true.into()))
}

fn kind_of(subnet: &Value, table: &Value) -> &'static str {
    let to_internet = |route: &Value| route["GatewayId"].as_str().is_some_and(|id| id.starts_with("igw-"));
    let way_out = |route: &Value| {
        route["DestinationCidrBlock"] == "0.0.0.0/0"
            && (route["NatGatewayId"].is_string() || route["TransitGatewayId"].is_string())
    };
    if subnet["MapPublicIpOnLaunch"] == true || items(&table["Routes"]).any(to_internet) {
        "Public"
    } else if items(&table["Routes"]).any(way_out) {
        "Private"
    } else {
        "Isolated"
    }
}

fn tag<'a>(subnet: &'a Value, key: &str) -> Option<&'a str> {
    items(&subnet["Tags"]).find(|tag| tag["Key"] == key)?["Value"].as_str()
}
