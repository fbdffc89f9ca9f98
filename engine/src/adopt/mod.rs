//! Resources that the stack did not make. `locate` finds one by its physical id, and `namesakes` finds those that a
//! plan would collide with. Both only read.

mod locate;
pub(crate) mod namesakes;
mod vacancies;

use backstay_journal::{
    Adoption, Attributes, Condition, Generation, Identifier, Object, Physical, Placement, Settings, State, Tags,
};

pub(crate) use locate::{is_absent, is_called, locate};

pub(crate) use self::vacancies::Vacancies;
use crate::diagnostic::Diagnostic;
use crate::driver::Driver;
use crate::ownership::STACK_TAG;
use crate::plan::Wanted;
use crate::provider::Observed;

/// What the user, or another tool, knows of a resource.
#[derive(Clone, Debug, Default)]
pub struct Known {
    /// What CloudFormation calls it, which is mostly what `Ref` gives.
    pub physical_id: String,
    /// Used only where a read gives no value, as for a custom resource.
    pub attributes: Attributes,
}

/// The record of a resource that is being taken in. It has no generation and no dependencies yet.
fn record(wanted: &Wanted, driver: &Driver, physical: Physical, settings: Settings) -> Object {
    Object {
        generation: Generation(0),
        resource_type: wanted.resource_type.clone(),
        provisioned_by: driver.route,
        physical,
        placement: Placement {
            logical_id: wanted.logical_id.clone(),
            dependencies: Vec::new(),
            deletion_policy: wanted.deletion_policy,
            update_replace_policy: wanted.update_replace_policy,
            generated_name: None,
        },
        settings,
        attempted: Vec::new(),
        condition: Condition::Whole,
        established: true,
        adopted: None,
    }
}

/// Makes `object` the next that a run on `state` adopts. Each adoption takes a record, so no create of that run can
/// get the same generation.
pub(crate) fn enrol(state: &State, object: Object, imported: bool) -> Object {
    let newest = state.objects.keys().next_back().map_or(0, |generation| generation.0);
    let adoption = Adoption { after: state.committed.number, imported, found: object.settings.clone() };
    Object { generation: Generation(newest.max(state.sequence) + 1), adopted: Some(Box::new(adoption)), ..object }
}

/// The object of the stack that is this resource.
pub(crate) fn holder<'a>(state: &'a State, resource_type: &str, identifier: &Identifier) -> Option<&'a Object> {
    let mut objects = state.objects.values().map(|object| &**object);
    objects.find(|object| {
        object.resource_type == resource_type
            && object.physical.identifier == *identifier
            && object.condition != Condition::Missing
    })
}

fn live_tags(driver: &Driver, live: &Observed) -> Tags {
    driver.schema.tagging().map(|tagging| tagging.read(&live.properties)).unwrap_or_default()
}

fn check_unowned(wanted: &Wanted, physical: &Physical, tags: &Tags) -> Result<(), Diagnostic> {
    let Some(other) = tags.get(STACK_TAG).filter(|stack| Some(*stack) != wanted.tags.get(STACK_TAG)) else {
        return Ok(());
    };
    let (id, name) = (&wanted.logical_id, crate::marker::mask_identifier(&physical.identifier));
    let message = format!("`{id}` cannot be {name}, which already exists and belongs to the stack `{other}`");
    Err(Diagnostic::error(&wanted.span, message).with_hint(format!(
        "choose another name; or run `backstay state forget` on that stack, and remove the tag {STACK_TAG}"
    )))
}
