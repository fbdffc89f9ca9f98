//! What `events`, `history` and timelines make of intents that were journaled ahead.

use super::*;
use crate::timeline::{Fate, Timeline, as_worked};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn intent(generation: u64, id: &str, on: &[u64]) -> Arc<Intent> {
    let mut intent = (*create(generation)).clone();
    intent.placement.logical_id = id.to_owned();
    intent.placement.dependencies = on.iter().map(|&on| Dependency { on: Generation(on), bond: Bond::Reads }).collect();
    Arc::new(intent)
}

fn changed(intent: &Intent, operation: Operation) -> Arc<Intent> {
    Arc::new(Intent { operation, ..intent.clone() })
}

fn done(intent: &Intent, started: Option<i64>) -> Event {
    let (identifier, reference) = (Identifier::single("it"), RefValue("it".into()));
    let mut event = intent.done(Physical { identifier, reference, attributes: Attributes::new() });
    if let Event::Done(done) = &mut event {
        done.started = started.map(at);
    }
    event
}

fn journal(events: Vec<(i64, Event)>) -> [Segment; 1] {
    let (mut state, start) = (State::default(), [(0, stack("a")), (0, began(RunKind::Deploy, json!(1)))]);
    let all = start.into_iter().chain(events);
    segment(all.flat_map(|(second, event)| state.advance(event, at(second)).unwrap().encode()).collect())
}

fn path(segments: &[Segment], from: i64) -> Vec<(String, i64, i64)> {
    let timeline = Timeline::of(segments, |record| record.at >= at(from)).unwrap();
    let bars = timeline.critical_path().into_iter();
    bars.map(|bar| (bar.logical_id.clone(), bar.started.as_second(), bar.ended.as_second())).collect()
}

/// B follows A and the slower Slow; C fails after B, so D is never started.
fn failed_run() -> [Segment; 1] {
    let (a, slow, b) = (intent(1, "A", &[]), intent(2, "Slow", &[]), intent(3, "B", &[1, 2]));
    let (c, d) = (intent(4, "C", &[3]), intent(5, "D", &[4]));
    journal(vec![
        (1, Event::Intent(a.clone())),
        (1, Event::Intent(slow.clone())),
        (1, Event::Intent(b.clone())),
        (2, done(&a, Some(1))),
        (5, done(&slow, Some(1))),
        (5, Event::Intent(c.clone())),
        (6, Event::Restated(b.clone())),
        (8, done(&b, Some(6))),
        (8, Event::Intent(d)),
        (9, c.failed(Outcome::Rejected, "no")),
        (9, Event::Withdrawn { generation: Generation(5) }),
    ])
}

#[test]
fn an_intent_is_told_once_when_its_work_began_and_never_if_it_was_withdrawn() {
    let mut records = Vec::new();
    replay(&failed_run(), |record, _| records.push(record.clone())).unwrap();
    let tell = |record: &Record| match &record.event {
        Event::Intent(it) | Event::Restated(it) => {
            Some(format!("{}@{}", it.placement.logical_id, record.at.as_second()))
        }
        Event::Done(done) => Some(format!("/{}", done.logical_id)),
        Event::Failed(failed) => Some(format!("!{}", failed.logical_id)),
        _ => None,
    };
    let told: Vec<_> = as_worked(records).iter().filter_map(tell).collect();
    assert_eq!(told.join(" "), "A@1 Slow@1 /A /Slow B@6 /B C@8 !C");
    let runs = history::entries(&failed_run()).unwrap();
    assert_eq!(runs[0].changes.keys().collect::<Vec<_>>(), ["A", "B", "C", "Slow"]);
}

#[test]
fn the_critical_path_takes_the_dependency_that_ended_last() {
    assert_eq!(path(&failed_run(), 0), [("Slow".into(), 1, 5), ("B".into(), 6, 8), ("C".into(), 8, 9)]);
}

#[test]
fn the_attempts_at_a_create_are_one_bar() {
    let (first, second) = (intent(1, "A", &[]), intent(2, "A", &[]));
    let segments = journal(vec![
        (1, Event::Intent(first.clone())),
        (2, first.failed(Outcome::Rejected, "busy")),
        (4, Event::Intent(second.clone())),
        (5, done(&second, None)),
    ]);
    let bars = Timeline::of(&segments, |_| true).unwrap().bars;
    let bars: Vec<_> = bars.iter().map(|bar| (bar.started, bar.ended, bar.attempts, bar.result)).collect();
    assert_eq!(bars, [(at(1), at(5), 2, Fate::Done)]);
}

#[test]
fn the_path_leads_through_unchanged_resources_and_on_into_the_cleanup() {
    let made =
        [intent(1, "A", &[]), intent(2, "B", &[1]), intent(3, "C", &[2]), intent(4, "X", &[]), intent(5, "Y", &[4])];
    let mut events: Vec<_> = made.iter().flat_map(|it| [(1, Event::Intent(it.clone())), (1, done(it, None))]).collect();
    events.extend([(1, Event::Committed(closing(1))), (10, began(RunKind::Deploy, json!(2)))]);
    let work = |index: usize, operation, from| {
        let intent = changed(&made[index], operation);
        [(from, Event::Intent(intent.clone())), (from + 1, done(&intent, None))]
    };
    events.extend([work(0, Operation::Update, 11), work(2, Operation::Update, 12)].concat());
    let disposals = [4, 5].map(|generation| (Generation(generation), Disposal::Delete)).into();
    events.push((13, Event::Committed(Closing { disposals, ..closing(2) })));
    events.extend([work(4, Operation::Delete, 14), work(3, Operation::Delete, 15)].concat());
    let expected = [("A", 11, 12), ("C", 12, 13), ("Y", 14, 15), ("X", 15, 16)];
    assert_eq!(path(&journal(events), 10), expected.map(|(id, from, to)| (id.to_owned(), from, to)));
}
