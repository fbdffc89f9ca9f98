//! Whether an object is still there, and still the stack's.

use backstay_journal::{Condition, Event, Object};
use tokio::time::sleep;

use super::Stop;
use super::job::Job;
use super::mutate::other_slots;
use crate::provider::ownership::{BIRTH, STACK_TAG};
use crate::provider::{Candidate, Failure, FailureKind, Recovery};
use crate::session::Driver;
use crate::session::retry::READ_LAG;

impl Job<'_> {
    /// Drops the record of an object whose create or delete stopped half way, if it is sure not to exist. Says whether.
    pub async fn forget_if_gone(&self, object: &Object) -> Result<bool, Stop> {
        let token = self.run.session.token();
        let gone = matches!(is_absent(&self.driver, object).await, Ok(true))
            || matches!(self.driver.with_retries(|| is_usurped(&self.driver, object, &token)).await, Ok(true));
        if gone {
            self.run.record(Event::Dropped { generation: object.generation })?;
        }
        Ok(gone)
    }
}

/// One not-found may be a read that lags behind the create, or that looks where a half-applied update has left.
pub(super) async fn is_absent(driver: &Driver, object: &Object) -> Result<bool, Failure> {
    if !driver.provider.can_read() || driver.with_retries(|| driver.read(object)).await?.is_some() {
        return Ok(false);
    }
    sleep(READ_LAG).await;
    for settings in other_slots(driver, object).chain([&object.settings]) {
        let there = Object { settings: settings.clone(), ..object.clone() };
        if driver.with_retries(|| driver.read(&there)).await?.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the object's name now belongs to a resource that someone else made.
pub(super) async fn is_usurped(driver: &Driver, object: &Object, token: &str) -> Result<bool, Failure> {
    let Some(tagging) = driver.schema.tagging() else { return Ok(false) };
    if object.placement.generated_name.is_some() || driver.claims(&object.settings.properties).is_empty() {
        return Ok(false);
    }
    let is_ours = |stack: &String| {
        object.attempted.iter().chain([&object.settings]).any(|it| it.tags.get(STACK_TAG) == Some(stack))
    };
    // Only the stack's own tag settles it here. Any other answer is left to the full look.
    if matches!(driver.tags_of(object).await, Ok(Some(tags)) if tags.get(STACK_TAG).is_some_and(is_ours)) {
        return Ok(false);
    }
    // A create that failed may have stopped short of the tags.
    let was_tagged = driver.provider.recovery() == Recovery::Tags
        || (object.condition != Condition::Broken && (tagging.on_create || object.established));
    let was_tagged = was_tagged && (object.adopted.is_none() || object.settings.tags.contains_key(STACK_TAG));
    let found = match driver.find(&object.settings, token).await {
        // Ownership that cannot be read is unknown, not foreign. Only a record in doubt needs it to be known.
        Err(failure) if failure.kind == FailureKind::AccessDenied && object.condition == Condition::Whole => Vec::new(),
        found => found?,
    };
    let same = found.into_iter().find(|candidate| candidate.physical.identifier == object.physical.identifier);
    let Some(Candidate { physical, tags: Some(tags) }) = same else { return Ok(false) };
    // Tags can be stripped, which does not make it another resource.
    let is_original =
        physical.attributes.get(BIRTH).is_some_and(|born| object.physical.attributes.get(BIRTH) == Some(born));
    Ok(tags.get(STACK_TAG).map_or(was_tagged && !is_original, |stack| !is_ours(stack)))
}
