//! Compares what was deployed with what is live. Only reads.

use std::collections::BTreeMap;

use backstay_journal::{Object, Properties, State};
use futures::{StreamExt, stream};
use serde_json::Value;

use crate::driver::Driver;
use crate::provider::{Failure, FailureKind};
use crate::retry::patiently;
use crate::schema::Difference;
use crate::session::Session;
use crate::{Engine, marker};

const READS_IN_FLIGHT: usize = 64;

#[derive(Clone, Debug)]
pub struct Observation {
    pub id: String,
    pub resource_type: String,
    pub status: Status,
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
        Self { id: object.logical_id().to_owned(), resource_type: object.resource_type.clone(), status }
    }
}

/// The clear properties of the stack's resources, by type.
type Siblings<'a> = BTreeMap<&'a str, Vec<Properties>>;

impl Engine {
    /// One observation for each resource of `state`, in the order of their logical ids.
    pub async fn drift(&self, state: &State) -> Vec<Observation> {
        let session = Session::new(self);
        tokio::join!(self.unseal(state), session.catalog.load(state, []));
        let mut siblings = Siblings::new();
        for object in state.objects.values() {
            let clear = session.catalog.of(object).map(|driver| driver.clear(&object.settings.properties));
            siblings.entry(&object.resource_type).or_default().extend(clear);
        }
        let (session, siblings) = (&session, &siblings);
        let serving = state.current.keys().filter_map(|id| state.serving(id));
        let observe = |object| async move { Observation::new(object, observe(session, object, siblings).await) };
        stream::iter(serving.map(|object| &**object)).map(observe).buffered(READS_IN_FLIGHT).collect().await
    }
}

async fn observe(session: &Session<'_>, object: &Object, siblings: &Siblings<'_>) -> Status {
    if let Err(failure) = session.catalog.lookup(&object.resource_type) {
        return Status::from(&failure);
    }
    let driver = match session.catalog.of(object) {
        Ok(driver) if driver.provider.can_read() => driver,
        Ok(_) => return Status::Unobserved(Reason::UnsupportedType, None),
        Err(diagnostic) => return Status::Unobserved(Reason::ReadFailed, Some(diagnostic.message)),
    };
    let mut observed = match patiently(|| driver.read(object)).await {
        Ok(Some(observed)) => observed,
        Ok(None) => return Status::Deleted,
        Err(failure) => return Status::from(&failure),
    };
    for (sibling_type, all) in siblings.iter().filter(|(sibling_type, _)| **sibling_type != object.resource_type) {
        for sibling in all {
            driver.provider.disown(&mut observed, sibling_type, sibling);
        }
    }
    let stored = &object.settings.properties;
    let mut differences =
        driver.schema.differences(&expected(&driver, object, &observed.properties), &observed.properties);
    let compared = differences.len();
    differences.retain(|difference| !marker::has_sealed(&difference.expected));
    if differences.is_empty() {
        return match driver.vault.check_opens(stored) {
            Err(error) if compared > 0 => Status::Unobserved(Reason::ReadFailed, Some(error.to_string())),
            _ => Status::InSync,
        };
    }
    Status::Drifted(differences.into_iter().map(|difference| conceal(&driver, stored, difference)).collect())
}

/// The deployed properties, with the tags of the stack if the live resource shows that it takes them.
fn expected(driver: &Driver, object: &Object, live: &Properties) -> Properties {
    let (mut properties, tags) = (driver.clear(&object.settings.properties), &object.settings.tags);
    if let Some(tagging) = driver.schema.tagging()
        && tagging.read(live).keys().any(|key| tags.contains_key(key))
    {
        let mut of_stack = tags.clone();
        of_stack.retain(|key, _| !key.starts_with("backstay:"));
        tagging.merge(&mut properties, &of_stack);
    }
    properties
}

/// Where a secret was expected, the live value is taken for one too.
fn conceal(driver: &Driver, stored: &Properties, difference: Difference) -> Difference {
    let property = difference.path.split(['.', '[']).next().and_then(|key| stored.get(key));
    let is_secret = property.is_some_and(|property| {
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
