//! The critical path: back from what ended last, each time to the last thing that it had to wait for.

use std::collections::{BTreeMap, BTreeSet};

use super::{Bar, Timeline};
use crate::event::Operation;
use crate::object::Generation;

impl Timeline {
    /// The chain of each phase, in the order in which it was worked through.
    pub fn critical_path(&self) -> Vec<&Bar> {
        self.bars.chunk_by(|one, next| one.phase == next.phase).flat_map(|bars| self.chain(bars)).collect()
    }

    fn chain<'a>(&self, bars: &'a [Bar]) -> Vec<&'a Bar> {
        let phase = Phase::new(bars);
        let last = |among: &mut dyn Iterator<Item = usize>| among.max_by_key(|&bar| (bars[bar].ended, bar));
        // Only what started earlier counts, so this ends whatever the clock did.
        let before = |&bar: &usize| {
            let awaited = phase.awaited_by(&bars[bar], &self.dependencies).into_iter();
            last(&mut awaited.filter(|&other| other < bar && bars[other].ended <= bars[bar].started))
        };
        let mut chain: Vec<_> = std::iter::successors(last(&mut (0..bars.len())), before).map(|it| &bars[it]).collect();
        chain.reverse();
        chain
    }
}

/// The places of one phase's bars.
#[derive(Default)]
struct Phase<'a> {
    writes: BTreeMap<Generation, usize>,
    /// The deletes of what depended on each object.
    dependents: BTreeMap<Generation, Vec<usize>>,
    by_id: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Phase<'a> {
    fn new(bars: &'a [Bar]) -> Self {
        let mut phase = Self::default();
        for (place, bar) in bars.iter().enumerate() {
            phase.by_id.entry(&bar.logical_id).or_default().push(place);
            if bar.operation == Operation::Delete {
                bar.dependencies.iter().for_each(|on| phase.dependents.entry(*on).or_default().push(place));
            } else {
                phase.writes.insert(bar.generation, place);
            }
        }
        phase
    }

    /// A delete waits for its dependents, and a write for its dependencies, through those that stay as they are.
    fn awaited_by(&self, bar: &Bar, dependencies: &BTreeMap<Generation, Vec<Generation>>) -> Vec<usize> {
        let mut awaited = self.by_id.get(bar.logical_id.as_str()).cloned().unwrap_or_default();
        if bar.operation == Operation::Delete {
            awaited.extend(self.dependents.get(&bar.generation).into_iter().flatten());
            return awaited;
        }
        let (mut open, mut seen) = (bar.dependencies.clone(), BTreeSet::new());
        while let Some(generation) = open.pop() {
            match self.writes.get(&generation) {
                Some(&write) => awaited.push(write),
                None if seen.insert(generation) => open.extend(dependencies.get(&generation).into_iter().flatten()),
                None => {}
            }
        }
        awaited
    }
}
