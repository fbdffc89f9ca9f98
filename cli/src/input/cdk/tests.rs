use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::assembly::Stack;
use super::rewrite::Rewrite;
use super::{Assembly, Choice};

fn chosen(patterns: &[&str], exclusively: bool) -> Result<Vec<String>, String> {
    let stack = |path: &str, after: &[&str]| Stack {
        path: path.into(),
        name: path.replace('/', "-"),
        after: after.iter().map(|&path| path.into()).collect(),
        ..Stack::default()
    };
    let stacks =
        [stack("Net", &[]), stack("Prod/Data", &["Net"]), stack("Prod/Api", &["Prod/Data"]), stack("Dev/Api", &[])];
    let choice = Choice { patterns: patterns.iter().map(|&it| it.into()).collect(), exclusively, ..Choice::default() };
    match choice.among(&stacks) {
        Ok(stacks) => Ok(stacks.iter().map(|stack| stack.path.clone()).collect()),
        Err(problem) => Err(problem.diagnostics[0].to_string()),
    }
}

#[test]
fn a_stack_is_chosen_by_path_name_or_glob_and_brings_what_it_depends_on() {
    assert_eq!(chosen(&["Prod-Api"], false).unwrap(), ["Net", "Prod/Data", "Prod/Api"]);
    assert_eq!(chosen(&["*/Api"], true).unwrap(), ["Prod/Api", "Dev/Api"]);
    assert_eq!(chosen(&["P*d/*a", "Net"], true).unwrap(), ["Net", "Prod/Data"]);
    assert_eq!(chosen(&["**"], true).unwrap().len(), 4);
}

#[test]
fn without_a_match_the_stacks_are_listed() {
    assert!(chosen(&[], false).unwrap_err().contains("several stacks: Net, Prod/Data, Prod/Api, Dev/Api"));
    assert!(chosen(&["Nett"], false).unwrap_err().contains("did you mean `Net`?"));
    assert!(chosen(&["Net*t"], false).is_err());
}

#[test]
fn a_rewrite_changes_whole_names_once_and_keeps_every_line() {
    let template = json!({
        "Parameters": {"Version": {"Default": "/boot", "Type": "AWS::SSM::Parameter::Value<String>"}},
        "Resources": ["arn:aws:s3:::old/*", "older", "old-2", "a.zip", "data.zip"],
    });
    let names = [("old", "new"), ("a.zip", "old/a.zip")].map(|(old, new)| (old.to_owned(), new.to_owned()));
    let (text, rewrite) =
        (format!("{template:#}"), Rewrite { names: names.into(), version_parameter: Some("/boot".into()) });
    let rewritten = rewrite.apply(&text);
    let line = |text: &str| text.lines().position(|line| line.contains("older"));
    assert_eq!(line(&rewritten), line(&text));
    let rewritten: Value = serde_json::from_str(&rewritten).unwrap();
    assert_eq!(rewritten["Resources"], json!(["arn:aws:s3:::new/*", "older", "old-2", "old/a.zip", "data.zip"]));
    assert_eq!(rewritten["Parameters"]["Version"]["Type"], "String");
}

fn read(artifacts: &Value) -> Result<Assembly, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("manifest.json"), json!({"version": "1", "artifacts": artifacts}).to_string())
        .unwrap();
    Assembly::read(folder.path()).map_err(|problem| problem.diagnostics[0].to_string())
}

#[test]
fn twin_nested_stacks_keep_their_own_construct_paths() {
    let id = |id: &str| json!([{"type": "aws:cdk:logicalId", "data": id}]);
    let metadata = json!({
        "/S/A.NestedStack/A.NestedStackResource": id("A1"), "/S/A/Queue/Resource": id("Queue"),
        "/S/B.NestedStack/B.NestedStackResource": id("B2"), "/S/B/Queue/Resource": id("Queue"),
    });
    let stack = json!({"type": "aws:cloudformation:stack", "displayName": "S (Named)", "metadata": metadata,
        "properties": {"templateFile": "t.json", "stackName": "Named"}});
    let paths: BTreeMap<_, _> = read(&json!({"S": stack})).unwrap().stacks[0].construct_paths();
    assert_eq!([&paths["A1/Queue"], &paths["B2/Queue"]], ["A/Queue/Resource", "B/Queue/Resource"]);
}

#[test]
fn a_damaged_manifest_is_refused_with_the_reason() {
    let stack = |more: Value| {
        let mut stack = json!({"type": "aws:cloudformation:stack", "properties": {"templateFile": "t.json"}});
        stack.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        stack
    };
    let cases = [
        (json!({"type": "cdk:cloud-assembly", "properties": {"directoryName": "."}}), "its stages hold each other"),
        (stack(json!({"properties": {}})), "has no templateFile"),
        (stack(json!({"environment": "aws://1/../2"})), "not in aws://ACCOUNT/REGION"),
        (stack(json!({"dependencies": ["Gone"]})), "needs `Gone`, which is missing"),
        (stack(json!({"properties": {"templateFile": "t.json", "stackName": "../up"}})), "has an invalid name"),
        (stack(json!({"dependencies": 7})), "manifest.json cannot be used"),
    ];
    for (artifact, reason) in cases {
        let error = read(&json!({"S": artifact})).err().unwrap();
        assert!(error.contains(reason), "{error}");
    }
}
