//! The list of types, and the tally of what templates set on them.

use std::collections::BTreeMap;

use backstay_journal::Route;
use backstay_providers::routes::Support;
use serde::Serialize;

use super::{Terminal, table};
use crate::exit::Outcome;

/// A leaf counts once for each resource that sets it.
pub struct Tally {
    pub templates: usize,
    /// Files in the folders that are no valid templates.
    pub skipped: usize,
    pub leaves: usize,
    /// By type and path.
    pub unmapped: BTreeMap<(String, String), usize>,
}

#[derive(Serialize)]
struct Types<'a> {
    types: Vec<Type<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Type<'a> {
    #[serde(rename = "type")]
    name: &'a str,
    route: Option<Route>,
    unmapped: &'a [String],
    cloud_control: bool,
}

#[derive(Serialize)]
struct Coverage<'a> {
    templates: usize,
    skipped: usize,
    leaves: usize,
    mapped: usize,
    unmapped: Vec<Unmapped<'a>>,
}

#[derive(Serialize)]
struct Unmapped<'a> {
    #[serde(rename = "type")]
    name: &'a str,
    path: &'a str,
    count: usize,
}

pub fn types(types: &[(String, Support)]) -> Outcome {
    let row = |(name, support): &(String, Support)| {
        let route = match support.route {
            Some(Route::Native) => "native",
            Some(Route::CloudControl) => "Cloud Control",
            None => "not supported",
        };
        let fate = if support.has_fallback { "through Cloud Control with" } else { "refused with" };
        let unmapped = support.unmapped.join(", ");
        vec![name.clone(), route.to_owned(), if unmapped.is_empty() { unmapped } else { format!("{fate} {unmapped}") }]
    };
    let items = types.iter().map(|(name, support)| Type {
        name,
        route: support.route,
        unmapped: &support.unmapped,
        cloud_control: support.has_fallback,
    });
    let rows: Vec<_> = types.iter().map(row).collect();
    Outcome::done(table("", &rows), Types { types: items.collect() })
}

pub fn coverage(terminal: &Terminal, tally: &Tally) -> Outcome {
    let &Tally { templates, skipped, leaves, ref unmapped } = tally;
    let mapped = leaves - unmapped.values().sum::<usize>();
    // Rounded down, so that 100% means all.
    let share = (mapped * 10_000).checked_div(leaves).unwrap_or(10_000);
    let mut commonest: Vec<_> = unmapped.iter().collect();
    commonest.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let row = |((name, path), count): (&(String, String), &usize)| {
        vec![format!("{count:4}"), name.clone(), terminal.phrase(path)]
    };
    let heading = ["USES", "TYPE", "NOT MAPPED NATIVELY"].map(str::to_owned).to_vec();
    let rows: Vec<_> = [heading].into_iter().chain(commonest.into_iter().map(row)).collect();
    let mut lines = if unmapped.is_empty() { Vec::new() } else { vec![table("", &rows)] };
    let (whole, hundredths) = (share / 100, share % 100);
    lines.push(format!("Mapped natively: {mapped} of {leaves} property leaves ({whole}.{hundredths:02}%)"));
    lines.push(format!("Templates read: {templates}"));
    lines.extend((skipped > 0).then(|| format!("Files that are no valid template: {skipped}")));
    let unmapped = unmapped.iter().map(|((name, path), &count)| Unmapped { name, path, count }).collect();
    Outcome::done(lines.join("\n"), Coverage { templates, skipped, leaves, mapped, unmapped })
}
