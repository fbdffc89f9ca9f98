//! The life of one group's list. Its stack declares items inside the group or on their own, a neighbouring stack
//! declares some too, and people add more.

mod checks;
mod provider;

use std::collections::BTreeSet;
use std::fmt;

use backstay_journal::Properties;
use serde_json::Value;

pub(super) use self::provider::{MemberProvider, members};
use super::excuse::sleep_off_lag;
use super::history::{Calm, await_landings, nothing_is_left};
use super::project::{rollback, succeed};
use super::runner::is_tidy;
use super::verdict::{Verdict, require};
use super::{Command, Deploy, Design, Kind, Link, Mix, Node, Sim, Weather};

/// The property of a group that lists its items.
pub(super) const MEMBERS: &str = "Members";
const GROUP: &str = "g";
/// The items that each stack may declare. One is common to both.
const ITEMS: [[&str; 3]; 2] = [["a", "b", "c"], ["c", "d", "e"]];
const PERSONS: [&str; 2] = ["p", "q"];

/// One item in one group's list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub group: String,
    pub item: String,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}", self.group, self.item)
    }
}

pub(super) fn items(group: &Properties) -> impl Iterator<Item = &str> {
    group.get(MEMBERS).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// Where a template declares an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Nowhere,
    Inline,
    Alone,
    /// Alone, under another logical id.
    Renamed,
    Both,
}

#[derive(Clone, Debug)]
pub(super) struct ListHistory {
    pub first: [Side; 3],
    pub steps: Vec<ListStep>,
    pub mix: Mix,
    pub calm: Calm,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub(super) struct ListStep {
    /// The group's own stack is the first.
    pub stack: usize,
    pub act: ListAct,
    /// Which item a person adds first.
    pub by_hand: Option<usize>,
    /// Whether the history's mix of faults applies.
    pub stormy: bool,
    pub weather: Weather,
}

#[derive(Clone, Debug)]
pub(super) enum ListAct {
    Deploy([Side; 3], Deploy),
    Rollback,
    /// To the revision before the last.
    RollbackTo,
    Commit,
    RevertDrift,
}

impl Design {
    /// For the group's own stack, the items a, b and c. For its neighbour, c, d and e, which are never inline.
    pub fn listing(stack: usize, sides: [Side; 3]) -> Self {
        let each = || ITEMS[stack].into_iter().zip(sides);
        let inline: Vec<_> =
            each().filter(|(_, side)| matches!(side, Side::Inline | Side::Both)).map(|it| it.0).collect();
        let first = match stack {
            0 if inline.is_empty() => Node::new("G", Kind::Group).named(GROUP),
            0 => Node::new("G", Kind::Group).named(GROUP).with(MEMBERS, inline),
            _ => Node::new("V", Kind::Volume),
        };
        let members = each().filter(|(_, side)| !matches!(side, Side::Nowhere | Side::Inline)).map(|(item, side)| {
            let id = format!("{}{item}", if side == Side::Renamed { "N" } else { "M" });
            let member = Node::new(&id, Kind::Member).named(item);
            if stack == 0 { member.link(Link::Anchor, "G") } else { member.with("Parent", format!("Group/{GROUP}")) }
        });
        Self { nodes: [first].into_iter().chain(members).collect(), ..Self::default() }
    }
}

impl ListHistory {
    /// Stops at the first violation, which `sim` then holds.
    pub async fn play(&self, sim: &Sim) {
        let verdict = self.live(sim).await;
        sim.world().judge(verdict);
    }

    async fn live(&self, sim: &Sim) -> Verdict {
        let mut designs = [Design::listing(0, self.first), Design::listing(1, [Side::Nowhere; 3])];
        succeed(sim, &[(0, Command::Deploy(designs[0].clone(), Deploy::default()))]).await?;
        for step in &self.steps {
            // A call that is under way cannot be called back for someone who comes to want its item.
            await_landings(sim).await;
            if let Some(item) = step.by_hand {
                sim.world().enlist_by_hand(PERSONS[item % PERSONS.len()]);
            }
            let command = match &step.act {
                ListAct::Deploy(sides, options) => {
                    designs[step.stack] = Design::listing(step.stack, *sides);
                    Command::Deploy(designs[step.stack].clone(), options.clone())
                }
                ListAct::Rollback => rollback(true),
                ListAct::RollbackTo => {
                    let revision = sim.state_of(step.stack).committed.number.saturating_sub(1);
                    Command::RollbackTo { revision, allow_data_loss: true }
                }
                ListAct::Commit => Command::Commit,
                ListAct::RevertDrift => Command::RevertDrift,
            };
            let mix = if step.stormy { self.mix } else { Mix::default() };
            let before = sim.world().audit().committed.clone();
            sim.run_all(&[(step.stack, command)], Weather { seed: self.seed, mix, ..step.weather }).await;
            sim.violation().map_or(Ok(()), Err)?;
            count_moves(sim, &before);
        }
        self.end(sim, designs).await
    }

    async fn end(&self, sim: &Sim, designs: [Design; 2]) -> Verdict {
        await_landings(sim).await;
        for (stack, design) in designs.into_iter().enumerate() {
            if self.calm == Calm::Rollback || sim.state_of(stack).window().is_some() {
                succeed(sim, &[(stack, rollback(true))]).await?;
            }
            if self.calm == Calm::Deploy {
                let is_done = succeed(sim, &[(stack, Command::Deploy(design, Deploy::default()))]).await?;
                require!(Converges, is_done, "with no fault, a deploy leaves deletes pending");
            }
        }
        if (0..2).all(|stack| is_tidy(&sim.state_of(stack))) {
            sleep_off_lag(sim).await;
            checks::drift_is_true(sim).await?;
        }
        for stack in [1, 0] {
            succeed(sim, &[(stack, Command::Destroy)]).await?;
            // An abandoned create is looked for until it can no longer land.
            if !sim.state_of(stack).suspects.is_empty() {
                tokio::time::sleep(std::time::Duration::from_hours(1)).await;
                succeed(sim, &[(stack, Command::Destroy)]).await?;
            }
        }
        nothing_is_left(sim).await
    }
}

/// Counts the items that have changed sides since `before`, for good or until a rollback.
fn count_moves(sim: &Sim, before: &Design) {
    let world = &mut *sim.world();
    let audit = world.audit();
    if !audit.command.began || audit.state.run.is_some() {
        return;
    }
    let is_committed = audit.committed == audit.attempted;
    let inline = |design: &Design| -> BTreeSet<String> {
        design.nodes.iter().flat_map(|node| items(&node.properties)).map(str::to_owned).collect()
    };
    let moves = |from: &Design, to: &Design| {
        (&inline(from) - &inline(to))
            .iter()
            .any(|item| to.nodes.iter().any(|it| Entry::of(&it.properties).item == *item))
    };
    let counts = [
        (moves(before, &audit.attempted), ["list: moved out and rolled back", "list: moved out"]),
        (moves(&audit.attempted, before), ["list: moved in and rolled back", "list: moved in"]),
    ];
    for (_, names) in counts.into_iter().filter(|(has_moved, _)| *has_moved) {
        world.tally.count(names[usize::from(is_committed)]);
    }
}
