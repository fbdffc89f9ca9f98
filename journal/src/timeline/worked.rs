//! Records in the order of the work, where the journal has them in the order of its writes.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::event::{Event, Intent, Operation};
use crate::object::Generation;
use crate::record::Record;

/// Leaves out the intents that were withdrawn, and gives one that was journaled ahead the time and the place at which
/// its work began. A restated intent appears once, in its full form.
pub fn as_worked(records: Vec<Record>) -> Vec<Record> {
    let times: Vec<Timestamp> = records.iter().map(|record| record.at).collect();
    // Each with the place of the record that it is to stand before.
    let mut kept: BTreeMap<usize, (usize, Record)> = BTreeMap::new();
    let (mut open, mut turns) = (BTreeMap::new(), Turns::default());
    for (place, record) in records.into_iter().enumerate() {
        let (generation, started) = match &record.event {
            Event::Intent(intent) => {
                open.insert(intent.generation, place);
                kept.insert(place, (place, record));
                continue;
            }
            Event::Withdrawn { generation } => {
                open.remove(generation).and_then(|intent| kept.remove(&intent));
                continue;
            }
            Event::Restated(full) => {
                if let Some((_, early)) = open.get(&full.generation).and_then(|intent| kept.get_mut(intent)) {
                    (early.event, early.at) = (Event::Intent(full.clone()), record.at);
                }
                continue;
            }
            Event::Done(done) => (Some(&done.generation), done.started),
            Event::Failed(failed) => (Some(&failed.generation), None),
            Event::Found { generation, .. } => (Some(generation), None),
            _ => (None, None),
        };
        if let Some(first) = generation.and_then(|generation| open.remove(generation))
            && let Some((before, Record { at, event: Event::Intent(intent), .. })) = kept.get_mut(&first)
        {
            // A failure does not say when its work began, but that was not before its turn.
            *at = started.or_else(|| turns.of(intent)).map_or(*at, |started| started.max(*at)).min(record.at);
            if *at > times[first] {
                *before = first + times[first..place].partition_point(|time| time <= at);
            }
        }
        turns.note(&record);
        kept.insert(place, (place, record));
    }
    let mut kept: Vec<_> = kept.into_iter().collect();
    kept.sort_by_key(|(place, (before, record))| (*before, place == before, record.at));
    kept.into_iter().map(|(_, (_, record))| record).collect()
}

#[derive(Default)]
struct Turns {
    written: BTreeMap<Generation, Timestamp>,
    /// When the last of an object's dependents was deleted.
    freed: BTreeMap<Generation, Timestamp>,
}

impl Turns {
    fn note(&mut self, record: &Record) {
        let Event::Done(done) = &record.event else { return };
        if done.operation == Operation::Delete {
            let dependencies = done.previous_state.iter().flat_map(|object| &object.placement.dependencies);
            self.freed.extend(dependencies.map(|dependency| (dependency.on, record.at)));
        } else {
            self.written.insert(done.generation, record.at);
        }
    }

    /// When the last thing that `intent` waits for was done.
    fn of(&self, intent: &Intent) -> Option<Timestamp> {
        if intent.operation == Operation::Delete {
            return self.freed.get(&intent.generation).copied();
        }
        intent.placement.dependencies.iter().filter_map(|dependency| self.written.get(&dependency.on)).max().copied()
    }
}
