//! When a run worked on what, and which chain of that work its length hung on. From journal records alone.

mod path;
mod worked;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use self::worked::as_worked;
use crate::error::Error;
use crate::event::{ChangeType, Event, Intent, Operation, Outcome, RunKind};
use crate::object::{Generation, Placement};
use crate::record::{Record, Segment, replay};

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// The records that divide the work into phases.
    pub marks: Vec<Mark>,
    /// In the order in which they started.
    pub bars: Vec<Bar>,
    /// What each object depends on, whether it was worked on or not.
    dependencies: BTreeMap<Generation, Vec<Generation>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub at: Timestamp,
    pub milestone: Milestone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    Began(RunKind),
    Applied,
    Committed,
    RolledBack,
}

/// One operation on one resource, with all its attempts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bar {
    /// Of the last attempt.
    pub generation: Generation,
    pub logical_id: String,
    pub resource_type: String,
    pub operation: Operation,
    pub change_type: ChangeType,
    /// How many marks come before it.
    pub phase: usize,
    pub started: Timestamp,
    /// The time of its last record.
    pub ended: Timestamp,
    pub attempts: u32,
    pub result: Fate,
    dependencies: Vec<Generation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Done,
    Failed,
    Unknown,
}

impl Timeline {
    /// Of the `wanted` records: for one run, those from its [number](crate::history::Entry::sequence) to the next run's.
    pub fn of(segments: &[Segment], wanted: impl Fn(&Record) -> bool) -> Result<Self, Error> {
        let (mut timeline, mut records) = (Self::default(), Vec::new());
        replay(segments, |record, state| {
            if !wanted(record) || matches!(record.event, Event::Checkpoint(_)) {
                return;
            }
            if matches!(record.event, Event::Began(_)) {
                let objects = state.objects.iter();
                timeline
                    .dependencies
                    .extend(objects.map(|(generation, it)| (*generation, dependencies(&it.placement))));
            }
            records.push(record.clone());
        })?;
        let mut bars = Index::default();
        for record in as_worked(records) {
            timeline.note(&record, &mut bars);
        }
        Ok(timeline)
    }

    fn note(&mut self, record: &Record, index: &mut Index) {
        let at = record.at;
        let mut end = |generation, result| {
            if let Some(&bar) = index.by_generation.get(generation) {
                (self.bars[bar].ended, self.bars[bar].result) = (at, result);
            }
        };
        let milestone = match &record.event {
            Event::Began(began) => Milestone::Began(began.kind),
            Event::Applied(_) | Event::Prepared(_) => Milestone::Applied,
            Event::Committed(_) => Milestone::Committed,
            Event::RolledBack(_) => Milestone::RolledBack,
            Event::Intent(intent) => return self.start(intent, at, index),
            Event::Done(done) => return end(&done.generation, Fate::Done),
            Event::Failed(failed) if failed.outcome == Outcome::Unknown => {
                return end(&failed.generation, Fate::Unknown);
            }
            Event::Failed(failed) => return end(&failed.generation, Fate::Failed),
            Event::Found { generation, .. } => return end(generation, Fate::Failed),
            Event::Placed { generation, placement } => {
                return drop(self.dependencies.insert(*generation, dependencies(placement)));
            }
            _ => return,
        };
        self.marks.push(Mark { at, milestone });
        *index = Index::default();
    }

    fn start(&mut self, intent: &Intent, at: Timestamp, index: &mut Index) {
        let (generation, operation, id) = (intent.generation, intent.operation, &intent.placement.logical_id);
        // Each attempt to create has a generation of its own.
        let earlier = match operation {
            Operation::Create => index.creates.get(id),
            _ => index.by_generation.get(&generation),
        };
        let is_retried = |bar: &usize| self.bars[*bar].operation == operation && self.bars[*bar].result != Fate::Done;
        let place = earlier.copied().filter(is_retried).unwrap_or(self.bars.len());
        match self.bars.get_mut(place) {
            Some(bar) => (bar.generation, bar.attempts, bar.result) = (generation, bar.attempts + 1, Fate::Unknown),
            None => self.bars.push(Bar {
                generation,
                logical_id: id.clone(),
                resource_type: intent.resource_type.clone(),
                operation,
                change_type: intent.change_type,
                phase: self.marks.len(),
                started: at,
                ended: at,
                attempts: 1,
                result: Fate::Unknown,
                dependencies: dependencies(&intent.placement),
            }),
        }
        index.by_generation.insert(generation, place);
        if operation == Operation::Create {
            index.creates.insert(id.clone(), place);
        }
    }
}

/// The latest bars of the current phase.
#[derive(Default)]
struct Index {
    by_generation: BTreeMap<Generation, usize>,
    creates: BTreeMap<String, usize>,
}

fn dependencies(placement: &Placement) -> Vec<Generation> {
    placement.dependencies.iter().map(|dependency| dependency.on).collect()
}
