//! Which stacks began together. It goes by the commands that were given, and never by the group that the engine records.

use std::collections::BTreeMap;

use backstay_journal::{Event, RunKind, State};

use super::World;
use super::runner::STACKS;
use super::verdict::{Verdict, require};
use super::world::is_undoing;

/// A cohort is known by the last command in which one of its stacks began a run.
#[derive(Default)]
pub(super) struct Cohorts {
    command: u64,
    /// Of each stack whose run has not ended.
    open: BTreeMap<usize, u64>,
    /// Whether the first of its stacks to end was committed.
    committed: BTreeMap<u64, bool>,
}

impl Cohorts {
    pub fn next_command(&mut self) {
        self.command += 1;
    }

    /// The stacks of its cohort whose run has not ended, itself among them.
    pub fn mates(&self, stack: usize) -> Vec<usize> {
        let own = self.open.get(&stack);
        self.open.iter().filter(|(_, cohort)| Some(*cohort) == own).map(|(mate, _)| *mate).collect()
    }

    /// A stack whose run is taken up brings its mates along.
    fn begin(&mut self, stack: usize) {
        for mate in self.mates(stack).into_iter().chain([stack]) {
            self.open.insert(mate, self.command);
        }
    }

    /// How the first of its cohort ended, if that was another stack.
    fn end(&mut self, stack: usize, committed: bool) -> Option<bool> {
        self.committed.insert(self.open.remove(&stack)?, committed)
    }

    /// Whether others of its cohort have been committed, or undone.
    pub fn fate(&self, stack: usize) -> Option<bool> {
        self.committed.get(self.open.get(&stack)?).copied()
    }
}

impl World {
    /// Judges a record that has just been folded.
    pub(super) fn follow_cohort(&mut self, stack: usize, event: &Event, had_window: bool) -> Verdict {
        let name = STACKS[stack];
        let audit = &self.audits[stack];
        let commits = matches!(event, Event::Committed(_));
        if had_window && audit.state.window().is_none() && !commits && !audit.command.gives_up_window {
            let is_unready = |mate: &usize| *mate != stack && self.audits[*mate].state.window().is_none();
            let is_half_open =
                self.cohorts.fate(stack) == Some(false) || self.cohorts.mates(stack).iter().any(is_unready);
            require!(WindowKept, is_half_open, "`{name}` loses its commit window");
            self.tally.count("group: half-open window closed");
        }
        match event {
            Event::Began(began) if began.kind != RunKind::Rollback => {
                // A deploy may take up a rollback that was cut short, but never a commit.
                let is_decided = self.cohorts.fate(stack) == Some(true);
                require!(EndsTogether, !is_decided, "`{name}` goes on with a run that others have committed");
                self.cohorts.begin(stack);
            }
            Event::Committed(_) | Event::RolledBack(_) => {
                let Some(other) = self.cohorts.end(stack, commits) else { return Ok(()) };
                let [own, other] = [commits, other].map(|it| if it { "committed" } else { "undone" });
                require!(EndsTogether, own == other, "`{name}` is {own}, and a stack that began with it was {other}");
                self.tally.count(if commits { "group: commit" } else { "group: rollback" });
            }
            _ => {}
        }
        Ok(())
    }

    /// Counts where in a group's ending the process has died.
    pub(super) fn count_split_cohorts(&mut self) {
        for audit in self.audits.iter().filter(|audit| audit.state.run.is_some()) {
            let mates = self.cohorts.mates(audit.stack);
            let lacks_window = |mate: &usize| self.audits[*mate].state.window().is_none();
            let state: &State = &audit.state;
            self.tally.count(match self.cohorts.fate(audit.stack) {
                Some(true) => "group: crash after the decision",
                Some(false) => "group: crash between two rollbacks",
                None if mates.len() < 2 => continue,
                None if state.prepared().is_some() && state.window().is_some() => "group: crash in `commit`",
                None if state.prepared().is_some() => "group: crash before the decision",
                None if state.window().is_some() && mates.iter().any(lacks_window) => {
                    "group: crash between two windows"
                }
                None if is_undoing(state) => "group: crash in rollback",
                None => continue,
            });
        }
    }
}
