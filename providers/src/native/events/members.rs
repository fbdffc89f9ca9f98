//! The statements of a bus's policy.

use crate::native::kit::declarer::*;
use crate::native::kit::*;

const STATEMENTS: List = List { holder_type: "AWS::Events::EventBus", name: "statements" };

fn statement(bus: &str, id: &Value, terms: &Value, place: Place) -> Member {
    let alone = merged(terms, &json!({"EventBusName": bus, "StatementId": id}));
    saying(Member::new(STATEMENTS.id(bus, [id.text()]), place), "AWS::Events::EventBusPolicy", &alone)
}

pub fn of_bus(it: &Declarer) -> Vec<Member> {
    it.inline(&["Policy", "Statement"], |bus, stated, place| {
        statement(bus, &stated["Sid"], &json!({"Statement": stated.without(&["Sid"])}), place)
    })
}

pub fn of_bus_policy(it: &Declarer) -> Vec<Member> {
    let bus = it.get("EventBusName").as_str().unwrap_or("default");
    vec![statement(bus, it.get("StatementId"), &json!(it.properties), Place::Whole)]
}
