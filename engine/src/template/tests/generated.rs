//! Properties that hold for generated templates.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::template::Function;

const SECTIONS: &str =
    "Parameters: {P: {Type: String, Default: 'a,1'}, S: {Type: String, NoEcho: true, Default: hunter2}}
Conditions: {C: !Equals [a, a]}\nMappings: {M: {a: {a: [a, 1]}}}\n";

/// Calls of any function, mostly with the wrong arguments.
fn anything() -> impl Strategy<Value = String> {
    const LEAVES: &[&str] =
        &["a", "0", "1", "''", "~", "C", "M", "P", "!Ref S", "!Ref Queue", "'${S}${Queue.Arn}'", "10.0.0.0/8", "é"];
    prop::sample::select(LEAVES).prop_map(str::to_owned).prop_recursive(4, 24, 4, |inner| {
        let function = prop::sample::select(Function::all().collect::<Vec<_>>());
        let list = prop::collection::vec(inner.clone(), 0..5).prop_map(|items| format!("[{}]", items.join(", ")));
        let call =
            (function, prop_oneof![list.clone(), inner.clone()]).prop_map(|(name, of)| format!("{{{name}: {of}}}"));
        prop_oneof![1 => list, 1 => inner.prop_map(|value| format!("{{a: {value}}}")), 4 => call]
    })
}

/// Calls that give text, in which `@` stands for a name.
fn text() -> impl Strategy<Value = String> {
    const LEAVES: &[&str] = &["a", "''", "'x,y'", "'${!a}'", "!Ref S", "!Ref @", "!Sub '${!b}${@},${S}'"];
    prop::sample::select(LEAVES).prop_map(str::to_owned).prop_recursive(4, 16, 3, |inner| {
        (0..5, inner.clone(), inner).prop_map(|(function, one, other)| match function {
            0 => format!("!Join [{one}, [{other}, a]]"),
            1 => format!("!Select [0, !Split [',', {one}]]"),
            2 => format!("!Select [1, [{one}, {other}]]"),
            3 => format!("!Sub ['${{a}}-${{b}}', {{a: {one}, b: {other}}}]"),
            _ => format!("{{Fn::Base64: {one}}}"),
        })
    })
}

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(500) }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn knowing_a_value_early_or_after_a_reload_gives_the_same_result(written in text()) {
        let early = value_in(&written.replace('@', "P"), SECTIONS);
        let blueprint = compile(&holding(&written.replace('@', "Queue"), SECTIONS), &[]).unwrap();
        let loaded = Blueprint::load(&blueprint.store(&vault()).unwrap()).unwrap();
        let late = loaded.resources["It"].properties.resolve(&|_, _| Some(json!("a,1")), &vault()).unwrap();
        prop_assert_eq!(&late.to_json(&vault()).unwrap()["V"], &early);
    }

    #[test]
    fn whatever_compiles_reloads_and_nothing_shows_a_secret(written in anything()) {
        let shown = match compile(&holding(&written, SECTIONS), &[]) {
            Err(errors) => errors,
            Ok(blueprint) => {
                let stored = blueprint.store(&vault()).unwrap();
                let loaded = Blueprint::load(&stored).unwrap();
                prop_assert_eq!(&loaded.store(&keyless()).unwrap(), &stored);
                let resolved = loaded.resources["It"].properties.resolve(&|_, _| Some(json!("a")), &vault());
                format!("{stored} {resolved:?}")
            }
        };
        prop_assert!(!shown.contains("hunter2"));
    }

    #[test]
    fn every_finding_in_a_damaged_file_lies_within_it(
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[]\\[{}:,&*!|>'\"#%?\t\n é-]{0,3}"), 1..4),
    ) {
        let mut text: Vec<String> = holding("!Sub ['${a}', {a: !Ref P}]", SECTIONS).chars().map(String::from).collect();
        for (index, replacement) in edits {
            *index.get_mut(&mut text) = replacement;
        }
        let text = text.concat();
        let parsed = Template::parse("t", text.as_bytes());
        for found in parsed.map_or_else(|errors| errors, |template| template.validate()) {
            prop_assert!(text.get(found.span.range).is_some());
        }
    }
}
