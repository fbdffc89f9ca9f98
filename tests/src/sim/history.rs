//! The life of one stack: commands in bad weather, then a calm in which everything must come right.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use backstay_engine::plan::{Move, Selection};
use backstay_engine::progress::Report;
use backstay_engine::provider::ownership::STACK_TAG;
use backstay_engine::session::retry::{LANDING_WINDOW, READ_LAG};
use backstay_engine::session::{Error, ErrorKind};
use backstay_journal::{Condition, Disposal, Object, Operation, Policy, Tags};
use tokio::time::{sleep, sleep_until};

use super::account::PROPAGATION;
use super::audit::resource_of;
use super::edit::{Edit, free_id};
use super::meddling::Meddling;
use super::verdict::{Verdict, require};
use super::{Call, Command, Deploy, Design, Kind, Mix, Owner, Sim, Weather};

#[derive(Clone, Debug)]
pub struct History {
    pub(super) kinds: Vec<Kind>,
    /// The first template. Most histories start with it deployed.
    pub(super) first: Vec<Edit>,
    pub(super) steps: Vec<Step>,
    pub(super) mix: Mix,
    pub(super) calm: Calm,
    /// What is done by hand once the calm has come.
    pub(super) meddlings: Vec<Meddling>,
    pub(super) seed: u64,
    /// The journal is in object storage, and each runner has a clock of its own.
    pub(super) is_remote: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub act: Act,
    /// Whether the history's mix of faults applies.
    pub stormy: bool,
    pub weather: Weather,
    /// Someone else first makes a resource of this kind and name, perhaps from a stack of their own.
    pub stranger: Option<(usize, &'static str, bool)>,
    /// Seconds until the next command.
    pub pause: u64,
}

#[derive(Clone, Debug)]
pub(super) enum Act {
    Deploy(Vec<Edit>, Deploy),
    Rollback { uncommitted: bool, allow_data_loss: bool },
    RollbackTo { at: usize, allow_data_loss: bool },
    Commit,
    Destroy,
    Move(usize),
    Protect(Option<usize>),
}

/// The first command once the faults have stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Calm {
    Deploy,
    Rollback,
    Destroy,
}

impl History {
    /// Stops at the first violation, which `sim` then holds.
    pub async fn play(&self, sim: &Sim) {
        let mut design = Design::default();
        self.edit(&mut design, &self.first, sim);
        if !self.seed.is_multiple_of(4) {
            sim.run(
                &Command::Deploy(design.clone(), Deploy::default()),
                Weather { seed: self.seed, ..Weather::default() },
            )
            .await;
        }
        for step in &self.steps {
            if sim.violation().is_some() {
                return;
            }
            if let Some((kind, name, tagged)) = step.stranger {
                intrude(sim, self.kind(kind), name, tagged).await;
            }
            let command = self.command(&step.act, &mut design, sim);
            let mix = if step.stormy { self.mix } else { Mix::default() };
            sim.run(&command, Weather { seed: self.seed, mix, ..step.weather }).await;
            // What has just been let go of may be too new for a read to see, like a stranger's.
            let released = sim.world().account.resources.values().any(|resource| resource.owner == Owner::Released);
            sleep(Duration::from_secs(step.pause).max(if released { READ_LAG } else { Duration::ZERO })).await;
        }
        if sim.violation().is_none() {
            let verdict = self.end(sim, &design).await;
            sim.world().judge(verdict);
        }
    }

    async fn end(&self, sim: &Sim, design: &Design) -> Verdict {
        converge(sim, design, self.calm).await?;
        self.meddle(sim).await?;
        leave_nothing(sim).await
    }

    pub(super) fn kind(&self, index: usize) -> Kind {
        self.kinds[index % self.kinds.len()]
    }

    fn command(&self, act: &Act, design: &mut Design, sim: &Sim) -> Command {
        let id = |at: usize| design.nodes[at % design.nodes.len()].id.clone();
        match act {
            Act::Deploy(edits, options) => {
                self.edit(design, edits, sim);
                let says_so = edits.iter().any(|edit| matches!(edit, Edit::Rename(at) if at % 3 != 0));
                let moves = if says_so { renames(&sim.world().audit().committed, design) } else { Vec::new() };
                Command::Deploy(design.clone(), Deploy { moves, ..options.clone() })
            }
            &Act::Rollback { uncommitted, allow_data_loss } => {
                Command::Rollback { uncommitted, allow_data_loss, orphans: BTreeSet::new() }
            }
            &Act::RollbackTo { at, allow_data_loss } => {
                let earlier = sim.state().committed.number.saturating_sub(1).max(1);
                Command::RollbackTo { revision: 1 + at as u64 % earlier, allow_data_loss }
            }
            Act::Commit => Command::Commit,
            Act::Destroy => Command::Destroy,
            Act::Move(at) => {
                let (from, to) = (id(*at), free_id(design, *at));
                design.rename(&from, &to);
                Command::Move { from, to }
            }
            Act::Protect(at) => Command::Protect(at.map(id), true),
        }
    }

    pub(super) fn edit(&self, design: &mut Design, edits: &[Edit], sim: &Sim) {
        for edit in edits {
            edit.apply(design, &self.kinds, &sim.world().audit().committed);
        }
    }
}

/// Pairs the logical ids that went with those that came, rightly or not.
fn renames(before: &Design, after: &Design) -> Vec<Move> {
    let removed = before.nodes.iter().filter(|node| after.node(&node.id).is_none());
    let added = after.nodes.iter().filter(|node| before.node(&node.id).is_none());
    removed.zip(added).map(|(old, new)| Move { from: old.id.clone(), to: new.id.clone() }).collect()
}

/// Someone else makes a resource, unless nothing could then tell it from the stack's own.
async fn intrude(sim: &Sim, kind: Kind, name: &str, tagged: bool) {
    // Calls that are under way cannot be called back, whoever gets to the name before they land.
    sleep(LANDING_WINDOW).await;
    {
        let mut world = sim.world();
        let state = &world.audit().state;
        let of_space = |type_name: &str| Kind::of(type_name).is_some_and(|other| other.space() == kind.space());
        let unmarked = |it: &&Arc<Object>| !kind.is_taggable() || it.condition == Condition::Broken;
        let mut unmarked = state.objects.values().filter(|it| of_space(&it.resource_type)).filter(unmarked);
        let in_doubt = unmarked.any(|it| resource_of(&world.account, it).is_none())
            || (!kind.is_taggable() && state.open.values().any(|open| of_space(&open.intent.resource_type)));
        if kind.is_slot() || in_doubt {
            return;
        }
        let tags = if tagged { Tags::from([(STACK_TAG.to_owned(), "other".to_owned())]) } else { Tags::new() };
        let planted = world.account.plant(kind, name, &tags);
        if planted.owner == Owner::Stranger {
            world.tally.count("stranger");
            world.log(format_args!("a stranger has {}", planted.address()));
        }
    }
    // Nor can a read see what is newer than its lag.
    sleep(READ_LAG).await;
}

/// Waits until every call has landed, and every role can be seen.
pub(super) async fn quiet(sim: &Sim) {
    let quiet_at = sim.world().quiet_at();
    if let Some(quiet_at) = quiet_at {
        sleep_until(quiet_at).await;
    }
    // A role is waited for only by the run that makes it.
    if sim.world().account.resources.values().any(|resource| resource.kind == Kind::Role) {
        sleep(PROPAGATION).await;
    }
}

/// Once the faults stop, one command must do all that it is asked.
async fn converge(sim: &Sim, design: &Design, calm: Calm) -> Verdict {
    quiet(sim).await;
    let options = Deploy { allow_data_loss: true, replace: Selection::all(), ..Deploy::default() };
    lift_protection(sim).await?;
    let calm = if settle_by_hand(sim).await && calm == Calm::Rollback { Calm::Deploy } else { calm };
    let in_window = sim.world().audit().state.window().is_some();
    if in_window && calm != Calm::Rollback {
        succeed(sim, &Command::Commit).await?;
    }
    let command = match calm {
        Calm::Deploy => Command::Deploy(design.clone(), options),
        Calm::Rollback => Command::Rollback { uncommitted: true, allow_data_loss: true, orphans: BTreeSet::new() },
        Calm::Destroy => Command::Destroy,
    };
    if succeed(sim, &command).await? {
        sim.world().tally.count("converged");
        let calls = sim.world().calls.len();
        succeed(sim, &command).await?;
        let world = sim.world();
        let again = world.calls[calls..].iter().find(|(call, ..)| !matches!(call, Call::Find | Call::Read));
        require!(ReplayOnce, again.is_none(), "the same command again makes the call {again:?}");
    }
    if sim.world().audit().state.window().is_some() {
        succeed(sim, &Command::Commit).await?;
    }
    Ok(())
}

async fn leave_nothing(sim: &Sim) -> Verdict {
    // What a destroy retains may hang on something else, which can go once the user has cleared it away.
    for _ in 0..3 {
        // An abandoned create is looked for until it can no longer land.
        if !sim.world().audit().state.suspects.is_empty() {
            sleep(Duration::from_hours(1)).await;
        }
        if !sim.world().audit().state.is_vacant() {
            succeed(sim, &Command::Destroy).await?;
        }
    }
    nothing_is_left(sim).await
}

pub(super) async fn nothing_is_left(sim: &Sim) -> Verdict {
    for (stack, engine) in sim.engines(Weather::default()).iter().enumerate() {
        let folded = backstay_journal::fold(&engine.store.read().await.unwrap_or_default());
        let state = &sim.world().audits[stack].state;
        require!(ReplayOnce, folded.is_ok_and(|folded| folded == *state), "the journal folds to another state");
        require!(Converges, state.is_vacant(), "`{}` cannot be destroyed", engine.stack_name);
    }
    let world = sim.world();
    let left = world.account.resources.values().find(|resource| resource.owner == Owner::Stack);
    require!(NoLeak, left.is_none(), "{:?} outlives its stack", left.map(super::Resource::address));
    Ok(())
}

async fn lift_protection(sim: &Sim) -> Verdict {
    let state = sim.state();
    let ids = state.protection.keys().cloned().map(Some);
    for id in ids.chain(state.stack_protected.then_some(None)) {
        succeed(sim, &Command::Protect(id, false)).await?;
    }
    Ok(())
}

/// Does what the engine asks of the user where no method can decide a create: delete it, and orphan it. Says whether
/// that was needed.
pub(super) async fn settle_by_hand(sim: &Sim) -> bool {
    let state = sim.state();
    let undecidable = |intent: &&backstay_journal::Intent| {
        intent.operation == Operation::Create && Kind::of(&intent.resource_type) == Some(Kind::AccessKey)
    };
    let lost: Vec<_> = state.open.values().map(|open| &*open.intent).filter(undecidable).collect();
    if lost.is_empty() {
        return false;
    }
    let orphans = lost.iter().map(|intent| intent.placement.logical_id.clone()).collect();
    sim.world().account.purge(|resource| lost.iter().any(|intent| intent.token == resource.token));
    sim.world().tally.count("settled by hand");
    // What reads an orphan may not come back. The command after this one must succeed all the same.
    sim.run(&Command::Rollback { uncommitted: true, allow_data_loss: true, orphans }, Weather::default()).await;
    true
}

/// Runs a command in calm weather, in an account that holds nothing but the stack. Only something that the template
/// asked to keep may stand in its way. Says whether it did all of its work.
async fn succeed(sim: &Sim, command: &Command) -> Result<bool, super::Violation> {
    sim.world().account.purge(|resource| resource.owner != Owner::Stack);
    prevail(sim, command).await
}

/// The same, in the account as it is.
pub(super) async fn prevail(sim: &Sim, command: &Command) -> Result<bool, super::Violation> {
    sim.world().account.obstacles.clear();
    let outcome = sim.run(command, Weather::default()).await;
    sim.violation().map_or(Ok(()), Err)?;
    let done = outcome.as_ref().is_some_and(|outcome| outcome.as_ref().is_ok_and(|report| report.pending.is_empty()));
    let excused = done || outcome.as_ref().is_some_and(|outcome| is_excused(sim, command, outcome));
    require!(
        Converges,
        excused,
        "with no fault, the command ends in {:?}",
        outcome.map(|it| it.map(|it| it.pending_summary()).map_err(|it| it.to_string()))
    );
    Ok(done)
}

fn is_excused(sim: &Sim, command: &Command, outcome: &Result<Report, Error>) -> bool {
    let mut world = sim.world();
    world.tally.count("held back by a policy");
    let state = &world.audit().state;
    let kept = |generation| state.disposals.get(generation) == Some(&Disposal::Keep);
    if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Refused) {
        let mut recorded =
            state.objects.values().flat_map(|it| [it.placement.deletion_policy, it.placement.update_replace_policy]);
        let declared =
            matches!(command, Command::Deploy(design, _) if design.nodes.iter().any(|it| it.replace_policy.is_some()));
        let retains = declared || recorded.any(|policy| policy != Policy::Delete) || state.objects.keys().any(kept);
        return retains && *command != Command::Destroy;
    }
    // An orphan stays as it is until a deploy or a destroy, and so does what it reads.
    let mut read = state.current.keys().filter_map(|id| state.serving(id)).flat_map(|it| &it.placement.dependencies);
    let holds_back = read.any(|read| state.pending_deletes().any(|(object, _)| object.generation == read.on));
    if holds_back && outcome.is_ok() && matches!(command, Command::Rollback { .. }) {
        return true;
    }
    // A plan cannot refuse a replacement that may not come, so one that would need a retained name fails at apply.
    let mut planned = world.audit().command.previews.iter().take(1).flat_map(|preview| &preview.changes);
    let may_collide = planned.any(|it| !it.certain && it.disposal.is_some_and(|disposal| !disposal.deletes()));
    if may_collide && outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::RolledBack) {
        return true;
    }
    let held = state
        .objects
        .values()
        .filter(|object| kept(&object.generation))
        .filter_map(|it| resource_of(&world.account, it));
    let released = world.account.resources.values().filter(|resource| resource.owner == Owner::Released);
    held.chain(released).any(|resource| world.account.obstacles.contains(&resource.serial))
}
