use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::{bundled, custom};
use crate::schema::Schema;
use crate::schema::coerce::node_from;
use crate::template::{Function, Node, Value};
use crate::value::{Diagnostic, Secret, Source, Span, Vault, marker};

fn vault() -> Vault {
    Vault::new(|| Ok([1; 32]))
}

fn node(json: &Json) -> Node {
    node_from(json, &Span::default())
}

/// `{key: value}`, where the value is `written` on the second line of a file.
fn entry(key: &str, written: &str, value: Value) -> Node {
    let source = Source::new("app.yaml", format!("\n{written}"));
    let span = Span { range: 1..source.text.len(), source: Some(Arc::new(source)) };
    let mut map = node(&json!({key: null}));
    if let Value::Map(entries) = &mut map.value {
        entries[key].node = Node { value, span };
    }
    map
}

fn number(key: &str, digits: &str) -> Node {
    entry(key, digits, Value::Number(digits.into()))
}

fn secret(key: &str, clear: &str) -> Node {
    entry(key, "!Ref Password", Value::Secret(Secret::new(clear)))
}

fn coerce(schema: &Schema, properties: &Node) -> Json {
    schema.coerce(properties, &Span::default(), &vault()).unwrap().into()
}

fn findings(schema: &Schema, properties: &Node) -> Vec<String> {
    schema.check(properties, &Span::default()).iter().map(Diagnostic::to_string).collect()
}

/// One property of each kind.
fn kinds() -> Schema {
    custom(json!({"properties": {
        "Text": {"type": "string"}, "Whole": {"type": "integer"}, "Real": {"type": "number"},
        "Flag": {"type": "boolean"}, "Free": {}, "Document": {"type": ["object", "string"]},
        "Either": {"type": ["integer", "string"]},
    }}))
}

#[test]
fn scalars_are_coerced_at_any_depth_and_inside_maps_and_tags() {
    let function = |timeout, flag, size| {
        json!({"Role": "r", "Code": {}, "Timeout": timeout, "Environment": {"Variables": {"ON": flag}},
               "Tags": [{"Key": "k", "Value": size}]})
    };
    let written = function(json!("60"), json!(true), json!(7));
    assert_eq!(coerce(&bundled("Lambda::Function"), &node(&written)), function(json!(60), json!("true"), json!("7")));
}

#[test]
fn coercion_follows_references_and_alternatives() {
    let schema = custom(json!({
        "definitions": {
            "Loop": {"allOf": [{"$ref": "#/definitions/Loop"}]},
            "Tree": {"oneOf": [
                {"properties": {"Leaf": {"type": "integer"}}, "required": ["Leaf"], "additionalProperties": false},
                {"properties": {"Branch": {"$ref": "#/definitions/Tree"}}, "additionalProperties": false},
            ]},
        },
        "properties": {
            "Tree": {"$ref": "#/definitions/Tree"},
            "Loop": {"$ref": "#/definitions/Loop"},
            "Flags": {"anyOf": [{"type": "array", "items": {"allOf": [{"type": "boolean"}]}}, {"type": "string"}]},
        },
    }));
    assert_eq!(
        coerce(&schema, &node(&json!({"Tree": {"Branch": {"Leaf": "1"}}, "Flags": ["True"], "Loop": "1"}))),
        json!({"Tree": {"Branch": {"Leaf": 1}}, "Flags": [true], "Loop": "1"})
    );
    assert_eq!(
        findings(&schema, &node(&json!({"Tree": {"Leef": 1}}))),
        ["`Tree` of Test::Made::Thing has no property `Leef` (did you mean `Leaf`?)"]
    );
}

#[test]
fn a_respelling_gives_the_same_stored_form() {
    for (key, stored, spellings) in [
        ("Whole", json!(60), json!([60, "60", 60.0, "60.0", "6e1"])),
        ("Real", json!(60), json!([60, "60", 60.0])),
        ("Real", json!(0.5), json!([0.5, "0.50", ".5"])),
        ("Flag", json!(true), json!([true, "true", "True"])),
        ("Either", json!(60), json!([60, "60"])),
        ("Either", json!("060"), json!(["060"])),
        ("Document", json!({"a": [1]}), json!([{"a": [1]}, "{ \"a\": [1] }"])),
    ] {
        for spelling in spellings.as_array().unwrap() {
            assert_eq!(coerce(&kinds(), &node(&json!({key: spelling}))), json!({key: stored}), "{spelling}");
        }
    }
}

#[test]
fn a_document_stays_text_where_parsing_would_change_it() {
    for text in ["a: 1", "true", r#"{"id": 123456789012345678901234}"#, r#"{"a": "{{backstay:unknown}}"}"#] {
        assert_eq!(coerce(&kinds(), &node(&json!({"Document": text}))), json!({"Document": text}));
    }
}

#[test]
fn a_number_where_text_is_wanted_keeps_its_source_text() {
    for digits in ["1.10", "1e3", "012345670123", "123456789012345678901234"] {
        assert_eq!(coerce(&kinds(), &number("Text", digits)), json!({"Text": digits}));
    }
}

#[test]
fn a_leading_zero_is_never_octal_and_draws_a_warning() {
    assert_eq!(coerce(&kinds(), &number("Whole", "010")), json!({"Whole": 10}));
    assert_eq!(coerce(&kinds(), &number("Free", "010")), json!({"Free": "010"}));
    for key in ["Text", "Whole", "Free"] {
        let found = kinds().check(&number(key, "010"), &Span::default());
        assert!(matches!(found.as_slice(), [it] if !it.is_error() && it.message.contains("octal")), "{found:?}");
    }
    assert!(findings(&kinds(), &node(&json!({"Text": "010", "Whole": 0}))).is_empty());
}

#[test]
fn large_integers_stay_plain_digits() {
    for key in ["Whole", "Real", "Free"] {
        for digits in ["536870912", "9007199254740993", "18446744073709551615"] {
            assert_eq!(coerce(&kinds(), &number(key, digits))[key].to_string(), digits);
        }
        assert_eq!(coerce(&kinds(), &number(key, "123456789012345678901234"))[key], "123456789012345678901234");
    }
}

#[test]
fn free_form_json_keeps_its_spellings_and_nulls() {
    let rule = json!({"EventPattern": {"detail": {"n": [7, 7.0, "7", null, true]}}});
    assert_eq!(coerce(&bundled("Events::Rule"), &node(&rule)).to_string(), rule.to_string());
}

#[test]
fn a_yaml_boolean_word_where_text_is_wanted_becomes_false_with_a_warning() {
    let country = entry("Text", "NO", Value::Bool(false));
    assert_eq!(coerce(&kinds(), &country), json!({"Text": "false"}));
    assert_eq!(
        findings(&kinds(), &country),
        [r#"app.yaml:2:1: `NO` is a boolean in YAML, so it is sent as "false" (quote it to keep the word)"#]
    );
    assert!(findings(&kinds(), &entry("Text", "false", Value::Bool(false))).is_empty());
    assert!(findings(&kinds(), &entry("Flag", "yes", Value::Bool(true))).is_empty());
}

#[test]
fn null_properties_are_left_out() {
    let queue = bundled("SQS::Queue");
    assert_eq!(coerce(&queue, &node(&json!({"DelaySeconds": null, "Tags": [null]}))), json!({"Tags": []}));
    assert_eq!(coerce(&queue, &node(&Json::Null)), json!({}));
}

#[test]
fn a_value_that_cannot_be_coerced_is_an_error_with_file_line_and_path() {
    let errors = kinds().coerce(&number("Whole", "1.5"), &Span::default(), &vault()).unwrap_err();
    assert_eq!(errors[0].to_string(), "app.yaml:2:1: `Whole` of Test::Made::Thing must be a whole number, not `1.5`");
    for wrong in [json!({"Real": "NaN"}), json!({"Real": ""}), json!({"Flag": 1}), json!({"Text": {}}), json!([])] {
        assert!(kinds().coerce(&node(&wrong), &Span::default(), &vault()).is_err(), "{wrong}");
    }
}

#[test]
fn all_findings_come_at_once_with_near_misses() {
    assert_eq!(
        findings(&bundled("SQS::Queue"), &node(&json!({"QueueNmae": "q", "Tags": [{"Key": []}]}))),
        [
            "AWS::SQS::Queue has no property `QueueNmae` (did you mean `QueueName`?)",
            "`Tags[0].Key` of AWS::SQS::Queue must be text, not a list",
            "`Tags[0]` of AWS::SQS::Queue needs the property `Value`",
        ]
    );
}

#[test]
fn what_the_service_checks_better_passes() {
    assert!(findings(&bundled("SSM::Parameter"), &node(&json!({"Type": "New", "Value": "", "Name": "?"}))).is_empty());
    assert!(findings(&bundled("CDK::Metadata"), &node(&json!({"Analytics": "v2", "Modules": "m"}))).is_empty());
}

#[test]
fn what_is_filled_in_later_passes_the_check() {
    assert!(findings(&kinds(), &node(&json!({"Whole": "{{resolve:ssm:size}}"}))).is_empty());
    assert!(findings(&bundled("IAM::Role"), &node(&json!({"Fn::Transform": {"Name": "AWS::Include"}}))).is_empty());
}

#[test]
fn a_call_is_unknown_and_both_branches_of_an_if_are_checked() {
    let reference = entry("Whole", "", Value::Call(Function::Ref, Box::new(node(&json!("Queue")))));
    assert_eq!(coerce(&kinds(), &reference), json!({"Whole": marker::UNKNOWN}));
    let choice = entry("Whole", "", Value::Call(Function::If, Box::new(node(&json!(["IsBig", "many", "few"])))));
    assert_eq!(findings(&kinds(), &choice).len(), 2);
}

#[test]
fn a_secret_is_coerced_and_then_sealed() {
    assert_eq!(coerce(&kinds(), &secret("Whole", "5432"))["Whole"], vault().seal(&json!(5432)).unwrap());
    let document = r#"{"a": "b"}"#;
    assert_eq!(coerce(&kinds(), &secret("Document", document))["Document"], vault().seal(&json!(document)).unwrap());
}

#[test]
fn a_sealed_value_is_coerced_too_unless_the_key_cannot_open_it() {
    let sealed = |vault: Vault| entry("Whole", "", Value::Sealed(vault.seal(&json!("5432")).unwrap()));
    assert_eq!(coerce(&kinds(), &sealed(vault()))["Whole"], vault().seal(&json!(5432)).unwrap());
    let other = || Vault::new(|| Ok([2; 32]));
    assert_eq!(coerce(&kinds(), &sealed(other()))["Whole"], other().seal(&json!("5432")).unwrap());
}

#[test]
fn text_that_looks_like_a_marker_is_sealed() {
    let stored = coerce(&kinds(), &node(&json!({"Free": [marker::UNKNOWN]})));
    assert_eq!(vault().open(stored["Free"][0].as_str().unwrap()).unwrap(), marker::UNKNOWN);
}

#[test]
fn errors_never_echo_a_secret() {
    let no_key = Vault::new(|| Err("it is missing".into()));
    for (properties, vault) in [
        (secret("Timeout", "hunter2"), vault()),
        (secret("Code", r#"{"hunter2": 1}"#), vault()),
        (secret("Environment", r#"{"Variables": {"hunter2": []}}"#), vault()),
        (secret("Description", "hunter2"), no_key),
    ] {
        let errors = bundled("Lambda::Function").coerce(&properties, &Span::default(), &vault).unwrap_err();
        assert!(errors[0].span.place().is_some() && !format!("{errors:?}").contains("hunter2"), "{errors:?}");
    }
}
