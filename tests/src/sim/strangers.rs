//! Other people in the account. What they make stays to the end of a history, under the names that the stack has used.

use backstay_engine::live::drift::{Scope, Status};
use backstay_engine::provider::ownership::{LOGICAL_ID_TAG, MANAGER_TAG, STACK_TAG, TOKEN_TAG};
use backstay_journal::{Intent, Operation, Tags};

use super::account::{LINKS, chosen_id};
use super::excuse::{Excuse, sleep_off_lag};
use super::history::await_landings;
use super::runner::STACKS;
use super::verdict::{Verdict, require};
use super::{Account, Design, Kind, Owner, Resource, Sim, Weather, World};

#[derive(Clone, Copy, Debug)]
pub enum Stranger {
    /// Sets no tags.
    Person,
    OtherStack,
    /// A stack of the same name and logical ids, from another state.
    Namesake,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Intrusion {
    /// Under this name, if it is free.
    Makes { kind: usize, name: &'static str },
    /// In the place of one of the stack's resources, which is deleted by hand.
    Usurps(usize),
}

impl Stranger {
    fn tags(self, id: &str) -> Tags {
        let stack = match self {
            Self::Person => return Tags::new(),
            Self::OtherStack => "other",
            Self::Namesake => STACKS[0],
        };
        let tags = [(MANAGER_TAG, "backstay"), (STACK_TAG, stack), (LOGICAL_ID_TAG, id), (TOKEN_TAG, "theirs")];
        tags.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }
}

impl Account {
    pub(super) fn strangers(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values().filter(|resource| resource.owner == Owner::Stranger)
    }
}

impl World {
    /// Deletes by hand what serves `id`, and makes its like under the same name. `None` if that cannot be done.
    pub fn usurp(&mut self, id: &str, stranger: Stranger) -> Option<Resource> {
        let victim = self.serving(id).filter(|it| it.owner == Owner::Stack && !it.kind.has_server_id())?.clone();
        if self.account.resources.values().any(|it| it.is_anchored_to(&victim))
            || !self.can_tell(victim.kind, &victim.id)
        {
            return None;
        }
        // With only a name to go by, the engine takes such a slot to lie in the victim, and so to be the stranger's too.
        let seems_hosted = |it: &Resource| {
            it.kind.is_slot()
                && it.kind.service() == victim.kind.service()
                && it.text("Zone").is_some_and(|zone| victim.answers_to(zone))
        };
        if self.account.resources.values().any(seems_hosted) {
            self.excuse(Excuse::SeemingHost);
            return None;
        }
        self.lose(id);
        let mut theirs = self.account.plant(victim.kind, &victim.id, &stranger.tags(id));
        theirs.properties = victim.properties;
        theirs.properties.retain(|name, _| !LINKS.contains(&name.as_str()));
        self.account.resources.insert(theirs.key(), theirs.clone());
        self.tally.count(if theirs.kind.is_taggable() {
            "stranger: usurps, tagged"
        } else {
            "stranger: usurps, untagged"
        });
        self.log(format_args!("`{id}` is deleted by hand, and a {stranger:?} makes {}", theirs.address()));
        Some(theirs)
    }

    /// Whether anything in the cloud would tell a stranger's resource of this name from the stack's.
    fn can_tell(&mut self, kind: Kind, name: &str) -> bool {
        let may_have_made = |intent: &Intent| {
            let is_rival = Kind::of(&intent.resource_type).is_some_and(|other| other.space() == kind.space());
            let has_name = chosen_id(kind, &intent.settings.properties).is_none_or(|id| id == name);
            intent.operation == Operation::Create && is_rival && has_name
        };
        let excuse = if kind.is_slot() {
            Excuse::NoIdentity
        } else if name.starts_with(STACKS[0]) {
            Excuse::GeneratedName
        } else if !kind.is_taggable() && self.audit().state.open.values().any(|open| may_have_made(&open.intent)) {
            Excuse::UndecidedCreate
        } else {
            return true;
        };
        self.excuse(excuse);
        false
    }
}

pub(super) async fn intrude(sim: &Sim, intrusion: Intrusion, stranger: Stranger, kinds: &[Kind]) -> Verdict {
    // Calls that are under way cannot be called back, whoever gets to the name before they land.
    await_landings(sim).await;
    sleep_off_lag(sim).await;
    match intrusion {
        Intrusion::Makes { kind, name } => {
            make(&mut sim.world(), kinds[kind % kinds.len()], name, stranger);
            Ok(())
        }
        Intrusion::Usurps(at) => usurp(sim, at, stranger).await,
    }
}

fn make(world: &mut World, kind: Kind, name: &str, stranger: Stranger) {
    if world.can_tell(kind, name) {
        let planted = world.account.plant(kind, name, &stranger.tags("A"));
        if planted.owner == Owner::Stranger {
            world.tally.count("stranger: takes a free name");
            world.log(format_args!("a {stranger:?} has {}", planted.address()));
        }
    }
}

async fn usurp(sim: &Sim, at: usize, stranger: Stranger) -> Verdict {
    let state = sim.state();
    let mut ids = state.current.keys().cycle().skip(at).take(state.current.len());
    let Some(id) = ids.find(|id| sim.world().usurp(id, stranger).is_some()) else { return Ok(()) };
    let observations =
        backstay_engine::command::drift(&sim.engine(Weather::default()), &state, &Scope::default()).await;
    let is_in_sync = observations.iter().any(|it| it.id == *id && matches!(it.status, Status::InSync));
    require!(DriftIsTrue, !is_in_sync, "`{id}` is called in sync, and is a stranger's");
    Ok(())
}

/// The design of an author who has given up the names that strangers hold.
pub(super) fn step_aside(mut design: Design, account: &Account) -> Design {
    for node in &mut design.nodes {
        let wanted = chosen_id(node.kind, &node.properties).map(|name| (node.kind.space(), name));
        if let Some(theirs) = account.strangers().find(|it| Some(it.key()) == wanted) {
            node.properties.insert("Name".to_owned(), format!("{}{}", theirs.id, node.id).into());
        }
    }
    design
}
