//! What people do to a stack at rest behind its back, and the commands that deal with it.

use std::collections::BTreeSet;

use backstay_engine::live::drift::{Scope, Status};
use backstay_engine::plan::Selection;
use backstay_engine::session::retry::READ_LAG;
use backstay_journal::Tags;
use serde_json::Value;
use tokio::time::sleep;

use super::account::Resource;
use super::audit::Served;
use super::edit::{Edit, IDS, free_id};
use super::history::{prevail, quiet, settle_by_hand};
use super::runner::is_tidy;
use super::verdict::{Verdict, require};
use super::{Command, Deploy, Design, Ending, History, Kind, Link, Mix, Node, Sim, Violation, Weather, World};

/// The properties that can be changed by hand.
const EDITABLE: [&str; 2] = ["Size", "Note"];
/// No template has this name, other than to adopt it.
const ADOPTED: &str = "theirs";

#[derive(Clone, Debug)]
pub(super) struct Meddling {
    pub touches: Vec<Touch>,
    pub answer: Answer,
    /// Whether the history's mix of faults applies.
    pub stormy: bool,
    pub weather: Weather,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Touch {
    Size(usize, Option<u8>),
    Note(usize, Option<u8>),
    Delete(usize),
}

#[derive(Clone, Debug)]
pub(super) enum Answer {
    /// `drift --revert`, and perhaps `rollback --to previous` after it.
    Revert {
        regret: bool,
    },
    Accept,
    Deploy(Vec<Edit>, Ending),
    /// Of a resource of this kind, which the template then links to one of the stack's.
    Adopt(usize, (Link, usize), Ending),
}

/// How a command came out, once whatever it left unfinished is rolled back.
struct Ended {
    committed: bool,
    /// No read of its failed, so it knew of every edit.
    saw_all: bool,
}

impl World {
    /// Edits what serves a logical id. The stack is no longer compared with its template after that.
    pub fn edit_by_hand(&mut self, id: &str, property: &str, value: &str) {
        if let Some(resource) = self.serving(id).map(Resource::key).and_then(|it| self.account.resources.get_mut(&it)) {
            resource.properties.insert(property.to_owned(), value.into());
        }
        self.audit_mut().drifted = true;
    }

    /// The same for a delete.
    pub fn delete_by_hand(&mut self, id: &str) {
        let serial = self.serving(id).map(|resource| resource.serial);
        self.account.purge(|resource| Some(resource.serial) == serial);
        self.audit_mut().drifted = true;
    }
}

impl History {
    /// Stops where a policy or an orphan keeps the stack from coming to rest.
    pub(super) async fn meddle(&self, sim: &Sim) -> Verdict {
        for meddling in &self.meddlings {
            quiet(sim).await;
            sleep(READ_LAG).await;
            let design = {
                let world = sim.world();
                let audit = world.audit();
                if !is_tidy(&audit.state) || audit.orphaned || audit.drifted || audit.committed.nodes.is_empty() {
                    return Ok(());
                }
                audit.committed.clone()
            };
            let mix = if meddling.stormy { self.mix } else { Mix::default() };
            let weather = Weather { seed: self.seed, mix, ..meddling.weather };
            let may_delete = matches!(meddling.answer, Answer::Revert { .. } | Answer::Accept);
            let drifted = touch(sim, &design, &meddling.touches, may_delete);
            reports(sim, &drifted).await?;
            match &meddling.answer {
                &Answer::Revert { regret } => revert(sim, weather, regret).await?,
                Answer::Accept => accept(sim, weather, &design).await?,
                Answer::Deploy(edits, ending) => {
                    let mut next = design.clone();
                    self.edit(&mut next, edits, sim);
                    deploy_over(sim, weather, [&design, &next], *ending).await?;
                }
                &Answer::Adopt(kind, link, ending) => {
                    adopt(sim, weather, design, self.kind(kind), link, ending).await?;
                }
            }
            clear(sim).await?;
        }
        Ok(())
    }
}

fn live(sim: &Sim) -> Served {
    let world = sim.world();
    world.audit().state.current.keys().filter_map(|id| Some((id.clone(), world.serving(id)?.clone()))).collect()
}

/// Gives the logical ids that have drifted.
fn touch(sim: &Sim, design: &Design, touches: &[Touch], may_delete: bool) -> BTreeSet<String> {
    let before = live(sim);
    for &touch in touches {
        let (Touch::Size(at, _) | Touch::Note(at, _) | Touch::Delete(at)) = touch;
        let target = before.get(&design.nodes[at % design.nodes.len()].id).filter(|it| it.kind != Kind::AccessKey);
        let Some(target) = target else { continue };
        let world = &mut *sim.world();
        world.log(format_args!("by hand, to {}: {touch:?}", target.address()));
        let resources = &mut world.account.resources;
        let (property, value) = match touch {
            Touch::Size(_, size) => ("Size", size.map(|size| Value::from(size + 10))),
            Touch::Note(_, note) => ("Note", note.map(|note| format!("hand{note}").into())),
            Touch::Delete(_) => {
                if may_delete && !resources.values().any(|it| it.is_anchored_to(target)) {
                    resources.remove(&target.key());
                    world.tally.count("deleted by hand");
                }
                continue;
            }
        };
        let Some(resource) = resources.get_mut(&target.key()) else { continue };
        match value {
            Some(value) => resource.properties.insert(property.to_owned(), value),
            None => resource.properties.shift_remove(property),
        };
        world.tally.count("edited by hand");
    }
    let after = live(sim);
    sim.world().audit_mut().drifted = true;
    before.into_iter().filter(|(id, resource)| after.get(id) != Some(resource)).map(|(id, _)| id).collect()
}

async fn reports(sim: &Sim, drifted: &BTreeSet<String>) -> Verdict {
    let observations =
        backstay_engine::command::drift(&sim.engine(Weather::default()), &sim.state(), &Scope::default()).await;
    let differing = observations.into_iter().filter(|it| matches!(it.status, Status::Drifted(_) | Status::Deleted));
    let reported: BTreeSet<String> = differing.map(|it| it.id).collect();
    require!(DriftIsTrue, reported == *drifted, "drift is reported of {reported:?}, and is in {drifted:?}");
    Ok(())
}

/// `None` if the stack does not come to rest.
async fn weather_out(sim: &Sim, command: &Command, weather: Weather) -> Result<Option<Ended>, Violation> {
    let revision = sim.state().committed.number;
    sim.run(command, weather).await;
    sim.violation().map_or(Ok(()), Err)?;
    let saw_all = !sim.world().process.misread;
    quiet(sim).await;
    let rollback = Command::Rollback { uncommitted: true, allow_data_loss: true, orphans: BTreeSet::new() };
    if settle_by_hand(sim).await || !(is_tidy(&sim.state()) || prevail(sim, &rollback).await?) {
        return Ok(None);
    }
    sleep(READ_LAG).await;
    Ok(Some(Ended { committed: sim.state().committed.number > revision, saw_all }))
}

/// What was changed by hand goes with a resource that is replaced.
fn still_serving(sim: &Sim, mut found: Served) -> Served {
    let now = live(sim);
    found.retain(|id, it| now.get(id).is_some_and(|now| now.serial == it.serial));
    found
}

fn is_restored(sim: &Sim, found: &Served) -> Verdict {
    let now = live(sim);
    for (id, found) in found {
        let [now, found] = [now.get(id), Some(found)].map(|it| EDITABLE.map(|name| it?.properties.get(name)));
        require!(RollbackRestores, now == found, "`{id}` has {now:?}, and the run found {found:?}");
    }
    sim.world().tally.count("hand edits restored");
    Ok(())
}

async fn revert(sim: &Sim, weather: Weather, regret: bool) -> Verdict {
    let (found, revision) = (live(sim), sim.state().committed.number);
    match weather_out(sim, &Command::RevertDrift, weather).await? {
        Some(Ended { saw_all: true, committed: false }) => is_restored(sim, &found),
        Some(Ended { saw_all: true, committed: true }) => {
            sim.world().tally.count("drift reverted");
            reports(sim, &BTreeSet::new()).await?;
            let kept = still_serving(sim, found);
            if regret && prevail(sim, &Command::RollbackTo { revision, allow_data_loss: true }).await? {
                is_restored(sim, &kept)?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

async fn accept(sim: &Sim, weather: Weather, design: &Design) -> Verdict {
    let found = sim.world().account.resources.clone();
    let Some(ended) = weather_out(sim, &Command::AcceptDrift, weather).await? else { return Ok(()) };
    require!(WithinPlan, sim.world().account.resources == found, "accepting drift changes the cloud");
    if ended.committed && ended.saw_all {
        sim.world().tally.count("drift accepted");
        let (mut gone, live) = (sim.state().current, live(sim));
        gone.retain(|id, _| !live.contains_key(id));
        reports(sim, &gone.into_keys().collect()).await?;
    }
    // Until the template is edited, a deploy puts its values back.
    let options = Deploy { refresh: true, ..consenting(Ending::Commit) };
    let deployed = prevail(sim, &Command::Deploy(design.clone(), options)).await?;
    sim.world().audit_mut().orphaned |= !deployed;
    Ok(())
}

async fn deploy_over(sim: &Sim, weather: Weather, [old, new]: [&Design; 2], ending: Ending) -> Verdict {
    let found = live(sim);
    sim.world().audit_mut().meant_to_delete.clear();
    let ended = weather_out(sim, &Command::Deploy(new.clone(), consenting(ending)), weather).await?;
    let Some(Ended { committed, saw_all: true }) = ended else { return Ok(()) };
    // What a run has tried to delete first comes back as its record has it, and so may its readers.
    let (now, mut kept) = (live(sim), still_serving(sim, found));
    let meant = sim.world().audit().meant_to_delete.clone();
    let reads_one = |id: &str| old.node(id).is_some_and(|node| node.links.iter().any(|(_, to)| meant.contains(to)));
    kept.retain(|id, _| !meant.contains(id) && (committed || !reads_one(id)));
    if !committed {
        return is_restored(sim, &kept);
    }
    for ((id, found), name) in kept.iter().flat_map(|each| EDITABLE.map(|name| (each, name))) {
        let [was, is] = [old, new].map(|design| design.node(id).and_then(|node| node.properties.get(name)));
        let (actual, expected) =
            (now[id].properties.get(name), if was == is { found.properties.get(name) } else { is });
        require!(CommitMatches, actual == expected, "the {name} of `{id}` is {actual:?}, not {expected:?}");
    }
    sim.world().tally.count("deployed over hand edits");
    Ok(())
}

async fn adopt(
    sim: &Sim,
    weather: Weather,
    mut design: Design,
    kind: Kind,
    link: (Link, usize),
    ending: Ending,
) -> Verdict {
    let is_taken = sim.world().account.resources.values().any(|resource| resource.id == ADOPTED);
    if !kind.is_named() || is_taken || design.nodes.len() == IDS.len() {
        return Ok(());
    }
    let theirs = {
        let account = &mut sim.world().account;
        let mut theirs = account.plant(kind, ADOPTED, &Tags::new());
        theirs.properties.insert("Size".to_owned(), 7.into());
        account.resources.insert(theirs.key(), theirs.clone());
        theirs
    };
    let (id, to) = (free_id(&design, 0), design.nodes[link.1 % design.nodes.len()].id.clone());
    design.nodes.push(Node::new(&id, kind).named(ADOPTED).with("Note", "ours").link(link.0, &to));
    design.mend();
    let options = Deploy { adopt: Selection::all(), ..consenting(ending) };
    let Some(ended) = weather_out(sim, &Command::Deploy(design, options), weather).await? else { return Ok(()) };
    let world = &mut *sim.world();
    let now = world.account.resources.get(&theirs.key()).filter(|now| now.serial == theirs.serial);
    require!(AdoptionIsSafe, now.is_some(), "{} is deleted", theirs.address());
    if ended.committed {
        require!(AdoptionIsSafe, world.serving(&id) == now, "`{id}` is not what had its name");
        world.tally.count("adoption committed");
    } else {
        let is_same = now.is_some_and(|now| (&now.properties, &now.tags) == (&theirs.properties, &theirs.tags));
        require!(AdoptionIsSafe, is_same, "{now:?} is not as it was found");
        if now.is_some_and(|now| now.owner != theirs.owner) {
            world.tally.count("adoption rolled back");
        }
    }
    Ok(())
}

/// In calm weather one revert leaves no drift, and the cloud as the template has it.
async fn clear(sim: &Sim) -> Verdict {
    let is_at_rest = is_tidy(&sim.state()) && !sim.world().audit().orphaned;
    if !is_at_rest || !prevail(sim, &Command::RevertDrift).await? {
        return Ok(());
    }
    reports(sim, &BTreeSet::new()).await?;
    let mut world = sim.world();
    world.audit_mut().drifted = false;
    world.audit_mut().ended = None;
    world.check()
}

fn consenting(ending: Ending) -> Deploy {
    Deploy { allow_data_loss: true, replace: Selection::all(), ending, ..Deploy::default() }
}
