//! Resources that the stack did not make. `locate` finds one by its physical id. It only reads.

pub(crate) mod code;
mod locate;

use backstay_journal::{
    Adoption, Attributes, Condition, Generation, Identifier, Object, Physical, Placement, Settings, State, Tags,
};

pub(crate) use locate::{is_absent, is_called, locate};

use crate::plan::Desired;
use crate::provider::ownership::STACK_TAG;
use crate::session::Driver;
use crate::value::Diagnostic;

/// What the user, or another tool, knows of a resource.
#[derive(Clone, Debug, Default)]
pub struct Known {
    /// What CloudFormation calls it, which is mostly what `Ref` gives.
    pub physical_id: String,
    /// Used only where a read gives no value, as for a custom resource.
    pub attributes: Attributes,
}

/// The record of a resource that is being taken in. It has no generation and no dependencies yet.
pub(super) fn record(desired: &Desired, driver: &Driver, physical: Physical, settings: Settings) -> Object {
    Object {
        generation: Generation(0),
        resource_type: desired.resource_type.clone(),
        provisioned_by: driver.route,
        physical,
        placement: Placement {
            logical_id: desired.logical_id.clone(),
            dependencies: Vec::new(),
            deletion_policy: desired.deletion_policy,
            update_replace_policy: desired.update_replace_policy,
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

pub(super) fn check_unowned(desired: &Desired, physical: &Physical, tags: &Tags) -> Result<(), Diagnostic> {
    let Some(other) = tags.get(STACK_TAG).filter(|stack| Some(*stack) != desired.tags.get(STACK_TAG)) else {
        return Ok(());
    };
    let id = &desired.logical_id;
    let name = crate::value::marker::mask_identifier(&physical.identifier);
    let message = format!("`{id}` cannot be {name}, which already exists and belongs to the stack `{other}`");
    Err(Diagnostic::error(&desired.span, message).with_hint(format!(
        "choose another name; or run `backstay state forget` on that stack, and remove the tag {STACK_TAG}"
    )))
}
