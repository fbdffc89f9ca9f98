use serde_json::json;

use super::*;
use crate::template::Value;
use crate::value::marker::UNKNOWN;

const SWITCHES: &str = "Conditions: {Always: !Equals [1, '1'], Never: !Not [!Condition Always]}\n";
const SIZES: &str = "Mappings: {Sizes: {prod: {count: 3, zones: [a, b]}, 111122223333: {owner: a@b.c}}}\n";
const PASSWORD: &str = "Parameters: {Password: {Type: String, NoEcho: true, Default: 'hunter2:prod'}}\n";

fn resolved(written: &str, sections: &str, answer: &Json) -> Result<Json, String> {
    let node = folded(written, sections).unwrap().resolve(&|_, _| Some(answer.clone()), &vault());
    node.map(|node| node.to_json(&vault()).unwrap()).map_err(|error| error.to_string())
}

#[test]
fn pseudo_parameters_come_from_the_stack_and_the_account() {
    let all =
        "!Sub '${AWS::AccountId} ${AWS::Partition} ${AWS::Region} ${AWS::StackId} ${AWS::StackName} ${AWS::URLSuffix}'";
    assert_eq!(value(all), "111122223333 aws eu-west-1 id-1 shop amazonaws.com");
    assert_eq!(value("!Ref AWS::NotificationARNs"), json!([]));
}

#[test]
fn text_functions_take_lists_that_other_functions_return() {
    assert_eq!(value("!Join ['-', [a, 1, true, 7.0]]"), "a-1-true-7.0");
    assert_eq!(value("!Join ['-', []]"), "");
    assert_eq!(value("!Join [_, !Split ['-', a--b-]]"), "a__b_");
    assert_eq!(value("!Select ['1', !Split [', ', 'a, b']]"), "b");
    assert_eq!(value("!Select [1, !Cidr [10.0.0.0/16, 2, 8]]"), "10.0.1.0/24");
    assert_eq!(value("!Base64 é"), "w6k=");
}

#[test]
fn wrong_arguments_are_errors_at_their_line() {
    for (written, expected) in [
        ("!Select [2, [a, b]]", "cannot take index `2` from a list of 2"),
        ("!Select [-1, [a]]", "must be a whole number"),
        ("!Select [0, !Ref AWS::Region]", "must be a list, not `eu-west-1`"),
        ("!Join ['', [[a]]]", "must be a single value, not a list"),
        ("!Join [a]", "Fn::Join takes [delimiter, list]"),
        ("!Split ['', a]", "delimiter of Fn::Split is empty"),
        ("!Sub '${AWS::NotificationARNs}'", "is a list"),
        ("!Cidr [10.0.0.0/24, 3, 7]", "has no room"),
        ("!Cidr [10.0.0.0/24, 1, 200]", "has no room"),
        ("!Cidr [10.0.0.0/33, 1, 1]", "a block like"),
        ("!Cidr [10.0.0.0/8, 257, 1]", "from 1 to 256"),
        ("{Fn::GetAZs: !Ref Queue}", "cannot depend on a resource"),
    ] {
        let error = folded(written, "").unwrap_err();
        assert!(error.starts_with("t.yaml:2:"), "{error}");
        assert_says(&error, expected);
    }
}

#[test]
fn cidr_divides_blocks_of_both_families() {
    assert_eq!(value("!Cidr [192.168.0.9/24, 3, 5]"), json!(["192.168.0.0/27", "192.168.0.32/27", "192.168.0.64/27"]));
    assert_eq!(value("!Cidr ['2001:db8:0:100::/56', 2, 64]"), json!(["2001:db8:0:100::/64", "2001:db8:0:101::/64"]));
    assert_eq!(value("!Cidr ['::/0', 1, 128]"), json!(["::/0"]));
}

#[test]
fn zones_are_fetched_for_the_regions_that_are_named() {
    assert_eq!(value("[!Select [0, !GetAZs ''], !Select [2, !GetAZs us-east-1]]"), json!(["eu-west-1a", "us-east-1c"]));
    let by_zone = "Mappings: {M: {eu-west-1b: {k: found}}}";
    assert_eq!(value_in("!FindInMap [M, !Select [1, {Fn::GetAZs: !Ref AWS::Region}], k]", by_zone), "found");
    assert_says(&folded("!GetAZs nowhere", "").unwrap_err(), "`nowhere` for Fn::GetAZs: no such region");
    assert_eq!(value_in("!If [Never, !GetAZs nowhere, unasked]", SWITCHES), "unasked");
}

#[test]
fn an_escaped_variable_is_literal_and_no_dependency() {
    let node = folded("!Sub '${!aws:username} ${!Queue} $5 ${open'", "").unwrap();
    assert_eq!(node.scalar(), Some("${aws:username} ${Queue} $5 ${open"));
    assert!(node.references().is_empty());
}

#[test]
fn the_variables_of_sub_hide_other_names_and_are_put_in_once() {
    assert_eq!(value("!Sub ['${Queue}/${a.b}/${ n }', {Queue: mine, a.b: '${Queue}', n: 1}]"), "mine/${Queue}/1");
    let partial = "!Sub ['${a}${!b}:${Queue.Arn}', {a: '${Queue}'}]";
    assert_eq!(resolved(partial, "", &json!("${x}")).unwrap(), "${Queue}${b}:${x}");
}

#[test]
fn a_sub_whose_attribute_is_unknown_never_yields_its_placeholder() {
    let node = folded("!Sub 'arn:${Queue.Arn}'", "").unwrap();
    for answer in [None, Some(json!(UNKNOWN))] {
        assert!(node.resolve(&|_, _| answer.clone(), &vault()).unwrap().is_call());
    }
    assert_says(&resolved("!Sub 'arn:${Queue.Arn}'", "", &Json::Null).unwrap_err(), "not null");
}

#[test]
fn calls_that_hang_on_resources_finish_later() {
    assert_eq!(value("!Join ['', [a, !Ref Queue]]"), UNKNOWN);
    assert_eq!(resolved("!Select [1, !Split [':', !GetAtt Queue.Arn]]", "", &json!("a:b")).unwrap(), "b");
    assert_eq!(resolved("!Join [',', !GetAtt Queue.Arn]", "", &json!(["a", 1])).unwrap(), "a,1");
    assert_eq!(resolved("!Cidr [!Ref Queue, 1, 8]", "", &json!("10.0.0.0/8")).unwrap(), json!(["10.0.0.0/24"]));
    assert_eq!(resolved("{Fn::Base64: !Ref Queue}", "", &json!("a")).unwrap(), "YQ==");
}

#[test]
fn mappings_match_keys_as_text() {
    assert_eq!(value_in("!FindInMap [Sizes, !Ref AWS::AccountId, owner]", SIZES), "a@b.c");
    assert_eq!(value_in("!FindInMap [Sizes, prod, zones]", SIZES), json!(["a", "b"]));
    assert_says(&folded("!FindInMap [Sizes, !Ref Queue, count]", SIZES).unwrap_err(), "known before any resource");
}

#[test]
fn a_mapping_default_is_evaluated_only_when_needed() {
    for keys in ["dev, count", "prod, absent"] {
        assert_eq!(
            value_in(&format!("!FindInMap [Sizes, {keys}, {{DefaultValue: !Ref AWS::StackName}}]"), SIZES),
            "shop"
        );
        assert_says(&folded(&format!("!FindInMap [Sizes, {keys}]"), SIZES).unwrap_err(), "has no key");
    }
    assert_eq!(value_in("!FindInMap [Sizes, prod, count, {DefaultValue: !Select [9, []]}]", SIZES), 3);
    assert_says(&folded("!FindInMap [Sizes, !Ref AWS::Region, count]", SIZES).unwrap_err(), "no key `eu-west-1`");
}

#[test]
fn no_value_leaves_lists_and_maps() {
    let optional = "!If [Never, x, !Ref AWS::NoValue]";
    assert_eq!(value_in(&format!("[a, {optional}, {{k: {optional}}}]"), SWITCHES), json!(["a", {}]));
    assert_eq!(value_in(&format!("!Join [',', [a, {optional}, b]]"), SWITCHES), "a,b");
}

#[test]
fn conditions_may_name_later_ones_in_either_form() {
    let conditions = "Conditions:
      Both: !And [{Condition: Either}, !Not [!Condition Never]]
      Either: !Or [!Condition Never, !Equals [true, 'true']]
      Never: !Equals [a, b]";
    assert_eq!(value_in("[!If [Both, 1, 0], !If [Never, 1, 0]]", conditions), json!([1, 0]));
}

#[test]
fn secrecy_travels_through_every_function() {
    let sections = format!("{PASSWORD}{SIZES}");
    for (written, clear) in [
        ("!Ref Password", "hunter2:prod"),
        ("!Join ['', [x, !Ref Password]]", "xhunter2:prod"),
        ("!Join [!Ref Password, [a, b]]", "ahunter2:prodb"),
        ("!Sub 'x${Password}'", "xhunter2:prod"),
        ("{Fn::Base64: !Ref Password}", "aHVudGVyMjpwcm9k"),
        ("!Select [0, !Split [':', !Ref Password]]", "hunter2"),
        ("!FindInMap [Sizes, !Select [1, !Split [':', !Ref Password]], count]", "3"),
    ] {
        let node = folded(written, &sections).unwrap();
        assert!(matches!(&node.value, Value::Secret(secret) if secret.expose() == clear), "{written}");
    }
}

#[test]
fn errors_about_secrets_do_not_show_them() {
    let sections = format!("{PASSWORD}{SIZES}");
    for written in [
        "!FindInMap [Sizes, !Ref Password, count]",
        "!FindInMap [!Ref Password, a, b]",
        "!Select [!Ref Password, [a]]",
        "!Select [0, !Ref Password]",
        "!Cidr [!Ref Password, 1, 1]",
        "{Fn::GetAZs: !Ref Password}",
        "!GetAtt [Queue, !Ref Password]",
    ] {
        let error = folded(written, &sections).unwrap_err();
        assert!(error.contains("****") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_sealed_attribute_stays_secret_in_what_is_made_of_it() {
    let sealed = |clear: Json| Json::from(vault().seal(&clear).unwrap());
    assert_eq!(resolved("!Sub 'x${Queue.Arn}'", "", &sealed(json!("abc"))).unwrap(), sealed(json!("xabc")));
    assert_eq!(resolved("!Select [1, !GetAtt Queue.Arn]", "", &sealed(json!(["a", "b"]))).unwrap(), sealed(json!("b")));
}

#[test]
fn text_that_looks_like_a_marker_is_sealed() {
    let stored = value(&format!("'{UNKNOWN}'"));
    assert_eq!(vault().open(stored.as_str().unwrap()).unwrap(), UNKNOWN);
}

#[test]
fn text_cannot_grow_without_bound() {
    let nested = |wrap: &dyn Fn(String) -> String| (0..20).fold("xx".to_owned(), |inner, _| wrap(inner));
    let by_sub = nested(&|inner| format!("!Sub ['${{a}}${{a}}${{a}}${{a}}', {{a: {inner}}}]"));
    let by_join = nested(&|inner| format!("!Join [{inner}, [a, a, a, a, a]]"));
    assert_says(&folded(&by_sub, "").unwrap_err(), "longer than 4 MiB");
    assert_says(&folded(&by_join, "").unwrap_err(), "longer than 4 MiB");
    assert_says(&folded(&by_sub.replace("xx", "!Ref Queue"), "").unwrap_err(), "expand the template by more than");
}
