//! Points a template at backstay's own asset store. It edits the text, so that every line stays where it was.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// backstay's store does all that any version of the bootstrap is asked for, so this passes the template's rule.
const ANY_VERSION: &str = r#"{"Type": "String", "Default": "999"}"#;

#[derive(Default)]
pub struct Rewrite {
    /// Names of stores, keys and tags, each with what takes its place.
    pub names: BTreeMap<String, String>,
    /// The SSM parameter that a bootstrap would have made.
    pub version_parameter: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Sections<'a> {
    #[serde(borrow)]
    parameters: BTreeMap<String, &'a RawValue>,
}

/// The template parameters that a template declares, each as it is written.
pub fn parameters(text: &str) -> BTreeMap<String, &RawValue> {
    serde_json::from_str::<Sections<'_>>(text).unwrap_or_default().parameters
}

/// Not if a transform may add some, or if the text is no template at all.
pub fn lacks_resources(text: &str) -> bool {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(text).is_ok_and(|sections| {
        let is_empty = |raw: &&RawValue| raw.get().split_whitespace().collect::<String>() == "{}";
        !sections.contains_key("Transform") && sections.get("Resources").is_none_or(is_empty)
    })
}

impl Rewrite {
    pub fn apply(&self, text: &str) -> String {
        let mut edits = self.version_edits(text);
        for (old, new) in &self.names {
            edits.extend(whole_words(text, old).map(|range| (range, new.clone())));
        }
        edits.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        let (mut edited, mut done) = (String::new(), 0);
        for (range, new) in edits {
            if let Some(kept) = text.get(done..range.start) {
                edited.extend([kept, &new]);
                done = range.end;
            }
        }
        edited + text.get(done..).unwrap_or_default()
    }

    fn version_edits(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let Some(name) = &self.version_parameter else { return Vec::new() };
        let reads_it = |written: &&str| serde_json::from_str::<Value>(written).is_ok_and(|it| it["Default"] == *name);
        let edit = |written: &str| {
            let start = written.as_ptr().addr() - text.as_ptr().addr();
            (start..start + written.len(), ANY_VERSION.to_owned() + &"\n".repeat(written.matches('\n').count()))
        };
        parameters(text).into_values().map(RawValue::get).filter(reads_it).map(edit).collect()
    }
}

pub fn whole_words<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = Range<usize>> {
    let joins = |neighbour: Option<char>| neighbour.is_some_and(crate::name::is_name_char);
    text.match_indices(word).map(|(start, found)| start..start + found.len()).filter(move |range| {
        let before = text.get(..range.start).and_then(|before| before.chars().next_back());
        !range.is_empty() && !joins(before) && !joins(text.get(range.end..).and_then(|after| after.chars().next()))
    })
}
