//! What an update sends.

use backstay_engine::provider::FailureKind;
use serde_json::{Value, json};

use super::{Bench, WIDGET, widget, with};

/// Creates and then updates a resource. Gives the patch, and what the update handler got.
async fn change(type_name: &str, previous: &Value, desired: &Value) -> (Value, Value) {
    let bench = Bench::of(type_name).await;
    let physical = bench.create(previous).await.unwrap();
    bench.update(&physical, previous, desired).await.unwrap();
    let [patch] = bench.patches().try_into().unwrap();
    (patch, bench.double.only(type_name))
}

fn add(path: &str, value: impl Into<Value>) -> Value {
    json!({"op": "add", "path": path, "value": value.into()})
}

fn tags(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

#[tokio::test]
async fn unchanged_write_only_values_are_sent_again() {
    let volumes = json!([{"Name": "data", "ManagedEBSVolume": {"RoleArn": "role", "SizeInGiB": 5}}]);
    let service = json!({"Cluster": "main", "TaskDefinition": "web:1", "VolumeConfigurations": volumes});
    let (patch, _) = change("AWS::ECS::Service", &service, &with(&service, json!({"TaskDefinition": "web:2"}))).await;
    assert_eq!(patch, json!([add("/TaskDefinition", "web:2"), add("/VolumeConfigurations", volumes)]));
}

#[tokio::test]
async fn a_password_is_sent_only_when_it_changes() {
    let user = json!({"UserId": "ann", "UserName": "ann", "Engine": "redis", "Passwords": ["first-long-password"]});
    let (patch, _) = change("AWS::ElastiCache::User", &user, &with(&user, json!({"Engine": "valkey"}))).await;
    assert_eq!(patch, json!([add("/Engine", "valkey")]));
    let passwords = json!(["second-long-password"]);
    let (patch, _) = change("AWS::ElastiCache::User", &user, &with(&user, json!({"Passwords": passwords}))).await;
    assert_eq!(patch, json!([add("/Passwords", passwords)]));
}

#[tokio::test]
async fn a_write_only_value_that_is_also_create_only_is_left_out() {
    let group =
        json!({"ReplicationGroupDescription": "d", "CacheSubnetGroupName": "private", "SnapshotRetentionLimit": 1});
    let desired = with(&group, json!({"SnapshotRetentionLimit": 7}));
    let (patch, _) = change("AWS::ElastiCache::ReplicationGroup", &group, &desired).await;
    assert_eq!(patch, json!([add("/SnapshotRetentionLimit", 7)]));
}

#[tokio::test]
async fn a_write_only_block_is_sent_without_its_create_only_leaf() {
    let source = json!({"ManagedStreamingKafkaParameters": {"TopicName": "orders", "BatchSize": 10}});
    let pipe = json!({"Name": "p", "RoleArn": "role", "Source": "kafka", "Target": "one", "SourceParameters": source});
    let (patch, _) = change("AWS::Pipes::Pipe", &pipe, &with(&pipe, json!({"Target": "two"}))).await;
    let rest = json!({"ManagedStreamingKafkaParameters": {"BatchSize": 10}});
    assert_eq!(patch, json!([add("/Target", "two"), add("/SourceParameters", rest)]));
}

#[tokio::test]
async fn a_conditionally_create_only_write_only_value_is_sent_only_when_it_changes() {
    let database = json!({"DBInstanceIdentifier": "db", "DBSnapshotIdentifier": "monday", "BackupRetentionPeriod": 1});
    let (patch, _) =
        change("AWS::RDS::DBInstance", &database, &with(&database, json!({"BackupRetentionPeriod": 7}))).await;
    assert_eq!(patch, json!([add("/BackupRetentionPeriod", 7)]));

    let group = json!({"ReplicationGroupDescription": "d", "AuthToken": "old"});
    let (patch, _) =
        change("AWS::ElastiCache::ReplicationGroup", &group, &with(&group, json!({"AuthToken": "new"}))).await;
    assert_eq!(patch, json!([add("/AuthToken", "new")]));
}

#[tokio::test]
async fn write_only_values_within_a_list_survive_another_change() {
    let previous = widget(json!({"Logins": [{"User": "ann", "Password": "hidden"}]}));
    let (_, state) = change(WIDGET, &previous, &with(&previous, json!({"Size": 2}))).await;
    assert_eq!(state["Logins"], previous["Logins"]);
}

#[tokio::test]
async fn removing_only_a_write_only_value_still_reaches_the_handler() {
    let (patch, state) = change(WIDGET, &widget(json!({"Pin": "1234", "Size": 1})), &widget(json!({"Size": 1}))).await;
    assert_ne!(patch, json!([]));
    assert_eq!((state.get("Pin"), &state["Size"]), (None, &json!(1)));
}

#[tokio::test]
async fn one_edited_tag_is_right_though_the_live_order_differs() {
    let previous = widget(json!({"Tags": tags(&[("a", "1"), ("b", "2"), ("c", "3"), ("d", "4")])}));
    let desired = widget(json!({"Tags": tags(&[("a", "1"), ("b", "edited"), ("c", "3"), ("d", "4")])}));
    let (patch, _) = change(WIDGET, &previous, &desired).await;
    let all = tags(&[("a", "1"), ("b", "edited"), ("c", "3"), ("d", "4"), ("owner", "this-stack")]);
    assert_eq!(patch, json!([add("/Tags", all)]));
}

#[tokio::test]
async fn twelve_items_shrink_to_two() {
    let steps: Vec<_> = (0..12).map(|step| step.to_string()).collect();
    let (_, state) = change(WIDGET, &widget(json!({"Steps": steps})), &widget(json!({"Steps": ["0", "11"]}))).await;
    assert_eq!(state["Steps"], json!(["0", "11"]));
}

#[tokio::test]
async fn an_ordered_list_with_repeats_is_untouched_by_other_updates() {
    let bench = Bench::of(WIDGET).await;
    let sized = |size: u8| widget(json!({"Steps": ["a", "b", "a"], "Size": size}));
    let physical = bench.create(&sized(1)).await.unwrap();
    bench.update(&physical, &sized(1), &sized(2)).await.unwrap();
    bench.update(&physical, &sized(2), &sized(3)).await.unwrap();
    assert_eq!(bench.patches(), [json!([add("/Size", 2)]), json!([add("/Size", 3)])]);
    assert_eq!(bench.double.only(WIDGET)["Steps"], json!(["a", "b", "a"]));
}

#[tokio::test]
async fn what_others_wrote_survives_an_update() {
    let bench = Bench::of(WIDGET).await;
    let previous = widget(json!({"Labels": {"a/b~": "1", "old": "1"}, "Colour": "red", "Tags": tags(&[("old", "1")])}));
    let physical = bench.create(&previous).await.unwrap();
    bench.double.edit(WIDGET, |state| {
        (state["Labels"]["service"], state["Colour"]) = ("kept".into(), "repainted".into());
        state["Tags"].as_array_mut().unwrap().push(json!({"Key": "service", "Value": "kept"}));
    });
    bench.update(&physical, &previous, &widget(json!({"Labels": {"a/b~": "2"}, "Colour": "red"}))).await.unwrap();

    let state = bench.double.only(WIDGET);
    assert_eq!((&state["Labels"], &state["Colour"]), (&json!({"a/b~": "2", "service": "kept"}), &json!("repainted")));
    assert_eq!(state["Tags"], tags(&[("owner", "this-stack"), ("service", "kept")]));
}

#[tokio::test]
async fn an_update_can_be_repeated_and_reverted_from_any_mix() {
    let bench = Bench::of(WIDGET).await;
    let (previous, desired) = (widget(json!({"Colour": "red"})), widget(json!({"Size": 2})));
    let physical = bench.create(&previous).await.unwrap();
    bench.update(&physical, &desired, &previous).await.unwrap();
    assert!(bench.patches().is_empty(), "reverting what never applied needs no write");

    bench.double.edit(WIDGET, |state| drop(state.as_object_mut().unwrap().remove("Colour")));
    bench.update(&physical, &previous, &desired).await.unwrap();
    bench.update(&physical, &previous, &desired).await.unwrap();
    bench.update(&physical, &desired, &previous).await.unwrap();
    let reverted = json!([add("/Colour", "red"), {"op": "remove", "path": "/Size"}]);
    assert_eq!(bench.patches(), [json!([add("/Size", 2)]), reverted]);
}

#[tokio::test]
async fn a_change_to_a_create_only_property_is_refused_and_not_dropped() {
    let bench = Bench::of(WIDGET).await;
    let physical = bench.create(&widget(json!({}))).await.unwrap();
    let failure = bench.update(&physical, &widget(json!({})), &widget(json!({"Shelf": "low"}))).await.unwrap_err();
    assert!(failure.kind == FailureKind::Other && failure.message.contains("createOnlyProperties"), "{failure:?}");
}
