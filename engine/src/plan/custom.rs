//! What a plan must know about custom resources, whose handlers decide whether an update is a replacement.

use backstay_journal::{Disposal, Object, Policy};

use super::{Action, Desired, Planner, Step};
use crate::provider::custom::Address;
use crate::session::Driver;
use crate::value::{Diagnostic, SERVICE_TOKEN, marker};

impl Step {
    /// Whether the step is an update whose answer may change `Ref` and every attribute.
    pub(super) fn answers_anew(&self) -> bool {
        self.diff.action == Action::Update && self.driver.schema.is_custom()
    }

    /// What becomes of the old resource, if the handler answers with a new one. There are no snapshots of it.
    pub fn disposal_if_replaced(&self) -> Disposal {
        if self.desired.update_replace_policy == Policy::Delete { Disposal::Delete } else { Disposal::Release }
    }
}

impl Desired {
    /// Refuses a request that cannot be sent, as far as its values are known. `updated` is what it would update.
    pub fn check_request(&self, driver: &Driver, updated: Option<&Object>) -> Result<(), Diagnostic> {
        if !driver.schema.is_custom() {
            return Ok(());
        }
        let id = &self.logical_id;
        let intended = driver.clear(&self.properties);
        let refuse = |why: &str| Diagnostic::error(&self.span, format!("`{id}` cannot be deployed: {why}"));
        Address::check(&intended).map_err(|why| refuse(&why))?;
        let recorded = updated.map(|object| driver.clear(&object.settings.properties));
        let [old, new] = [recorded.as_ref(), Some(&intended)]
            .map(|properties| properties?.get(SERVICE_TOKEN)?.as_str().filter(|arn| !marker::is_marker(arn)));
        match (old, new) {
            (Some(old), Some(new)) if old != new => {
                Err(refuse(&format!("the {SERVICE_TOKEN} of a custom resource cannot change, and it was {old}"))
                    .with_hint(
                        "give it a new logical id: the new handler then gets a Create, and the old one a Delete",
                    ))
            }
            _ => Ok(()),
        }
    }
}

impl Planner<'_> {
    pub(super) fn check_custom(&self, step: &Step) -> Result<(), Diagnostic> {
        let id = &step.desired.logical_id;
        let updated = step.subject.as_deref().filter(|_| step.answers_anew());
        if !self.goal.undoes() && updated.is_some_and(|object| self.state.protected.contains(&object.generation)) {
            let message = format!("`{id}` is protected, and its handler may answer an update by replacing it");
            return Err(Diagnostic::error(&step.desired.span, message)
                .with_hint(format!("`backstay unprotect {id}` lifts the protection")));
        }
        step.desired.check_request(&step.driver, updated)
    }
}
