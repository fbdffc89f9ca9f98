//! The critical path of a command, and where its time went.

use std::time::Duration;

use backstay_engine::provider::meter::Use;
use backstay_journal::Operation;
use backstay_journal::timeline::Fate;
use indexmap::IndexMap;
use serde::Serialize;

use super::history::word;
use super::{BOLD, Terminal, inert, table};
use crate::document::Named;
use crate::timings::{Stretch, Timings, between};

const PARTS: [&str; 6] = ["queued", "journal", "calls", "readiness", "retries", "other"];

/// Seconds for each of [`PARTS`].
type Parts = IndexMap<&'static str, f64>;

#[derive(Serialize)]
pub struct TimingsDocument<'a> {
    seconds: f64,
    stacks: Vec<CriticalPath<'a>>,
}

#[derive(Serialize)]
struct CriticalPath<'a> {
    stack: &'a str,
    path: Vec<Entry>,
    spent: Parts,
}

#[derive(Serialize)]
struct Entry {
    phase: &'static str,
    start: f64,
    seconds: f64,
    #[serde(flatten)]
    work: Option<Work>,
}

#[derive(Serialize)]
struct Work {
    #[serde(flatten)]
    resource: Named,
    operation: Operation,
    result: Fate,
    attempts: u32,
    spent: Parts,
}

pub fn print_tables(terminal: &Terminal, timings: &Timings) {
    for (name, stretches) in &timings.stacks {
        let heading = ["START", "TOOK", "PHASE", "STEP"].into_iter().chain(PARTS).map(str::to_uppercase).collect();
        let total = [String::new(), shown(timings.total), "total".to_owned(), String::new()];
        let total = total.into_iter().chain(sums(stretches).map(shown)).collect();
        let rows: Vec<_> = [heading].into_iter().chain(stretches.iter().map(row)).chain([total]).collect();
        terminal.say(&format!("{BOLD}Critical path of {}{BOLD:#}, in seconds:", inert(name)));
        terminal.say(table("  ", &rows).trim_end());
    }
}

pub fn timings_document(timings: &Timings) -> TimingsDocument<'_> {
    let stacks = timings.stacks.iter().map(|(stack, stretches)| CriticalPath {
        stack,
        path: stretches.iter().map(entry).collect(),
        spent: named(sums(stretches)),
    });
    TimingsDocument { seconds: seconds(timings.total), stacks: stacks.collect() }
}

fn sums(stretches: &[Stretch]) -> [Duration; PARTS.len()] {
    std::array::from_fn(|part| stretches.iter().filter_map(parts).map(|parts| parts[part]).sum())
}

/// As [`PARTS`] names them. They add up to the stretch.
fn parts(stretch: &Stretch) -> Option<[Duration; PARTS.len()]> {
    let (bar, spent) = stretch.work.as_ref()?;
    let at_work = spent.as_ref().map_or(between(bar.started, bar.ended), |spent| between(spent.began, spent.ended));
    let on = |what| spent.as_ref().map_or(Duration::ZERO, |spent| spent.on(what));
    let queued = stretch.length.saturating_sub(at_work);
    let mut left = stretch.length;
    let wanted = [queued, on(Use::Journal), on(Use::Calls), on(Use::Readiness), on(Use::Retries), Duration::MAX];
    Some(wanted.map(|part| {
        let part = part.min(left);
        left = left.saturating_sub(part);
        part
    }))
}

fn row(stretch: &Stretch) -> Vec<String> {
    let step = stretch.work.as_ref().map(|(bar, _)| format!("{} {}", word(bar.operation), inert(&bar.logical_id)));
    let first = [shown(stretch.start), shown(stretch.length), stretch.phase.to_owned(), step.unwrap_or_default()];
    first.into_iter().chain(parts(stretch).into_iter().flatten().map(shown)).collect()
}

fn entry(stretch: &Stretch) -> Entry {
    let work = stretch.work.as_ref().zip(parts(stretch)).map(|((bar, _), parts)| Work {
        resource: Named::new(&bar.logical_id, &bar.resource_type),
        operation: bar.operation,
        result: bar.result,
        attempts: bar.attempts,
        spent: named(parts),
    });
    Entry { phase: stretch.phase, start: seconds(stretch.start), seconds: seconds(stretch.length), work }
}

fn named(parts: [Duration; PARTS.len()]) -> Parts {
    PARTS.into_iter().zip(parts.map(seconds)).collect()
}

fn seconds(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e6).round() / 1e6
}

fn shown(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}
