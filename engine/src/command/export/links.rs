//! Finds, in live text, the names of other resources and of the account, region and partition.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::Found;
use super::settings::holds;
use crate::provider::Environment;
use crate::value::marker;

/// Shorter text may turn up by chance.
const SHORTEST_UNIQUE: usize = 10;

/// Text that `Ref` or `Fn::GetAtt` gives.
pub(super) struct Name {
    pub text: String,
    /// The index of the resource.
    pub owner: usize,
    /// As `Fn::Sub` spells it.
    pub variable: String,
    /// Whether the text means this resource wherever it stands. A word that the user chose does not.
    pub is_unique: bool,
}

/// The names of one resource, whose exported properties are `stated`.
pub(super) fn names(owner: usize, id: &str, live: &Found, stated: &Value) -> Vec<Name> {
    let physical = live.observed.physical();
    let is_stated = |text: &str| holds(stated, &text.into());
    let attributes = physical.attributes.iter().chain(&live.object.physical.attributes);
    let attributes = attributes
        .filter(|(name, _)| live.driver.schema.has_attribute(name))
        .filter_map(|(name, value)| Some((format!("{id}.{name}"), value.as_str().filter(|text| !is_stated(text))?)));
    let all = [(id.to_owned(), physical.reference.0.as_str())].into_iter().chain(attributes);
    let name = |(variable, text): (String, &str)| {
        let looks_made =
            text.len() >= SHORTEST_UNIQUE && text.contains(|each: char| each.is_ascii_digit() || each == ':');
        let is_generated = variable == id && live.object.placement.generated_name.is_some();
        Name { text: text.to_owned(), owner, variable, is_unique: (looks_made || is_generated) && !is_stated(text) }
    };
    all.filter(|(_, text)| !text.is_empty() && !marker::is_marker(text)).map(name).collect()
}

/// Puts the best match for any text first.
pub(super) fn rank(names: &mut [Name]) {
    names.sort_by_key(|name| (Reverse(name.text.len()), !name.is_unique, name.variable.contains('.')));
}

enum Piece<'a> {
    Text(String),
    Variable(&'a str),
}

/// `text` as a template says it. `may_use` has the last word on each name that is found.
pub(super) fn express(
    text: &str,
    names: &[Name],
    place: &Environment,
    may_use: &mut dyn FnMut(&Name) -> bool,
) -> Value {
    let present: Vec<&Name> = names
        .iter()
        .filter(|name| if name.is_unique { text.contains(&name.text) } else { text == name.text })
        .collect();
    let mut pieces = Vec::new();
    let mut at = 0;
    while let Some((before, rest)) = text.split_at_checked(at)
        && let Some(next) = rest.chars().next()
    {
        let starts_word = !before.ends_with(char::is_alphanumeric);
        let best = present.iter().find(|name| starts_word && starts_with_name(rest, &name.text) && may_use(name));
        let found = best.map(|name| (name.variable.as_str(), name.text.len()));
        let found = found.or_else(|| pseudo_parameter(before, rest, place).filter(|_| starts_word));
        match (found, pieces.last_mut()) {
            (Some((variable, _)), _) => pieces.push(Piece::Variable(variable)),
            (None, Some(Piece::Text(last))) => last.push(next),
            (None, _) => pieces.push(Piece::Text(next.into())),
        }
        at += found.map_or(next.len_utf8(), |(_, length)| length.max(1));
    }
    join(&pieces)
}

/// An ARN that goes on is another resource's.
fn starts_with_name(text: &str, name: &str) -> bool {
    let goes_on = |next: char| next.is_alphanumeric() || (name.contains(':') && "-_.".contains(next));
    text.strip_prefix(name).is_some_and(|after| !after.starts_with(goes_on))
}

fn pseudo_parameter(before: &str, rest: &str, place: &Environment) -> Option<(&'static str, usize)> {
    let after = |text: &str| rest.strip_prefix(text);
    if before.ends_with("arn:") && after(&place.partition).is_some_and(|after| after.starts_with(':')) {
        Some(("AWS::Partition", place.partition.len()))
    } else if starts_with_name(rest, &place.account) {
        Some(("AWS::AccountId", place.account.len()))
    } else {
        // A letter may follow, as in the name of a zone.
        let is_region = after(&place.region).is_some_and(|after| !after.starts_with(char::is_numeric));
        is_region.then_some(("AWS::Region", place.region.len()))
    }
}

fn join(pieces: &[Piece<'_>]) -> Value {
    let alone = |piece: &Piece<'_>| match piece {
        Piece::Text(text) => json!(text),
        Piece::Variable(variable) => match variable.split_once('.') {
            Some((id, attribute)) => json!({"Fn::GetAtt": [id, attribute]}),
            None => json!({"Ref": variable}),
        },
    };
    let in_sub = |piece: &Piece<'_>| match piece {
        Piece::Text(text) => (!text.contains("${")).then(|| text.clone()),
        Piece::Variable(variable) => Some(format!("${{{variable}}}")),
    };
    match (pieces, pieces.iter().map(in_sub).collect::<Option<String>>()) {
        ([], _) => json!(""),
        ([only], _) => alone(only),
        (_, Some(text)) => json!({"Fn::Sub": text}),
        // `Fn::Join` reads nothing into its parts.
        (_, None) => json!({"Fn::Join": ["", pieces.iter().map(alone).collect::<Value>()]}),
    }
}

/// The letters and digits of `text`, with a capital at the start of each word.
pub(super) fn capitalised(text: &str) -> String {
    let words = text.split(|each: char| !each.is_ascii_alphanumeric()).filter_map(|word| word.split_at_checked(1));
    words.map(|(first, rest)| first.to_uppercase() + rest).collect()
}
