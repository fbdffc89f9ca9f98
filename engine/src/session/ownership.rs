//! Whether a recorded resource is still the one that the stack made. Only this module makes a [`Proof`].

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use backstay_journal::{Bond, Condition, Generation, Object, State, Tags};
use futures::future::join_all;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::consistency::{Consistency, SECOND_LOOK, look_until_sure};
use super::{Driver, Live, Session};
use crate::provider::ownership::{Identity, STACK_TAG, Stranger, TOKEN_TAG, home};
use crate::provider::{Candidate, Failure, Recovery};
use crate::value::Diagnostic;

/// A plan's read serves its run, unless a question or a slow resource has held that up for longer than this.
const FRESH: Duration = Duration::from_mins(1);

/// What every update and delete takes.
#[derive(Clone, Debug)]
pub(crate) struct Proof(());

#[derive(Clone, Debug)]
pub(crate) enum Ownership {
    Ours(Proof),
    /// Something else has its name.
    Foreign(Stranger),
    Gone,
    Unknown(Failure),
}

const OURS: Ownership = Ownership::Ours(Proof(()));

/// The CDK's custom resources that empty or rewrite the resource which they name, with the type of that.
const HANDLERS: [(&str, &str); 4] = [
    ("Custom::CDKBucketDeployment", "AWS::S3::Bucket"),
    ("Custom::ECRAutoDeleteImages", "AWS::ECR::Repository"),
    ("Custom::S3AutoDeleteObjects", "AWS::S3::Bucket"),
    ("Custom::S3BucketNotifications", "AWS::S3::Bucket"),
];

/// With its time. Everyone who asks about one object waits for the same read.
type Finding = Rc<OnceCell<(Ownership, Instant)>>;

/// What this command has learnt.
#[derive(Clone, Default)]
pub(crate) struct Owners {
    known: RefCell<BTreeMap<Generation, Finding>>,
    made: RefCell<BTreeSet<Generation>>,
}

impl Owners {
    /// A create of this command has answered with the object.
    pub fn note_made(&self, generation: Generation) {
        self.made.borrow_mut().insert(generation);
        self.note(generation, OURS);
    }

    pub fn has_made(&self, generation: Generation) -> bool {
        self.made.borrow().contains(&generation)
    }

    pub fn note_stranger(&self, generation: Generation, stranger: Stranger) {
        self.note(generation, Ownership::Foreign(stranger));
    }

    /// Takes a read that was made for another purpose as proof, if it is one.
    pub fn note_read(&self, driver: &Driver, object: &Object, live: &Live) {
        let tags = driver.schema.tagging().map(|_| live.tags());
        match judge(driver, object, &Candidate { physical: live.physical().clone(), tags }) {
            Ownership::Ours(_) => self.note(object.generation, OURS),
            // Nothing else will ask.
            foreign @ Ownership::Foreign(_) if !needs_read(driver, object) => self.note(object.generation, foreign),
            _ => {}
        }
    }

    /// A delete is being sent, after which anyone may have the name.
    pub fn forget(&self, generation: Generation) {
        self.known.borrow_mut().remove(&generation);
    }

    /// Who has been found to hold the object's name.
    pub fn stranger(&self, generation: Generation) -> Option<Stranger> {
        match self.known.borrow().get(&generation)?.get()? {
            (Ownership::Foreign(stranger), _) => Some(stranger.clone()),
            _ => None,
        }
    }

    fn note(&self, generation: Generation, ownership: Ownership) {
        self.known.borrow_mut().insert(generation, Rc::new((ownership, Instant::now()).into()));
    }

    async fn of(&self, consistency: &Consistency<'_>, driver: &Driver, object: &Object) -> Ownership {
        let mut cell = self.known.borrow_mut().entry(object.generation).or_default().clone();
        if !needs_read(driver, object) {
            return cell.get().map_or(OURS, |(ownership, _)| ownership.clone());
        }
        let mut was_proven = is_generated(object);
        if let Some((ownership, at)) = cell.get() {
            let lasts = if matches!(ownership, Ownership::Unknown(_)) { SECOND_LOOK } else { FRESH };
            if at.elapsed() < lasts {
                return ownership.clone();
            }
            was_proven |= matches!(ownership, Ownership::Ours(_));
            cell = Rc::default();
            self.known.borrow_mut().insert(object.generation, cell.clone());
        }
        let find_out = async || match identify(driver, object, consistency.unseen_until(object)).await {
            Ok(ownership) => (ownership, Instant::now()),
            // A read that fails takes nothing from the evidence at hand, or a rollback would hang on it.
            Err(_) if was_proven => (OURS, Instant::now()),
            Err(failure) => (Ownership::Unknown(failure), Instant::now()),
        };
        cell.get_or_init(find_out).await.0.clone()
    }
}

impl Session<'_> {
    /// What has only a name is a stranger's if one of its [`hosts`](Self::hosts) is.
    pub async fn ownership(&self, driver: &Driver, object: &Object, hosts: &[Arc<Object>]) -> Ownership {
        let of_host = async |host: &Arc<Object>| match self.catalog.of(host) {
            Ok(of_host) => self.owners.of(&self.consistency, &of_host.metered(&driver.context.meter), host).await,
            Err(diagnostic) => Ownership::Unknown(Failure::other(diagnostic.message)),
        };
        for (host, ownership) in hosts.iter().zip(join_all(hosts.iter().map(of_host)).await) {
            match ownership {
                Ownership::Foreign(_) => return Ownership::Foreign(Stranger::Host(host.logical_id().to_owned())),
                Ownership::Unknown(failure) => return Ownership::Unknown(failure),
                Ownership::Ours(_) | Ownership::Gone => {}
            }
        }
        Box::pin(self.owners.of(&self.consistency, driver, object)).await
    }

    /// The stack's resources that the object lies in or on, if it has no proof of its own.
    pub fn hosts(&self, state: &State, object: &Object) -> Vec<Arc<Object>> {
        let Ok(driver) = self.catalog.of(object) else { return Vec::new() };
        let is_handler = HANDLERS.iter().any(|(name, _)| *name == object.resource_type);
        if !is_handler && !has_only_a_name(&driver, object) {
            return Vec::new();
        }
        let members = self.lists.of(object, &object.settings.properties);
        let claims = driver.claims(&object.settings.properties);
        let hosts = object.placement.dependencies.iter().filter_map(|dependency| {
            let host = state.objects.get(&dependency.on)?;
            // A template may spell the host's name out, and only wait for it.
            let is_named = claims.iter().any(|claim| claim.key.contains(&host.physical.reference.0));
            let is_bound = dependency.bond >= if is_handler { Bond::Reads } else { Bond::Anchored };
            let is_anchor = (is_bound || is_named) && can_host(&host.resource_type, &object.resource_type);
            (is_anchor || members.iter().any(|member| member.id.is_held_by(host))).then_some(host)
        });
        let with_theirs = |host: &Arc<Object>| {
            // The stack may have made it again, or adopted what has its name.
            let is_successor = |other: &&Arc<Object>| {
                other.condition != Condition::Missing
                    && other.resource_type == host.resource_type
                    && other.physical.identifier == host.physical.identifier
            };
            let successor = || state.objects.values().find(is_successor);
            let host = if host.condition == Condition::Missing { successor().unwrap_or(host) } else { host };
            let theirs = if host.generation < object.generation { self.hosts(state, host) } else { Vec::new() };
            theirs.into_iter().chain([host.clone()])
        };
        hosts.flat_map(with_theirs).collect()
    }
}

pub(crate) fn unreadable(object: &Object, failure: &Failure) -> Diagnostic {
    let id = object.logical_id();
    Diagnostic::general(format!("cannot tell whether `{id}` is still this stack's: {failure}"))
        .with_hint("only what is proven to be is changed or deleted; `backstay permissions` lists the reads that takes")
}

/// A resource writes into others of its own service, as a policy does on a role. Those of other services it only names.
pub(crate) fn can_host(host_type: &str, guest_type: &str) -> bool {
    host_type.split("::").nth(1) == guest_type.split("::").nth(1) || HANDLERS.contains(&(guest_type, host_type))
}

pub(crate) fn has_only_a_name(driver: &Driver, object: &Object) -> bool {
    identity(driver, object) == Identity::Name && !is_generated(object)
}

fn identity(driver: &Driver, object: &Object) -> Identity {
    if driver.schema.is_custom() {
        return Identity::Assigned;
    }
    match driver.provider.identity(&object.physical, &driver.clear(&object.settings.properties)) {
        Identity::Birth if driver.provider.birth(&object.physical).is_none() => Identity::Name,
        identity => identity,
    }
}

/// Nobody takes such a name by chance, so it is proof until a read shows otherwise.
fn is_generated(object: &Object) -> bool {
    object.placement.generated_name.is_some()
}

/// A backup may have been restored under a generated name, so what holds data is read even then.
fn needs_read(driver: &Driver, object: &Object) -> bool {
    (!is_generated(object) || driver.schema.is_stateful())
        && matches!(identity(driver, object), Identity::Tag | Identity::Birth)
}

/// A read may lag behind the stack's own create, so only a proof is believed at once.
async fn identify(driver: &Driver, object: &Object, doubted_until: Instant) -> Result<Ownership, Failure> {
    let look = async || {
        let found = driver.with_retries(|| driver.identify(object)).await?;
        Ok::<_, Failure>(found.map(|found| judge(driver, object, &found)))
    };
    let doubt = async |seen: &Result<_, _>| match seen {
        Ok(Some(Ownership::Ours(_))) | Err(_) => None,
        Ok(_) => Some(doubted_until),
    };
    match look_until_sure(look, doubt).await? {
        Some(Ownership::Unknown(failure)) => Err(failure),
        Some(ownership) => Ok(ownership),
        None if driver.is_absent(object, doubted_until).await? => Ok(Ownership::Gone),
        None => Err(Failure::other("one read finds it, and another does not")),
    }
}

/// The token decides, since it is one create's alone. Tags can be stripped, so without a token the birth does.
fn judge(driver: &Driver, object: &Object, found: &Candidate) -> Ownership {
    let recorded = || object.attempted.iter().chain([&object.settings]).map(|settings| &settings.tags);
    let none = Tags::new();
    let live = found.tags.as_ref().unwrap_or(&none);
    let agrees = |key: &str| live.get(key).map(|value| recorded().any(|tags| tags.get(key) == Some(value)));
    let births = driver.provider.birth(&object.physical).zip(driver.provider.birth(&found.physical));
    match (agrees(TOKEN_TAG), agrees(STACK_TAG), births.map(|(ours, theirs)| ours == theirs)) {
        (Some(false), ..) | (_, Some(false), _) => Ownership::Foreign(Stranger::Stack(home(live))),
        (None, _, Some(false)) => Ownership::Foreign(Stranger::Newer),
        (Some(true), ..) | (_, Some(true), _) | (.., Some(true)) => OURS,
        (None, None, None) if is_generated(object) => OURS,
        (None, None, None) => match identity(driver, object) {
            Identity::Assigned | Identity::Name => OURS,
            Identity::Tag if found.tags.is_some() && !was_tagged(driver, object) => OURS,
            Identity::Tag if found.tags.is_some() => Ownership::Foreign(Stranger::Untagged),
            Identity::Tag => Ownership::Unknown(Failure::other("its tags cannot be read")),
            Identity::Birth => Ownership::Unknown(Failure::other("the service does not say when it was made")),
        },
    }
}

/// An import writes no tags, undoing an adoption removes them, and a create that failed may have stopped short of them.
fn was_tagged(driver: &Driver, object: &Object) -> bool {
    let got_that_far = match object.condition {
        Condition::Whole | Condition::Missing => true,
        Condition::Partial => object.established || driver.schema.tagging().is_some_and(|tagging| tagging.on_create),
        Condition::Broken => false,
    };
    object.attempted.iter().chain([&object.settings]).all(|settings| settings.tags.contains_key(STACK_TAG))
        && (got_that_far || driver.provider.recovery() == Recovery::Tags)
}
