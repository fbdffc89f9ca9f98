//! The critical path of a command, and where its time went.

use std::time::Duration;

use backstay_engine::provider::meter::Use;
use serde_json::{Value, json};

use super::history::word;
use super::{BOLD, Terminal, inert, table};
use crate::timings::{Stretch, Timings, between};

const PARTS: [&str; 6] = ["queued", "journal", "calls", "readiness", "retries", "other"];

impl Terminal {
    /// Prints the tables, and gives the same as JSON.
    pub(super) fn timings(&self, timings: &Timings) -> Value {
        let stack = |(name, stretches): &(String, Vec<Stretch>)| {
            let all = |part| stretches.iter().filter_map(parts).map(|parts| parts[part]).sum();
            let sums: [Duration; PARTS.len()] = std::array::from_fn(all);
            let heading = ["START", "TOOK", "PHASE", "STEP"].into_iter().chain(PARTS).map(str::to_uppercase).collect();
            let total = [String::new(), shown(timings.total), "total".to_owned(), String::new()];
            let total = total.into_iter().chain(sums.map(shown)).collect();
            let rows: Vec<_> = [heading].into_iter().chain(stretches.iter().map(row)).chain([total]).collect();
            self.say(&format!("{BOLD}Critical path of {}{BOLD:#}, in seconds:", inert(name)));
            self.say(table("  ", &rows).trim_end());
            json!({"stack": name, "path": stretches.iter().map(entry).collect::<Value>(), "spent": named(sums)})
        };
        json!({"seconds": seconds(timings.total), "stacks": timings.stacks.iter().map(stack).collect::<Value>()})
    }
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

fn entry(stretch: &Stretch) -> Value {
    let mut entry =
        json!({"phase": stretch.phase, "start": seconds(stretch.start), "seconds": seconds(stretch.length)});
    if let Some(((bar, _), parts)) = stretch.work.as_ref().zip(parts(stretch)) {
        entry["id"] = json!(bar.logical_id);
        entry["type"] = json!(bar.resource_type);
        entry["operation"] = json!(bar.operation);
        entry["result"] = json!(bar.result);
        entry["attempts"] = json!(bar.attempts);
        entry["spent"] = named(parts);
    }
    entry
}

fn named(parts: [Duration; PARTS.len()]) -> Value {
    PARTS.into_iter().zip(parts.map(seconds)).collect()
}

fn seconds(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e6).round() / 1e6
}

fn shown(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}
