use serde_json::{Value, json};

use super::{bundled, custom, properties};
use crate::schema::Schema;
use crate::value::marker::UNKNOWN;

fn replacing(schema: &Schema, previous: Value, desired: Value) -> Vec<String> {
    schema.replacing(&properties(previous), &properties(desired))
}

fn path(dotted: &str) -> Vec<String> {
    dotted.split('.').map(str::to_owned).collect()
}

fn thing() -> Schema {
    custom(json!({
        "properties": {
            "Zones": {"type": "array", "insertionOrder": false, "items": {"type": "string"}},
            "Steps": {"type": "array", "items": {"type": "string"}},
            "Disks": {"type": "array", "items": {"properties": {"Kind": {"type": "string"}, "Size": {}}}},
            "Port": {"type": "integer", "default": 80},
            "Body": {"type": "string"},
        },
        "createOnlyProperties": [
            "/properties/Zones", "/properties/Steps", "/properties/Disks/*/Kind", "/properties/Port", "/properties/Body"
        ],
    }))
}

#[test]
fn a_create_only_property_replaces_when_changed_added_or_removed() {
    let queue = bundled("SQS::Queue");
    let named = json!({"QueueName": "a", "DelaySeconds": 1});
    assert_eq!(replacing(&queue, named.clone(), json!({"QueueName": "b"})), ["QueueName"]);
    assert_eq!(replacing(&queue, named.clone(), json!({})), ["QueueName"]);
    assert_eq!(replacing(&queue, json!({}), named.clone()), ["QueueName"]);
    assert!(replacing(&queue, named, json!({"QueueName": "a", "DelaySeconds": 2})).is_empty());
}

#[test]
fn a_nested_create_only_path_leaves_its_parent_mutable() {
    let pipe = bundled("Pipes::Pipe");
    let queue = |size| json!({"SourceParameters": {"SqsQueueParameters": {"BatchSize": size}}});
    assert!(replacing(&pipe, queue(1), queue(5)).is_empty());
    assert!(replacing(&pipe, json!({}), queue(5)).is_empty());
    let stream = |at| json!({"SourceParameters": {"KinesisStreamParameters": {"StartingPosition": at}}});
    assert_eq!(
        replacing(&pipe, stream("LATEST"), stream("TRIM_HORIZON")),
        ["SourceParameters.KinesisStreamParameters.StartingPosition"]
    );
}

#[test]
fn a_path_through_a_list_looks_only_at_its_leaf() {
    let disk = |kind, size| json!({"Disks": [{"Kind": kind, "Size": size}]});
    assert!(replacing(&thing(), disk("ssd", 1), disk("ssd", 2)).is_empty());
    assert_eq!(replacing(&thing(), disk("ssd", 1), disk("hdd", 1)), ["Disks.*.Kind"]);
}

#[test]
fn reordering_replaces_only_where_order_matters() {
    let lists = |items| json!({"Zones": items, "Steps": items});
    assert_eq!(replacing(&thing(), lists(["a", "b"]), lists(["b", "a"])), ["Steps"]);
    assert_eq!(replacing(&thing(), lists(["a", "b"]), lists(["a", "a"])), ["Zones", "Steps"]);
}

#[test]
fn a_respelling_or_a_stated_default_is_no_replacement() {
    assert!(replacing(&thing(), json!({"Port": "60"}), json!({"Port": 60})).is_empty());
    assert!(replacing(&thing(), json!({}), json!({"Port": 80, "Zones": []})).is_empty());
    let named = |name| json!({"DBInstanceIdentifier": name});
    assert!(replacing(&bundled("RDS::DBInstance"), named("Shop"), named("shop")).is_empty());
}

#[test]
fn plain_text_is_compared_letter_for_letter() {
    for (one, other) in [("1.1", "1.10"), (r#"{"a":1}"#, r#"{"a": 1}"#), ("true", "True")] {
        assert_eq!(replacing(&thing(), json!({"Body": one}), json!({"Body": other})), ["Body"]);
    }
}

#[test]
fn an_unknown_value_at_or_above_the_path_may_replace() {
    assert_eq!(replacing(&thing(), json!({"Port": UNKNOWN}), json!({"Port": UNKNOWN})), ["Port"]);
    assert_eq!(replacing(&thing(), json!({}), json!({"Disks": UNKNOWN})), ["Disks.*.Kind"]);
    let disk = |size| json!({"Disks": [{"Kind": "ssd", "Size": size}]});
    assert!(replacing(&thing(), disk("1"), disk(UNKNOWN)).is_empty());
}

#[test]
fn without_an_update_handler_every_change_replaces() {
    let with = |handlers| custom(json!({"properties": {"A": {}, "B": {}}, "handlers": handlers}));
    let changed = |schema| replacing(schema, json!({"A": 1, "B": 1}), json!({"A": 1, "B": 2}));
    let (immutable, legacy) = (with(json!({"create": {}, "delete": {}})), with(json!({})));
    assert_eq!(changed(&immutable), ["B"]);
    assert!(immutable.is_create_only(&path("A")));
    assert!(changed(&legacy).is_empty());
}

#[test]
fn conditional_replacements_are_told_apart() {
    let table = bundled("DynamoDB::Table");
    let keyed = |name| properties(json!({"KeySchema": [{"AttributeName": name, "KeyType": "HASH"}]}));
    assert!(table.replacing(&keyed("a"), &keyed("b")).is_empty());
    assert_eq!(table.conditionally_replacing(&keyed("a"), &keyed("b")), ["KeySchema"]);
}

#[test]
fn a_place_is_create_only_at_within_and_above_the_path() {
    for place in ["Zones", "Zones.0", "Disks", "Disks.1", "Disks.1.Kind"] {
        assert!(thing().is_create_only(&path(place)), "{place}");
    }
    for place in ["Disks.1.Size", "Other"] {
        assert!(!thing().is_create_only(&path(place)), "{place}");
    }
}
