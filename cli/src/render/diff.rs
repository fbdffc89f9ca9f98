//! One property's change, shown so that the part that differs is the part that is seen.

use std::time::{Duration, Instant};

use backstay_engine::schema::Difference;
use backstay_engine::value::marker::{UNKNOWN, mask_text};
use serde_json::Value;
use similar::{Algorithm, DiffTag};

use super::text::{clip, inert, width};
use super::{DIM, GREEN, RED, Terminal};

/// Columns of one value.
const LONGEST: usize = 120;
/// Lines that go, and lines that come.
const MOST_LINES: usize = 10;
/// Characters before the first that differs.
const CONTEXT: usize = 20;
/// After this, the search for the shortest diff settles for a longer one.
const LONGEST_SEARCH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Both,
    Old,
    New,
}

impl Side {
    pub fn sign(self) -> char {
        match self {
            Self::Both => ' ',
            Self::Old => '-',
            Self::New => '+',
        }
    }
}

pub type Line = (Side, String);

pub(super) enum Contrast {
    /// Lines to print below the property's path.
    Parts(Vec<String>),
    /// The old and the new value, each on one line.
    Whole(String, String),
}

pub(super) fn contrast(old: &Value, new: &Value) -> Contrast {
    let [old, new] = [old, new].map(super::writer::masked);
    let Some(lines) = by_part(&old, &new) else {
        let (old, new) = where_they_differ(&whole(&old), &whole(&new));
        return Contrast::Whole(old, new);
    };
    let styled = |(side, text): Line| {
        let style = match side {
            Side::Both => DIM,
            Side::Old => RED,
            Side::New => GREEN,
        };
        format!("  {style}{} {text}{style:#}", side.sign())
    };
    Contrast::Parts(lines.into_iter().map(styled).collect())
}

/// `origin` is what the new value will be made from, and `remark` ends the first line.
pub(super) fn difference_lines(
    terminal: &Terminal,
    difference: &Difference,
    origin: Option<&String>,
    remark: &str,
) -> Vec<String> {
    let path = terminal.phrase(&difference.path);
    match contrast(&difference.expected, &difference.actual) {
        Contrast::Parts(lines) => [format!("{path}:{remark}")].into_iter().chain(lines).collect(),
        Contrast::Whole(old, new) => {
            let new = origin.map_or(new, |origin| format!("(known after apply, from {})", inert(origin)));
            vec![format!("{path}: {RED}{old}{RED:#} -> {GREEN}{new}{GREEN:#}{remark}")]
        }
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

/// The lines that go and come, in order, with `context` others around each change and `...` for the rest between.
pub fn compare(old: &[String], new: &[String], context: usize) -> Vec<Line> {
    let deadline = Some(Instant::now() + LONGEST_SEARCH);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Patience, old, new, deadline);
    let mut lines = Vec::new();
    for hunk in similar::group_diff_ops(steps, context) {
        lines.extend((!lines.is_empty()).then(|| (Side::Both, "...".to_owned())));
        for (tag, gone, come) in hunk.iter().map(similar::DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                lines.extend(old[gone].iter().map(|text| (Side::Both, text.clone())));
            } else {
                lines.extend(old[gone].iter().map(|text| (Side::Old, text.clone())));
                lines.extend(new[come].iter().map(|text| (Side::New, text.clone())));
            }
        }
    }
    lines
}

/// Two lists item by item, or two texts line by line, cut to a size that a plan can be read at.
pub fn by_part(old: &Value, new: &Value) -> Option<Vec<Line>> {
    let items = |list: &[Value]| list.iter().map(whole).collect::<Vec<_>>();
    let lines = |text: &str| text.split('\n').map(inert).collect::<Vec<_>>();
    let all = match (old, new) {
        (Value::Array(old), Value::Array(new)) => compare(&items(old), &items(new), 0),
        (Value::String(old), Value::String(new)) if old.contains('\n') && new.contains('\n') => {
            compare(&lines(old), &lines(new), 1)
        }
        _ => return None,
    };
    (!all.is_empty()).then(|| narrowed(shortened(all)))
}

fn shortened(all: Vec<Line>) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut counts = [(Side::Old, 0), (Side::New, 0)];
    for (side, text) in all {
        let is_shown = match counts.iter_mut().find(|(counted, _)| *counted == side) {
            Some((_, count)) => {
                *count += 1;
                *count <= MOST_LINES
            }
            None => counts.iter().all(|(_, count)| *count <= MOST_LINES),
        };
        lines.extend(is_shown.then_some((side, text)));
    }
    let over = counts.into_iter().filter(|(_, count)| *count > MOST_LINES);
    lines.extend(over.map(|(side, count)| (side, format!("and {} more", count - MOST_LINES))));
    lines
}

/// A long line that takes the place of another is shown from where they part.
fn narrowed(mut lines: Vec<Line>) -> Vec<Line> {
    for change in lines.split_mut(|(side, _)| *side == Side::Both) {
        let (gone, come) = change.split_at_mut(change.iter().take_while(|(side, _)| *side == Side::Old).count());
        for ((_, old), (_, new)) in gone.iter_mut().zip(come) {
            (*old, *new) = where_they_differ(old, new);
        }
    }
    lines.into_iter().map(|(side, text)| (side, clip(&text, LONGEST))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(old: impl Into<Value>, new: impl Into<Value>) -> Vec<String> {
        by_part(&old.into(), &new.into()).unwrap().iter().map(|(side, text)| format!("{}{text}", side.sign())).collect()
    }

    #[test]
    fn a_moved_line_shows_beside_an_edit_and_alone() {
        let moved = ["-check", " a", " ...", " run", "+check"];
        assert_eq!(shown("check\na\nb\nrun", "a\nb\nrun\ncheck"), moved);
        assert_eq!(
            shown("check\na\nb\nrun\nend\nold", "a\nb\nrun\ncheck\nend\nnew"),
            [&moved[..], &[" end", "-old", "+new"]].concat()
        );
        assert_eq!(shown(json!([1, 2, 3]), json!([2, 3, 1, 4])), ["-1", " ...", "+1", "+4"]);
    }

    #[test]
    fn a_change_of_line_ends_or_far_to_the_right_is_seen() {
        assert_eq!(shown("a\r\nb", "a\nb"), ["-a\\r", "+a", " b"]);
        let long = |end: &str| format!("a\n{}{end}", "x".repeat(300));
        let lines = shown(long("old"), long("new"));
        assert!(lines[1].ends_with("xold") && lines[2].ends_with("xnew"), "{lines:?}");
    }

    #[test]
    fn what_is_cut_is_counted() {
        let lines = shown((0..25).collect::<Value>(), (100..112).collect::<Value>());
        assert_eq!(lines[2 * MOST_LINES..], ["-and 15 more", "+and 2 more"]);
    }
}
