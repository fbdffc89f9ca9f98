use backstay_journal::Policy;
use serde_json::json;

use super::*;
use crate::template::Value;

const SHOP: &str = "
Parameters: {Stage: {Type: String}, Password: {Type: String, NoEcho: true}}
Conditions: {Live: !Equals [!Ref Stage, prod]}
Resources:
  Setting:
    Type: Test::Any::Thing
    DependsOn: Topic
    DeletionPolicy: !If [Live, Retain, !Ref AWS::NoValue]
    UpdateReplacePolicy: Snapshot
    Properties:
      Login: !Sub '${Password}@${Queue.Arn}'
      Password: !Ref Password
      Odd: [007, 1.50, null, {'!Ref': a}, {'!!': b}, '{{backstay:unknown}}', {Url: !Ref Queue}]
  Alarm: {Type: AWS::SNS::Topic, Condition: Live}
  Queue: {Type: AWS::SQS::Queue}
  Topic: {Type: AWS::SNS::Topic}
Outputs:
  Alarm: {Condition: Live, Value: !Ref Alarm, Export: {Name: !Sub '${AWS::StackName}-alarm'}}
  Count: {Value: 1.10}
";

fn shop(stage: &str) -> Blueprint {
    compile(SHOP, &[("Stage", stage), ("Password", "hunter2")]).unwrap()
}

#[test]
fn a_false_condition_leaves_out_its_resources_and_outputs() {
    let (live, test) = (shop("prod"), shop("test"));
    assert_eq!(live.order().unwrap(), ["Queue", "Topic", "Setting", "Alarm"]);
    assert_eq!(test.order().unwrap(), ["Queue", "Topic", "Setting"]);
    assert_eq!(live.outputs["Alarm"].export.as_ref().unwrap().scalar(), Some("shop-alarm"));
    assert_eq!(test.outputs.keys().collect::<Vec<_>>(), ["Count"]);
    assert_eq!(test.outputs["Count"].value.to_json(&vault()).unwrap(), "1.10");
    assert_eq!(live.resources["Setting"].deletion_policy, Some(Policy::Retain));
    assert_eq!(test.resources["Setting"].deletion_policy, None);
}

#[test]
fn a_reference_to_a_resource_that_is_left_out_is_an_error() {
    for text in
        [SHOP.replace("DependsOn: Topic", "DependsOn: Alarm"), SHOP.replace("{Condition: Live, Value", "{Value")]
    {
        let error = compile(&text, &[("Stage", "test"), ("Password", "x")]).unwrap_err();
        assert_says(&error, "`Alarm` is not made, because its condition `Live` is false");
    }
}

#[test]
fn references_give_the_path_down_to_the_outermost_call() {
    let found = shop("prod").resources["Setting"].properties.references();
    let found: Vec<_> = found.iter().map(|it| (&*it.resource, it.attribute.as_deref(), it.path.join("."))).collect();
    assert_eq!(found, [("Queue", Some("Arn"), "Login".to_owned()), ("Queue", None, "Odd.6.Url".to_owned())]);
}

#[test]
fn a_resource_named_only_in_a_discarded_value_is_still_waited_for() {
    let blueprint = compile(&holding("!Select [0, [a, !Ref Queue]]", ""), &[]).unwrap();
    assert_eq!(blueprint.order().unwrap(), ["Queue", "It"]);
}

#[test]
fn a_stored_blueprint_hides_secrets_and_loads_without_the_key() {
    let stored = shop("prod").store(&vault()).unwrap();
    assert!(!stored.to_string().contains("hunter2"));
    assert_eq!(stored.to_string(), shop("prod").store(&vault()).unwrap().to_string());
    let loaded = Blueprint::load(&stored).unwrap();
    assert_eq!(loaded.store(&keyless()).unwrap(), stored);
    assert_eq!(loaded.resources["Setting"].place.as_deref(), Some("t.yaml:5:3"));

    let deployed = |blueprint: &Blueprint| {
        let resolved = blueprint.resources["Setting"].properties.resolve(&|_, _| Some(json!("arn")), &vault());
        resolved.unwrap().to_json(&vault()).unwrap()
    };
    assert_eq!(deployed(&loaded), deployed(&shop("prod")));
    assert_eq!(vault().open(deployed(&loaded)["Login"].as_str().unwrap()).unwrap(), "hunter2@arn");
}

#[test]
fn sealed_text_is_opened_only_when_a_function_must_read_it() {
    let loaded = Blueprint::load(&shop("prod").store(&vault()).unwrap()).unwrap();
    let properties = &loaded.resources["Setting"].properties;
    let waiting = properties.resolve(&|_, _| None, &keyless()).unwrap();
    assert!(matches!(waiting.get("Password").unwrap().value, Value::Sealed(_)));
    assert_says(&properties.resolve(&|_, _| Some(json!("arn")), &keyless()).unwrap_err().message, "no key file");
}

#[test]
fn a_damaged_blueprint_is_refused_with_its_place_and_without_its_values() {
    for (pointer, damage, place) in [
        ("/resources/Queue/properties", json!("hunter2"), "resources.Queue.properties"),
        ("/resources/Setting/dependsOn", json!("hunter2"), "resources.Setting.dependsOn"),
        ("/resources/Setting/properties/Login", json!({"!Join": "hunter2"}), "resources.Setting.properties"),
        ("/outputs/Count/value", json!({"!hunter2": 1}), "outputs.Count"),
    ] {
        let mut stored = shop("prod").store(&vault()).unwrap();
        *stored.pointer_mut(pointer).unwrap() = damage;
        let error = Blueprint::load(&stored).unwrap_err().to_string();
        assert!(error.contains(&format!("`{place}`")) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_dangling_reference_has_no_order() {
    let mut blueprint = shop("prod");
    blueprint.resources.shift_remove("Queue");
    assert_says(&blueprint.order().unwrap_err().message, "`Setting` refers to `Queue`, which is not a resource");
}

#[test]
fn the_deepest_template_and_the_longest_chain_compile_and_reload() {
    let deep = format!("{}!Ref Queue{}", "!Join ['', [".repeat(30), "]]".repeat(30));
    let deeper = format!("{}a{}", "[".repeat(92), "]".repeat(92));
    for written in [deep, deeper] {
        let stored = compile(&holding(&written, ""), &[]).unwrap().store(&vault()).unwrap().to_string();
        Blueprint::load(&serde_json::from_str(&stored).unwrap()).unwrap();
    }
    let links: Vec<_> = (0..4000).map(|n| format!("  C{n}: !Not [!Condition C{}]\n", n + 1)).collect();
    assert_eq!(value_in("!If [C0, even, odd]", &format!("Conditions:\n{}  C4000: true", links.concat())), "even");
}
