//! Compares what was deployed with what is live. Only reads.
//!
//! `survey` reads and compares, `overlay` turns what differs into settings, and `merge` brings those into an update.

pub(crate) mod merge;
mod overlay;
mod scope;
mod siblings;
mod survey;
pub mod unstated;

use backstay_journal::{Object, Properties, State};
use serde_json::Value;

pub use crate::wildcard::fits;
pub use scope::{Ignore, Scope};
pub use siblings::SIBLING_REF;
pub(crate) use survey::{Sighting, Survey};

use crate::driver::Driver;
use crate::provider::{Failure, FailureKind};
use crate::schema::Difference;
use crate::session::Session;
use crate::template::Blueprint;
use crate::{Engine, marker};

#[derive(Clone, Debug)]
pub struct Observation {
    pub id: String,
    pub resource_type: String,
    pub status: Status,
    /// `file:line` of the resource, unless it is in sync.
    pub place: Option<String>,
    /// The same for each difference.
    pub places: Vec<Option<String>>,
}

#[derive(Clone, Debug)]
pub enum Status {
    InSync,
    /// Secrets are masked.
    Drifted(Vec<Difference>),
    Deleted,
    /// With the service's message, if there was one.
    Unobserved(Reason, Option<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    UnsupportedType,
    NoCredentials,
    AccessDenied,
    ReadFailed,
    Filtered,
}

impl From<&Failure> for Status {
    fn from(failure: &Failure) -> Self {
        let reason = match failure.kind {
            FailureKind::NoCredentials => Reason::NoCredentials,
            FailureKind::AccessDenied => Reason::AccessDenied,
            _ => Reason::ReadFailed,
        };
        Self::Unobserved(reason, Some(failure.message.clone()))
    }
}

impl Observation {
    pub fn new(object: &Object, status: Status) -> Self {
        let (id, resource_type) = (object.logical_id().to_owned(), object.resource_type.clone());
        Self { id, resource_type, status, place: None, places: Vec::new() }
    }
}

impl Engine {
    /// One observation for each resource of `state`, in the order of their logical ids.
    pub async fn drift(&self, state: &State) -> Vec<Observation> {
        self.drift_within(state, &Scope::default()).await
    }

    pub async fn drift_within(&self, state: &State, scope: &Scope) -> Vec<Observation> {
        self.observe(state, scope, false).await
    }

    /// The same, allowing for reads that lag behind a run that has just ended.
    pub async fn drift_after_writes(&self, state: &State, scope: &Scope) -> Vec<Observation> {
        self.observe(state, scope, true).await
    }

    async fn observe(&self, state: &State, scope: &Scope, twice: bool) -> Vec<Observation> {
        let session = Session::new(self);
        self.unseal(state).await;
        let serving = state.current.keys().filter_map(|id| state.serving(id));
        let (objects, filtered): (Vec<_>, Vec<_>) = serving.partition(|object| scope.includes(object));
        let survey = Survey::new(&session, state).await;
        let sightings = if twice { survey.look_twice(&objects).await } else { survey.look(&objects).await };
        let seen =
            objects.iter().zip(sightings).map(|(object, seen)| Observation::new(object, status(object, seen, scope)));
        let unseen = filtered.iter().map(|object| Observation::new(object, Status::Unobserved(Reason::Filtered, None)));
        let mut observations: Vec<Observation> = seen.chain(unseen).collect();
        observations.sort_by(|one, other| one.id.cmp(&other.id));
        locate(&mut observations, state);
        observations
    }
}

fn status(object: &Object, sighting: Sighting, scope: &Scope) -> Status {
    let edited = match sighting {
        Sighting::Same => return Status::InSync,
        Sighting::Gone => return Status::Deleted,
        Sighting::Unseen(status) => return status,
        Sighting::Edited(edited) => edited,
    };
    let counted = edited.differences.into_iter().filter(|difference| !scope.ignores(object, &difference.path));
    let shown: Vec<_> = counted.map(|each| conceal(&edited.driver, &object.settings.properties, each)).collect();
    if shown.is_empty() { Status::InSync } else { Status::Drifted(shown) }
}

/// Points at the template as it was when it was deployed.
fn locate(observations: &mut [Observation], state: &State) {
    let target = state.run.as_ref().and_then(|run| run.target.as_ref()).or(state.committed.target.as_ref());
    let blueprint = std::cell::LazyCell::new(|| target.and_then(|target| Blueprint::load(&target.blueprint).ok()));
    for observation in
        observations.iter_mut().filter(|each| matches!(each.status, Status::Drifted(_) | Status::Deleted))
    {
        let definition = blueprint.as_ref().and_then(|blueprint| blueprint.resources.get(&observation.id));
        observation.place = definition.and_then(|definition| definition.place_of(""));
        if let Status::Drifted(differences) = &observation.status {
            observation.places = differences.iter().map(|each| definition?.place_of(&each.path)).collect();
        }
    }
}

/// Whether a difference's path is `root`, or leads into it.
pub fn is_within(path: &str, root: &str) -> bool {
    path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Where a secret was expected, the live value is taken for one too.
fn conceal(driver: &Driver, stored: &Properties, difference: Difference) -> Difference {
    let property = difference.path.split(['.', '[']).next().and_then(|key| stored.get(key));
    let is_made_of_secret = difference.actual.is_string() && unstated::is_secret(&difference.path, stored);
    let is_secret = is_made_of_secret
        || property.is_some_and(|property| {
            let public = leaves(property);
            let expected = leaves(&difference.expected);
            marker::has_sealed(property) && (expected.is_empty() || expected.iter().any(|leaf| !public.contains(leaf)))
        });
    let hide = |value: Value| {
        let shows_secret = is_secret || driver.vault.recognises(&value.to_string());
        if shows_secret && !value.is_null() { marker::MASK.into() } else { value }
    };
    Difference {
        path: driver.vault.redact(&difference.path),
        expected: hide(difference.expected),
        actual: hide(difference.actual),
    }
}

fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(map) => map.values().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}
