//! The members of shared lists that a plan is going to declare.

use std::collections::BTreeSet;

use super::{Action, Plan};
use crate::provider::members::{MemberId, Place};
use crate::session::Session;

impl Plan {
    /// Those of the resources that it writes or adopts, as far as their values are known.
    pub(crate) fn members(&self, session: &Session<'_>) -> BTreeSet<MemberId> {
        let adopted: BTreeSet<&str> = self.goal.adopted.iter().map(|object| object.logical_id()).collect();
        let steps = self.steps.iter();
        let written = steps.filter(|(id, step)| step.diff.action > Action::Nothing || adopted.contains(id.as_str()));
        let members = written.flat_map(|(_, step)| {
            let physical = step.subject.as_ref().map(|subject| &subject.physical);
            session.lists.members(&step.desired.resource_type, physical, &step.desired.properties)
        });
        members.filter(|it| it.place != Place::Effect).flat_map(|it| it.aliases.into_iter().chain([it.id])).collect()
    }
}
