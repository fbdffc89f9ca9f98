//! Secrets: values that rotate behind the stack's back, that nobody may see, and that some runners have no key for.

use std::collections::BTreeMap;

use backstay_engine::session::ErrorKind;
use backstay_journal::State;
use serde_json::Value;

use super::audit::{Audit, Served, is_recorded_as};
use super::excuse::{Excuse, sleep_off_lag};
use super::history::await_landings;
use super::verdict::{Verdict, require};
use super::{Account, Command, Design, Keys, Kind, Node, Resource, Sim, Weather, World};

/// The property of a secret that no read shows.
pub(super) const VALUE: &str = "Value";
/// Every secret starts with this.
const MARKER: &str = "hush-";

pub(super) fn secret(text: impl std::fmt::Display) -> Value {
    format!("{MARKER}{text}-hush").into()
}

/// What is known of each secret that has served or been adopted, by its serial.
#[derive(Default)]
pub(super) struct Secrets(BTreeMap<u64, Known>);

#[derive(Default)]
struct Known {
    /// What the last commit, or a rotation since, has left in it.
    live: Option<Value>,
    /// What it has held before that.
    earlier: Vec<Option<Value>>,
    /// What the template said when it last served.
    stated: Option<Value>,
    /// The logical id that it serves at the last commit.
    serves: Option<String>,
    /// Some template of the unfinished run says something else.
    is_restated: bool,
}

impl Secrets {
    pub fn adopt(&mut self, resource: &Resource, node: &Node) {
        let [live, stated] = [&resource.properties, &node.properties].map(|it| it.get(VALUE).cloned());
        if resource.kind == Kind::Secret {
            self.0.insert(resource.serial, Known { live, stated, ..Known::default() });
        }
    }

    pub fn begin(&mut self, design: &Design) {
        for known in self.0.values_mut() {
            // One whose logical id is gone may have moved to any other.
            let own = known.serves.as_ref().and_then(|id| design.node(id));
            let mut heirs =
                design.nodes.iter().filter(|it| it.kind == Kind::Secret && own.is_none_or(|own| own == *it));
            known.is_restated |= heirs.any(|heir| heir.properties.get(VALUE) != known.stated.as_ref());
        }
    }

    pub fn roll_back(&mut self, state: &State, account: &Account) -> Verdict {
        for resource in account.resources.values() {
            let Some(known) = self.0.get_mut(&resource.serial) else { continue };
            let now = resource.properties.get(VALUE);
            // One that the run took back from its delete goes again, with whatever its template has written.
            if known.is_restated && state.pending_deletes().any(|(object, _)| is_recorded_as(resource, object)) {
                known.holds(now.cloned());
                continue;
            }
            let address = resource.address();
            let found = known.live.as_ref();
            require!(ValuesKept, now == found, "{address} holds {now:?}, and the run found {found:?}");
            known.is_restated = false;
        }
        Ok(())
    }

    /// `goes_back` says that the run returned to an earlier revision, which may bring back what a secret held then.
    pub fn commit(&mut self, design: &Design, served: &Served, goes_back: bool, account: &Account) -> Verdict {
        for (id, resource) in served.iter().filter(|(_, resource)| resource.kind == Kind::Secret) {
            let now = resource.properties.get(VALUE).cloned();
            let stated = design.node(id).and_then(|node| node.properties.get(VALUE)).cloned();
            let is_right = match self.0.get(&resource.serial) {
                None => now == stated,
                Some(known) if !known.is_restated => now == known.live,
                Some(known) => {
                    let must_change = known.serves.is_some() && known.stated != stated;
                    now == stated || (now == known.live && !must_change) || (goes_back && known.earlier.contains(&now))
                }
            };
            let found = self.0.get(&resource.serial).map(|known| &known.live);
            require!(ValuesKept, is_right, "`{id}` holds {now:?}; it had {found:?}, and its template says {stated:?}");
            self.0.entry(resource.serial).or_default().stated = stated;
        }
        for resource in account.resources.values() {
            let Some(known) = self.0.get_mut(&resource.serial) else { continue };
            known.holds(resource.properties.get(VALUE).cloned());
            known.serves = served.iter().find(|(_, it)| it.serial == resource.serial).map(|(id, _)| id.clone());
            known.is_restated &= known.serves.is_none();
        }
        Ok(())
    }
}

impl Known {
    fn holds(&mut self, value: Option<Value>) {
        self.earlier.push(std::mem::replace(&mut self.live, value));
    }
}

impl World {
    /// Gives each secret of the first stack a new value, but for those that an unfinished run is changing.
    pub fn rotate_secrets(&mut self) {
        let mut rotated = Vec::new();
        for resource in self.account.resources.values_mut() {
            let Some(known) = self.audits[0].secrets.0.get_mut(&resource.serial).filter(|it| !it.is_restated) else {
                continue;
            };
            let value = secret(format_args!("turn{}of{}", known.earlier.len(), resource.serial));
            resource.properties.insert(VALUE.to_owned(), value.clone());
            known.holds(Some(value));
            rotated.push(resource.address());
        }
        for address in rotated {
            self.tally.count("secret: rotated");
            self.log(format_args!("{address} rotates"));
        }
    }

    /// Judges what the engine has stored or shown.
    pub(super) fn reveals_nothing(&mut self, place: &str, text: &str) {
        let verdict = || {
            require!(SecretsHidden, !text.contains(MARKER), "{place} has a secret in clear: {text}");
            Ok(())
        };
        self.judge(verdict());
    }
}

pub(super) async fn rotate(sim: &Sim) {
    if !sim.world().audit().secrets.0.is_empty() {
        await_landings(sim).await;
        sleep_off_lag(sim).await;
        sim.world().rotate_secrets();
    }
}

impl Audit {
    fn has_sealed_secret(&self) -> bool {
        let states_one = |design: &Design| design.nodes.iter().any(|node| node.properties.contains_key(VALUE));
        states_one(&self.committed) || (self.state.run.is_some() && states_one(&self.attempted))
    }
}

/// A runner that lacks the stack's key tries the command.
pub(super) async fn try_without_key(sim: &Sim, command: &Command, keys: Keys) -> Verdict {
    if !sim.world().audit().has_sealed_secret() || matches!(command, Command::Protect(..)) {
        return Ok(());
    }
    let writes = sim.world().writes();
    let outcome = sim.run(command, Weather { keys, ..Weather::default() }).await;
    let world = &mut *sim.world();
    if world.writes() == writes && !world.audit().command.began {
        world.tally.count("secret: a runner with no key changes nothing");
        return Ok(());
    }
    let may_need_none = matches!(command, Command::Rollback { .. } | Command::Commit | Command::Destroy);
    require!(KeyNeeded, may_need_none, "a runner with no key changes the stack");
    let error =
        outcome.and_then(Result::err).filter(|it| it.kind() == ErrorKind::Refused || it.to_string().contains("key "));
    require!(KeyNeeded, error.is_none(), "a runner with no key stops half way: {:?}", error.map(|it| it.to_string()));
    world.excuse(Excuse::NeedsNoKey);
    Ok(())
}
