//! A security group's rules, an instance's volumes, and the instance of an address.

use super::rules::{Direction, is_by_name, traffic};
use crate::native::kit::declarer::*;
use crate::native::kit::*;

const VOLUMES: List = List { holder_type: "AWS::EC2::Instance", name: "volumes" };
const ASSOCIATION: List = List { holder_type: "AWS::EC2::EIP", name: "association" };

/// A read has only the id of a source group that a rule gives by name.
const ANY_GROUP: &str = "(any group)";

fn id(direction: Direction, group: &str, stated: &Value, peer: &str) -> MemberId {
    let list = List { holder_type: "AWS::EC2::SecurityGroup", name: direction.noun() };
    let (protocol, ports) = traffic(stated);
    let ports = ports.into_iter().flatten().map(|port| port.to_string());
    list.id(group, [protocol, peer.to_owned()].into_iter().chain(ports))
}

/// `group` has the `GroupId` or the `GroupName`.
fn rule(direction: Direction, group: &Value, stated: &Value, place: Place) -> Member {
    let holder = group["GroupId"].or(&group["GroupName"]).text();
    let member = Member::new(id(direction, holder, stated, &direction.peer(stated)), place);
    saying(member, direction.type_name(), &merged(stated, group))
}

pub fn of_group(it: &Declarer) -> Vec<Member> {
    let in_direction = |direction: Direction, path| {
        it.inline(path, |own, stated, place| {
            let mut member = rule(direction, &json!({"GroupId": own}), stated, place);
            let name = it.attribute("GroupName");
            member.aliases.extend(name.map(|name| id(direction, name, stated, &direction.peer(stated))));
            if !stated["SourceSecurityGroupId"].is_blank() {
                member.aliases.extend(name.into_iter().chain([own]).map(|it| id(direction, it, stated, ANY_GROUP)));
            }
            member
        })
    };
    [
        in_direction(Direction::Ingress, &["SecurityGroupIngress"]),
        in_direction(Direction::Egress, &["SecurityGroupEgress"]),
    ]
    .concat()
}

pub fn of_rule(it: &Declarer) -> Vec<Member> {
    let direction = if it.type_name == Direction::Egress.type_name() { Direction::Egress } else { Direction::Ingress };
    let stated = json!(it.properties);
    let member = rule(direction, &stated.pick(&["GroupId", "GroupName"]), &stated, Place::Whole);
    let as_read = Member::new(id(direction, &member.id.holder, &stated, ANY_GROUP), Place::Effect);
    [member].into_iter().chain(is_by_name(&stated).then_some(as_read)).collect()
}

fn volume(instance: &str, stated: &Value, place: Place) -> Member {
    Member::new(VOLUMES.id(instance, [stated["VolumeId"].text(), stated["Device"].text()]), place)
}

pub fn of_instance(it: &Declarer) -> Vec<Member> {
    it.inline(&["Volumes"], volume)
}

pub fn of_volume_attachment(it: &Declarer) -> Vec<Member> {
    vec![volume(it.text("InstanceId"), &json!(it.properties), Place::Whole)]
}

pub fn of_address(it: &Declarer) -> Vec<Member> {
    let id = |address| ASSOCIATION.id(address, [it.text("InstanceId")]);
    let stated = it.attribute("AllocationId").and_then(|own| it.stating(&["InstanceId"], id(own)));
    stated.map(|member| Member { aliases: Vec::from_iter(it.identifier().map(id)), ..member }).into_iter().collect()
}

/// Only once it exists: it is made anew, and cannot take over what an address holds for it.
pub fn of_address_association(it: &Declarer) -> Vec<Member> {
    let id = ASSOCIATION.id(it.get("AllocationId").or(it.get("EIP")).text(), [it.text("InstanceId")]);
    let is_member = it.physical.is_some() && !it.text("InstanceId").is_empty();
    Vec::from_iter(is_member.then(|| Member::new(id, Place::Whole)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_and_an_association_declare_one_member_by_either_name() {
        let [account, region, partition, url_suffix] = Default::default();
        let environment = &Environment { account, region, partition, url_suffix };
        let made = physical(&["192.0.2.1", "eipalloc-1"], "192.0.2.1", json!({"AllocationId": "eipalloc-1"}));
        let members = |type_name, properties: Value| {
            crate::native::members::of(environment, type_name, Some(&made), properties.as_object().unwrap())
        };
        let address = members("AWS::EC2::EIP", json!({"InstanceId": "i-1"})).remove(0);
        let is_same = |properties: &Value| {
            address.ids().any(|id| *id == members("AWS::EC2::EIPAssociation", properties.clone())[0].id)
        };
        assert!(is_same(&json!({"AllocationId": "eipalloc-1", "InstanceId": "i-1"})));
        assert!(is_same(&json!({"EIP": "192.0.2.1", "InstanceId": "i-1"})));
        assert!(!is_same(&json!({"AllocationId": "eipalloc-1", "InstanceId": "i-2"})));
    }
}
