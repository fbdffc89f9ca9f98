use std::fmt::Write as _;

use serde_json::json;

use super::*;
use crate::schema::Schema;
use crate::template::{MAX_FILE_BYTES, Value, stored};

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    let errors = Template::parse("t.yaml", bytes.as_ref()).unwrap_err();
    assert_eq!(errors.len(), 1);
    lines(&errors)
}

fn tree(text: &str) -> Json {
    stored::encode(&parse(text).root, &vault()).unwrap()
}

#[test]
fn an_empty_file_gets_one_clear_error() {
    for text in ["", " \n", "# nothing\n", "---\n", "\u{feff}"] {
        assert_says(&refusal(text), "t.yaml is empty");
    }
}

#[test]
fn a_file_that_is_no_template_gets_one_clear_error() {
    for text in ["just words", "[1, 2]", r#"{"name": "app"}"#, "services:\n  web: {}"] {
        assert_says(&refusal(text), "t.yaml is not a CloudFormation template");
    }
    assert_says(&refusal("resources: {}"), "did you mean `Resources`?");
    assert_says(&refusal(b"a: 1\n\x89PNG"), "not UTF-8 text (line 2)");
    assert_says(&refusal(format!("{A_QUEUE}\0Outputs: {{}}")), "not UTF-8 text (line 2)");
    assert_says(&refusal(format!("{A_QUEUE}---\n{A_QUEUE}")), "t.yaml:3:1: a template is one YAML document");
}

#[test]
fn syntax_errors_name_their_place() {
    assert_says(&refusal("{\n  \"Resources\": {},\n}"), "t.yaml:3:1: invalid JSON: expected a key");
    assert_says(&refusal("{\"a\": 1 \"b\": 2}"), "t.yaml:1:9: invalid JSON: expected `,` or `}`");
    assert_says(&refusal("{\"a\": 01}"), "t.yaml:1:7: invalid JSON");
    assert_says(&refusal("{\"a\": \"b}"), "t.yaml:1:7: invalid JSON");
    assert_says(&refusal("{} {}"), "the end of the file");
    assert_says(&refusal("Resources:\n  A: b: c\n"), "t.yaml:2:7: invalid YAML");
    assert_says(&refusal("Resources: !GetAttr A.B"), "unknown tag `!GetAttr` (did you mean `!GetAtt`?)");
    assert_says(&refusal("Resources: {!Ref A: b}"), "a key must be text");
}

#[test]
fn spans_count_bytes_after_text_that_is_not_ascii() {
    let yaml = "# żółć 🦀\nDescription: | # é\n  naïve 🦀\nMetadata: {é: \"ü\", k: plain é} # 🦀\nResources: here\n";
    for (text, written) in [(yaml, "here"), ("{\"é🦀\": 1, \"Resources\": \"here\"}", "\"here\"")] {
        let template = parse(text);
        assert_eq!(&text[template.root.get("Resources").unwrap().span.range.clone()], written);
    }
}

#[test]
fn indentation_inside_brackets_and_quotes_does_not_matter() {
    let text = r#"---
Resources:
  script: |
    it's [ "open
     kept
  words: a [ b
    'c
  list: [ # it's ] not closed
  it's, !Ref "]",
{"k":'}'}
  ]
  quoted:
    - a: !Sub 'one ''
  two'
      b: "three\
four"
  last: here
"#;
    let expected = json!({
        "script": "it's [ \"open\n kept\n",
        "words": "a [ b 'c",
        "list": ["it's", {"!Ref": "]"}, {"k": "}"}],
        "quoted": [{"a": {"!Sub": "one ' two"}, "b": "threefour"}],
        "last": "here",
    });
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        assert_eq!(tree(&text)["Resources"], expected);
        assert_eq!(parse(&text).root.get("Resources").unwrap().get("last").unwrap().span.position(), Some((17, 9)));
    }
    assert_says(&refusal(text.replace("here", "a: b")), "t.yaml:17:10: invalid YAML");
}

#[test]
fn byte_order_marks_and_windows_line_ends_are_read() {
    let text = "Description: |\r\n  é\r\n  b\r\nResources: {}\r\n";
    let marked = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let utf8 = format!("\u{feff}{text}").into_bytes();
    for bytes in [utf8, marked().flat_map(u16::to_le_bytes).collect(), marked().flat_map(u16::to_be_bytes).collect()] {
        let root = Template::parse("t", &bytes).unwrap().root;
        assert_eq!(root.get("Description").unwrap().scalar(), Some("é\nb\n"));
        assert_eq!(root.get("Resources").unwrap().span.position(), Some((4, 12)));
    }
}

#[test]
fn json_may_be_indented_with_tabs_and_escape_surrogate_pairs() {
    assert_eq!(tree("{\n\t\"Resources\":\t\"\\ud83e\\udd80\\/\"\n}"), json!({"Resources": "🦀/"}));
}

#[test]
fn short_tags_give_the_same_tree_as_long_forms() {
    let short = "[!Select [0, !Cidr [!GetAtt Vpc.Cidr.Block, 2, 8]], !GetAZs '', !Base64 yes, !Sub [a, {b: !Ref c}]]";
    let long = "[{Fn::Select: [0, {Fn::Cidr: [{Fn::GetAtt: [Vpc, Cidr.Block]}, 2, 8]}]}, {Fn::GetAZs: ''}, \
                {Fn::Base64: 'yes'}, {Fn::Sub: [a, {b: {Ref: c}}]}]";
    assert_eq!(tree(&holding(short, "")), tree(&holding(long, "")));
    assert_eq!(tree(&holding(short, ""))["Resources"]["It"]["Properties"]["V"][1], json!({"!GetAZs": ""}));
}

#[test]
fn ref_and_condition_are_plain_keys_where_no_function_can_stand() {
    let blueprint = compile(&holding("{Condition: open}", "Outputs: {Ref: {Value: a}}"), &[]).unwrap();
    assert!(blueprint.outputs.contains_key("Ref"));
    assert_eq!(blueprint.resources["It"].properties.to_json(&vault()).unwrap(), json!({"V": {"Condition": "open"}}));
}

#[test]
fn digit_strings_keep_their_leading_zeros_through_lookup_and_reload() {
    let mappings = "Mappings: {M: {'012345678901': {a: '098765432109', b: !!str 012345670123}}}";
    let text = holding("[!FindInMap [M, '012345678901', a], !FindInMap [M, 012345678901, b]]", mappings);
    let reloaded = Blueprint::load(&compile(&text, &[]).unwrap().store(&vault()).unwrap()).unwrap();
    let properties = reloaded.resources["It"].properties.to_json(&vault()).unwrap();
    assert_eq!(properties["V"], json!(["098765432109", "012345670123"]));
}

#[test]
fn what_yaml_would_read_as_octal_or_hex_keeps_its_spelling_with_a_warning() {
    let written = "[012345670123, 0x1F, 1_000]";
    assert_eq!(value(written), json!(["012345670123", "0x1F", "1_000"]));
    let warnings = lines(&parse(&holding(written, "")).validate());
    assert_says(&warnings, "`012345670123` as an octal number");
    assert_says(&warnings, "`0x1F` as a number");
}

#[test]
fn numbers_keep_their_digits() {
    let numbers = value("[536870912, 9007199254740993, 123456789012345678901234567890, 7, 7.0, -1.5]").to_string();
    assert_eq!(numbers, r#"[536870912,9007199254740993,"123456789012345678901234567890",7,7.0,-1.5]"#);
}

#[test]
fn dates_versions_and_other_lookalikes_are_text() {
    assert_eq!(
        value("[2012-10-17, 1.2.3, inf, nan, y, 12:30]"),
        json!(["2012-10-17", "1.2.3", "inf", "nan", "y", "12:30"])
    );
    assert_eq!(errors(&format!("AWSTemplateFormatVersion: 2010-09-09\n{A_QUEUE}")), "");
}

#[test]
fn yes_and_no_are_booleans_with_one_warning() {
    let text = "Resources: {Q: {Type: AWS::SQS::Queue, Properties: {FifoQueue: yes, Tags: [{Key: Land, Value: NO}]}}}";
    let queue = &compile(text, &[]).unwrap().resources["Q"];
    let sent = Schema::bundled(&queue.type_name).unwrap().coerce(&queue.properties, &queue.span, &vault()).unwrap();
    assert_eq!(Json::from(sent), json!({"FifoQueue": true, "Tags": [{"Key": "Land", "Value": "false"}]}));
    assert_eq!(lines(&parse(text).validate()).matches("`NO`").count(), 1);
}

#[test]
fn quoting_a_boolean_changes_nothing_that_is_sent() {
    let sent = |flag: &str| {
        let text = format!("Resources: {{Q: {{Type: AWS::SQS::Queue, Properties: {{FifoQueue: {flag}}}}}}}");
        let queue = &compile(&text, &[]).unwrap().resources["Q"];
        Schema::bundled(&queue.type_name).unwrap().coerce(&queue.properties, &queue.span, &vault()).unwrap()
    };
    assert_eq!(sent("true"), sent("'true'"));
}

#[test]
fn the_last_of_two_equal_keys_wins_with_a_warning_that_gives_both_lines() {
    let yaml = "Resources:\n  A: {Type: AWS::SQS::Queue}\n  A: {Type: AWS::SNS::Topic}\n";
    let json = "{\"Resources\": {\n\"A\": {\"Type\": \"AWS::SQS::Queue\"},\n\"A\": {\"Type\": \"AWS::SNS::Topic\"}}}";
    for text in [yaml, json] {
        assert_eq!(compile(text, &[]).unwrap().resources["A"].type_name, "AWS::SNS::Topic");
        assert_says(&lines(&parse(text).validate()), "`A` is set on line 2 and again on line 3");
        assert_eq!(errors(text), "");
    }
}

#[test]
fn an_explicit_key_wins_over_a_merged_one_and_is_no_duplicate() {
    let written = "[&a {k: 1, l: 1}, &b {l: 2, m: 2}, {k: 3, <<: [*a, *b]}, {<<: *a, k: 4}, {'<<': *b}]";
    let merged = value(written);
    assert_eq!(merged[2], json!({"k": 3, "l": 1, "m": 2}));
    assert_eq!(merged[3], json!({"k": 4, "l": 1}));
    assert_eq!(merged[4], json!({"<<": {"l": 2, "m": 2}}));
    assert!(parse(&holding(written, "")).warnings.is_empty());
}

#[test]
fn an_empty_value_is_null_unless_it_is_tagged() {
    let root = parse("Resources:\n  A:\n    B:\n    C: !GetAZs\n").root;
    let resource = root.get("Resources").unwrap().get("A").unwrap();
    assert!(matches!(resource.map().unwrap()["B"].node.value, Value::Null));
    assert_eq!(stored::encode(resource.get("C").unwrap(), &vault()).unwrap(), json!({"!GetAZs": ""}));
}

#[test]
fn size_depth_and_alias_expansion_are_limited() {
    assert_says(&refusal(vec![b' '; MAX_FILE_BYTES + 1]), "larger than the 4 MiB");
    for deep in [format!("{{\"a\": {}", "[".repeat(100_000)), format!("a: {}", "[".repeat(200)), "- ".repeat(100_000)] {
        assert_says(&refusal(deep), "nested more than 96 levels");
    }
    let chain = |link: &dyn Fn(usize) -> String| {
        (1..200).fold("a0: &a0 x\n".to_owned(), |mut text, n| {
            writeln!(text, "a{n}: &a{n} [{}]", link(n - 1)).unwrap();
            text
        })
    };
    assert_says(&refusal(chain(&|n| format!("*a{n}, ").repeat(9))), "aliases expand the template by more than");
    assert_says(&refusal(chain(&|n| format!("*a{n}"))), "nested more than 96 levels");
    assert_says(&refusal("a: &a [*a]"), "inside the value that it stands for");
}
