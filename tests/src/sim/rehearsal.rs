//! A dry run, and whether the run that follows it bears it out.

use backstay_engine::progress::Preview;
use backstay_engine::session::{Error, ErrorKind};
use backstay_journal::Condition;

use super::command::dry_run;
use super::runner::{Reports, STACKS};
use super::verdict::{Verdict, require};
use super::{Order, Sim, Weather, World};

const WANTS_CONSENT: &str = "this would lose the data";

pub(super) struct Rehearsal {
    outcome: Result<Vec<Preview>, Error>,
    wrote: bool,
    /// No call was on its way, and no outcome was unknown, which only a run looks up.
    knew_all: bool,
}

impl Rehearsal {
    pub async fn of(sim: &Sim, order: &Order) -> Self {
        let engines = sim.engines(Weather::default());
        let writes = sim.world().writes();
        let is_known = |(stack, _): &(usize, _)| {
            let state = &sim.world().audits[*stack].state;
            let may_be_gone = state.objects.values().any(|object| object.condition == Condition::Partial);
            state.open.is_empty() && state.suspects.is_empty() && !may_be_gone
        };
        let knew_all = order.iter().all(is_known) && sim.world().quiet_at().is_none();
        let outcome = dry_run(&engines, order).await;
        let mut world = sim.world();
        world.log(format_args!("  dry run: {:?}", outcome.as_ref().map(|_| ()).map_err(Error::to_string)));
        Self { outcome, wrote: world.process.touched_store || world.writes() > writes, knew_all }
    }

    /// What the run did once it had met a fault says nothing about the dry run.
    pub fn compare(&self, world: &mut World, order: &Order, run: Option<&Reports>) -> Verdict {
        require!(DryRunIsTrue, !self.wrote, "a dry run writes, or takes a lock");
        world.tally.count("dry run");
        if !self.knew_all {
            return Ok(());
        }
        let is_group = order.len() > 1;
        let is_held = matches!(run, Some(Err(error)) if error.kind() == ErrorKind::Held);
        let is_undisturbed = run.is_some() && !world.process.disturbed && !is_held;
        if is_undisturbed || world.audits.iter().any(|audit| audit.command.planned_in_calm) {
            world.tally.count("dry run compared");
        }
        let dry_refusal = self.outcome.as_ref().err().map(Error::to_string);
        if let Some(outcome) = run.filter(|_| is_undisturbed) {
            let refusal = match outcome {
                Err(error @ Error::Refused(_)) => Some(error.to_string()).filter(|it| !it.contains(WANTS_CONSENT)),
                _ => None,
            };
            require!(DryRunIsTrue, refusal == dry_refusal, "the run refuses {refusal:?}, the dry run {dry_refusal:?}");
            if refusal.is_some() {
                world.tally.count(if is_group {
                    "group: dry run's refusal compared"
                } else {
                    "dry run's refusal compared"
                });
            }
        }
        for (place, (stack, _)) in order.iter().enumerate() {
            let command = &world.audits[*stack].command;
            let Some(shown) = command.previews.first().filter(|_| command.planned_in_calm).map(gist) else { continue };
            let foreseen = self.outcome.as_ref().ok().map(|previews| gist(&previews[place]));
            let name = STACKS[*stack];
            require!(
                DryRunIsTrue,
                foreseen.as_ref() == Some(&shown),
                "`{name}` plans {shown}, its dry run {foreseen:?}"
            );
            world.tally.count(if is_group { "group: dry run's plan compared" } else { "dry run's plan compared" });
        }
        Ok(())
    }
}

/// All but the notes, in which a dry run says what it is.
fn gist(preview: &Preview) -> String {
    format!("{:?}", Preview { notes: Vec::new(), ..preview.clone() })
}
