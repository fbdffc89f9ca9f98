//! One property's change, shown so that the part that differs is the part that is seen.

use std::collections::HashMap;

use backstay_engine::marker::{UNKNOWN, mask_text};
use backstay_engine::schema::Difference;
use serde_json::Value;

use super::text::{clip, inert, width};
use super::{DIM, GREEN, RED, Terminal};

/// Columns of one value.
const LONGEST: usize = 120;
/// Lines that go, and lines that come.
const MOST_LINES: usize = 10;
/// Characters before the first that differs.
const CONTEXT: usize = 20;

impl Terminal {
    /// A value on one line, cut to a length that a plan can be read at.
    pub(super) fn brief(&self, value: &Value) -> String {
        clip(&whole(&self.redacted(value)), LONGEST)
    }

    /// `origin` is what the new value will be made from, and `remark` ends the first line.
    pub(super) fn difference(&self, difference: &Difference, origin: Option<&String>, remark: &str) -> Vec<String> {
        let path = self.phrase(&difference.path);
        let (old, new) = (self.redacted(&difference.expected), self.redacted(&difference.actual));
        if let Some(lines) = parts(&old, &new).map(|(old, new)| by_part(&old, &new)).filter(|lines| !lines.is_empty()) {
            return [format!("{path}:{remark}")].into_iter().chain(lines).collect();
        }
        let (old, mut new) = where_they_differ(&whole(&old), &whole(&new));
        if let Some(origin) = origin {
            new = format!("(known after apply, from {})", inert(origin));
        }
        vec![format!("{path}: {RED}{old}{RED:#} -> {GREEN}{new}{GREEN:#}{remark}")]
    }
}

fn whole(value: &Value) -> String {
    match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) if text == mask_text(UNKNOWN) => text.clone(),
        _ => inert(&value.to_string()),
    }
}

fn where_they_differ(old: &str, new: &str) -> (String, String) {
    let common = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let is_cut = width(old).max(width(new)) > LONGEST && common > 2 * CONTEXT;
    let shown = |text: &str| {
        let rest =
            if is_cut { "...".chars().chain(text.chars().skip(common - CONTEXT)).collect() } else { text.to_owned() };
        clip(&rest, LONGEST)
    };
    (shown(old), shown(new))
}

/// The items of two lists, or the lines of two texts.
fn parts(old: &Value, new: &Value) -> Option<(Vec<String>, Vec<String>)> {
    let lines = |text: &str| text.lines().map(inert).collect();
    match (old, new) {
        (Value::Array(old), Value::Array(new)) => {
            Some((old.iter().map(whole).collect(), new.iter().map(whole).collect()))
        }
        (Value::String(old), Value::String(new)) if old.contains('\n') && new.contains('\n') => {
            Some((lines(old), lines(new)))
        }
        _ => None,
    }
}

/// Nothing if only their order changes.
fn by_part(old: &[String], new: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    for (sign, style, ours, others) in [('-', RED, old, new), ('+', GREEN, new, old)] {
        let mut spare = HashMap::<&String, isize>::new();
        for part in others {
            *spare.entry(part).or_default() += 1;
        }
        let is_unmatched = |part: &&String| {
            spare.get_mut(*part).is_none_or(|count| {
                *count -= 1;
                *count < 0
            })
        };
        let only: Vec<&String> = ours.iter().filter(is_unmatched).collect();
        lines.extend(
            only.iter().take(MOST_LINES).map(|part| format!("  {style}{sign} {}{style:#}", clip(part, LONGEST))),
        );
        let more = only.len().saturating_sub(MOST_LINES);
        lines.extend((more > 0).then(|| format!("  {DIM}{sign} and {more} more{DIM:#}")));
    }
    lines
}
