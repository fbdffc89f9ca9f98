use serde_json::{Value, json};

use super::*;

fn read(parameters: &[&str], tags: &[&str]) -> Result<Given, Problem> {
    read_as(Dialect::AwsCli, parameters, tags)
}

fn read_as(dialect: Dialect, parameters: &[&str], tags: &[&str]) -> Result<Given, Problem> {
    let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>();
    Given::read(&owned(parameters), &owned(tags), dialect, |key| ["A", "B"].contains(&key))
}

fn parameters(arguments: &[&str]) -> Value {
    json!(read(arguments, &[]).unwrap().parameters)
}

#[test]
fn every_spelling_gives_the_same_parameters() {
    let spellings: [&[&str]; 9] = [
        &["A=x y", "B=1,2"],
        &["A=old", "", "A='x y' B=1,2"],
        &["ParameterKey=A,ParameterValue=x y", r"ParameterKey=B,ParameterValue=1\,2"],
        &["ParameterValue='x y',ParameterKey=A", r#"ParameterKey=B,ParameterValue="1,2",UsePreviousValue=false"#],
        &[r#"ParameterKey=A,ParameterValue="x y" ParameterKey=B,ParameterValue=1,2"#],
        &[r#"["A=x y", "B=1,2"]"#],
        &[r#"[{"ParameterKey": "A", "ParameterValue": "x y"}, {"ParameterKey": "B", "ParameterValue": "1,2"}]"#],
        &[r#"{"Parameters": {"A": "x y", "B": "1,2"}}"#],
        &[r#"{"A": "x y", "B": [1, 2]}"#],
    ];
    for spelling in spellings {
        assert_eq!(parameters(spelling), json!({"A": "x y", "B": "1,2"}), "{spelling:?}");
    }
}

#[test]
fn a_value_that_only_looks_like_pairs_stays_whole() {
    for value in ["-Dx=1 -Dy=2", r#"{"B": "c d"}"#, "more than B=2", "'quoted'", ""] {
        assert_eq!(parameters(&[&format!("A={value}")]), json!({"A": value}));
    }
}

#[test]
fn the_previous_value_is_asked_for_in_both_spellings() {
    let both = ["ParameterKey=A,UsePreviousValue=true", r#"[{"ParameterKey": "B", "UsePreviousValue": true}]"#];
    assert_eq!(parameters(&both), json!({"A": null, "B": null}));
}

#[test]
fn tags_beat_those_of_a_template_configuration() {
    let configuration = r#"{"Parameters": {}, "Tags": {"a": "old", "b": "2"}, "StackPolicy": {"Statement": []}}"#;
    let tags = ["Key=a,Value=1", r#"[{"Key": "c", "Value": "3"}]"#, "d=4 e='5 6'", "cost centre=7 8"];
    let given = read(&[configuration], &tags).unwrap();
    assert_eq!(json!(given.tags), json!({"a": "1", "b": "2", "c": "3", "d": "4", "e": "5 6", "cost centre": "7 8"}));
    assert!(given.warnings[0].message.contains("`StackPolicy`"));
}

#[test]
fn files_are_read_as_editors_save_them() {
    let text =
        "[\r\n\t{\r\n\t\t\"ParameterKey\":\t\"A\",\r\n\t\t\"ParameterValue\": \"é\\/\\ud83d\\ude00\"\r\n\t}\r\n]\r\n";
    let marked = format!("\u{feff}{text}");
    let wide = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("my parameters.json");
    for bytes in [text.into(), marked.into_bytes(), wide, Vec::from("A: é/😀\n")] {
        fs_err::write(&file, bytes).unwrap();
        assert_eq!(parameters(&[&format!("file://{}", file.display())]), json!({"A": "é/😀"}));
    }
}

#[test]
fn a_mistake_is_placed_without_its_value() {
    for (argument, expected) in [
        ("hunter2", "number 2 is not a key and a value"),
        ("ParameterKey=A,Value=hunter2", "number 2 is not a key and a value"),
        (r#"{"A": "hunter2" "B": ""}"#, "number 2:1:"),
        (r#"["A=1", "hunter2"]"#, "entry 2 in"),
        (r#"[{"ParameterValue": "hunter2"}]"#, "has no ParameterKey"),
        (r#"[{"ParameterKey": "A", "ParameterValue": "hunter2", "UsePreviousValue": true}]"#, "has both"),
        ("{\"A:hunter2\": null}", "entry 1 in"),
        (r#"{"A": {"B": "hunter2"}}"#, "`A` in"),
        (r#"{"Parameters": {"A": "hunter2"}, "Tag": {}}"#, "`Tag` of"),
    ] {
        let said = format!("{:?}", read(&["B=1", argument], &[]).unwrap_err());
        assert!(said.contains(expected) && !said.contains("hunter2"), "{argument}: {said}");
    }
}

#[test]
fn for_a_sam_template_quotes_come_off_and_no_word_is_dropped() {
    for (argument, expected) in [
        ("A='a b'", json!({"A": "a b"})),
        (r#"A="it's \"x\"""#, json!({"A": "it's \"x\""})),
        (r"A=a\ b", json!({"A": "a b"})),
        (r#"A="""#, json!({"A": ""})),
        ("A=1 Unknown=2", json!({"A": "1", "Unknown": "2"})),
        ("A='x B=y'", json!({"A": "x B=y"})),
        ("A=a b", json!({"A": "a b"})),
        (r#"A={"b":"c"}"#, json!({"A": r#"{"b":"c"}"#})),
    ] {
        let given = read_as(Dialect::Sam, &[argument], &[argument]).unwrap();
        assert_eq!([json!(given.parameters), json!(given.tags)], [expected.clone(), expected], "{argument}");
    }
    for value in ["-Dx=1 -Dy=2", "MIIB\nabc=="] {
        let given = read_as(Dialect::Sam, &[&format!("A={value}")], &["'cost centre'='7 8'"]).unwrap();
        assert_eq!([json!(given.parameters), json!(given.tags)], [json!({"A": value}), json!({"cost centre": "7 8"})]);
    }
}

#[test]
fn words_and_numbers_in_a_file_keep_their_spelling() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("values");
    let argument = format!("file://{}", file.display());
    let check = |text: String, word: &str| {
        fs_err::write(&file, &text).unwrap();
        let given = read(&[&argument], &[&argument]).unwrap();
        assert_eq!([json!(given.parameters["B"]), json!(given.tags["B"])], [word; 2], "{text}");
    };
    let numbers = ["3.10", "1e3", "-0", "123456789012345678901234567890"];
    for word in ["NO", "on", "True", "0123", "0x1F", "1_000", "+1", "2026-01-02", "1:30"].iter().chain(&numbers) {
        check(format!("A: é\r\nB: {word}  # why\r\n"), word);
        check(format!("A: &a {word}\nB: [*a, x]"), &format!("{word},x"));
    }
    for word in numbers {
        check(format!(r#"{{"B": {word}}}"#), word);
        check(format!(r#"[{{"ParameterKey": "B", "ParameterValue": {word}, "Key": "B", "Value": {word}}}]"#), word);
    }
}
