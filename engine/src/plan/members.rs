//! The members of shared lists that a plan is going to declare.

use std::collections::BTreeSet;

use backstay_journal::Generation;

use super::{Action, Plan};
use crate::provider::members::{Member, MemberId, Place};
use crate::session::Session;

impl Plan {
    /// Those of the resources that it writes or adopts, as far as their values are known. Each has the object that is to
    /// declare it, if that exists.
    pub(crate) fn members(&self, session: &Session<'_>) -> BTreeSet<(Option<Generation>, MemberId)> {
        let adopted: BTreeSet<&str> = self.goal.adopted.iter().map(|object| object.logical_id()).collect();
        let mut all = BTreeSet::new();
        for (_, step) in
            self.steps.iter().filter(|(id, it)| it.diff.action > Action::Nothing || adopted.contains(id.as_str()))
        {
            let subject = step.subject.as_ref();
            let physical = subject.map(|subject| &subject.physical);
            let members = session.lists.members(&step.desired.resource_type, physical, &step.desired.properties);
            let ids = members.iter().filter(|it| it.place != Place::Effect).flat_map(Member::ids);
            all.extend(ids.map(|id| (subject.map(|subject| subject.generation), id.clone())));
        }
        all
    }

    pub(crate) fn member_ids(&self, session: &Session<'_>) -> BTreeSet<MemberId> {
        self.members(session).into_iter().map(|(_, id)| id).collect()
    }
}
