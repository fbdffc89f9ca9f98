//! Reads resources, and compares each with its record.

use std::collections::BTreeMap;
use std::sync::Arc;

use backstay_journal::{Object, Physical, Properties, State};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::{Reason, Status};
use crate::driver::Driver;
use crate::provider::Observed;
use crate::retry::patiently;
use crate::schema::Difference;
use crate::session::Session;
use crate::{READ_LAG, marker, ownership};

const READS_IN_FLIGHT: usize = 64;
const ROLE: &str = "AWS::IAM::Role";

/// What one read showed. The values are clear.
pub(crate) enum Sighting {
    Same,
    Edited(Box<Edited>),
    Gone,
    Unseen(Status),
}

pub(crate) struct Edited {
    pub driver: Driver,
    pub live: Observed,
    pub differences: Vec<Difference>,
}

pub(crate) struct Survey<'a> {
    session: &'a Session<'a>,
    /// The clear properties of the stack's resources, by type.
    siblings: BTreeMap<&'a str, Vec<Properties>>,
    roles: Vec<&'a Object>,
}

impl<'a> Survey<'a> {
    pub async fn new(session: &'a Session<'a>, state: &'a State) -> Self {
        session.catalog.load(state, []).await;
        let mut siblings = BTreeMap::<_, Vec<_>>::new();
        for object in state.objects.values() {
            let clear = session.catalog.of(object).map(|driver| driver.clear(&object.settings.properties));
            siblings.entry(object.resource_type.as_str()).or_default().extend(clear);
        }
        let roles = state.objects.values().map(|object| &**object).filter(|it| it.resource_type == ROLE).collect();
        Self { session, siblings, roles }
    }

    /// One sighting for each object, in their order.
    pub async fn look(&self, objects: &[&Arc<Object>]) -> Vec<Sighting> {
        stream::iter(objects).map(|object| self.sight(object)).buffered(READS_IN_FLIGHT).collect().await
    }

    /// For what is going to be acted on. A read may lag behind the last run's writes, so what differs is read again.
    pub async fn look_twice(&self, objects: &[&Arc<Object>]) -> Vec<Sighting> {
        let mut sightings = self.look(objects).await;
        let differs = |sighting: &Sighting| matches!(sighting, Sighting::Edited(_) | Sighting::Gone);
        let (doubts, again): (Vec<_>, Vec<_>) =
            sightings.iter_mut().zip(objects).filter(|(sighting, _)| differs(sighting)).unzip();
        if !again.is_empty() {
            tokio::time::sleep(READ_LAG).await;
            doubts.into_iter().zip(self.look(&again).await).for_each(|(first, second)| *first = second);
        }
        sightings
    }

    async fn sight(&self, object: &Object) -> Sighting {
        let unseen = |reason, message| Sighting::Unseen(Status::Unobserved(reason, message));
        if let Err(failure) = self.session.catalog.lookup(&object.resource_type) {
            return Sighting::Unseen(Status::from(&failure));
        }
        let driver = match self.session.catalog.of(object) {
            Ok(driver) if driver.provider.can_read() => driver,
            Ok(_) => return unseen(Reason::UnsupportedType, None),
            Err(diagnostic) => return unseen(Reason::ReadFailed, Some(diagnostic.message)),
        };
        let mut live = match patiently(|| driver.read(object)).await {
            Ok(Some(live)) => live,
            Ok(None) => return Sighting::Gone,
            Err(failure) => return Sighting::Unseen(Status::from(&failure)),
        };
        for (sibling_type, all) in self.siblings.iter().filter(|(name, _)| **name != object.resource_type) {
            for sibling in all {
                driver.provider.disown(&mut live, sibling_type, sibling);
            }
        }
        self.name_roles(&mut live.properties).await;
        let expected = expected(&driver, object, &live.properties);
        let mut differences = if driver.provider.hides_defaults(&object.physical) {
            driver.schema.differences_with_additions(&expected, &live.properties)
        } else {
            driver.schema.differences(&expected, &live.properties)
        };
        let compared = differences.len();
        differences.retain(|difference| !marker::has_sealed(&difference.expected));
        match driver.vault.check_opens(&object.settings.properties) {
            _ if !differences.is_empty() => Sighting::Edited(Box::new(Edited { driver, live, differences })),
            Err(error) if compared > 0 => unseen(Reason::ReadFailed, Some(error.to_string())),
            _ => Sighting::Same,
        }
    }

    /// A policy may show a new role by its unique id. That stands for the role's ARN only while the role has that id:
    /// one that was made again under the same name is not granted what the policy grants.
    async fn name_roles(&self, live: &mut Properties) {
        let attribute = |physical: &Physical, name| Some(physical.attributes.get(name)?.as_str()?.to_owned());
        for role in &self.roles {
            let Some(id) = attribute(&role.physical, "RoleId").filter(|id| !id.is_empty()) else { continue };
            if !live.values().any(|value| marker::any_text(value, &|text| text.contains(&id))) {
                continue;
            }
            let Ok(driver) = self.session.catalog.of(role) else { continue };
            let Ok(Some(now)) = patiently(|| driver.read(role)).await else { continue };
            if let Some(arn) = attribute(&now.physical, "Arn")
                && attribute(&now.physical, "RoleId").as_ref() == Some(&id)
            {
                live.values_mut().for_each(|value| name_principal(value, &id, &arn, false));
            }
        }
    }
}

/// Elsewhere than among a policy's principals, as in a condition on `aws:userid`, the id is what the template means.
fn name_principal(value: &mut Value, id: &str, arn: &str, is_principal: bool) {
    match value {
        Value::String(text) if is_principal && text == id => arn.clone_into(text),
        Value::String(text) if text.contains(id) => {
            if let Ok(mut document @ Value::Object(_)) = serde_json::from_str(text) {
                name_principal(&mut document, id, arn, false);
                *text = document.to_string();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| name_principal(item, id, arn, is_principal)),
        Value::Object(map) => {
            for (key, item) in map {
                name_principal(item, id, arn, is_principal || matches!(key.as_str(), "Principal" | "NotPrincipal"));
            }
        }
        _ => {}
    }
}

/// The deployed properties, with the tags of the stack if the live resource shows that it takes them.
fn expected(driver: &Driver, object: &Object, live: &Properties) -> Properties {
    let (mut properties, tags) = (driver.clear(&object.settings.properties), &object.settings.tags);
    if let Some(tagging) = driver.schema.tagging()
        && tagging.read(live).keys().any(|key| tags.contains_key(key))
    {
        let mut of_stack = tags.clone();
        of_stack.retain(|key, _| !ownership::is_own_tag(key));
        tagging.merge(&mut properties, &of_stack);
    }
    properties
}
