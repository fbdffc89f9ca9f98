//! A security group's rules, and an instance's volumes.

use super::rules::{Direction, is_by_name, traffic};
use crate::native::kit::declarer::*;
use crate::native::kit::*;

const VOLUMES: List = List { holder_type: "AWS::EC2::Instance", name: "volumes" };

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
