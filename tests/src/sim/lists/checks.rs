//! Judges a shared list by the templates that name its items, and by what people have added.

use std::collections::BTreeSet;

use backstay_engine::live::drift::{Scope, Status};

use super::{Entry, GROUP, PERSONS, items};
use crate::sim::audit::Audit;
use crate::sim::runner::{STACKS, is_tidy};
use crate::sim::verdict::{Verdict, require};
use crate::sim::world::is_undoing;
use crate::sim::{Design, Kind, Sim, Weather, World};

fn declared(design: &Design) -> BTreeSet<String> {
    let inline = design.nodes.iter().flat_map(|node| items(&node.properties)).map(str::to_owned);
    let members = design.nodes.iter().filter(|node| node.kind == Kind::Member);
    inline.chain(members.map(|node| Entry::of(&node.properties).item)).collect()
}

impl Audit {
    /// Whether the stack declares the item, however its run ends.
    fn holds_on_to(&self, item: &str) -> bool {
        let goes_forward = self.state.run.is_some() && !is_undoing(&self.state);
        declared(&self.committed).contains(item) && (!goes_forward || declared(&self.attempted).contains(item))
    }
}

impl World {
    /// What the group's list holds.
    pub fn listed(&self) -> BTreeSet<String> {
        self.account.entries.iter().map(|entry| entry.item.clone()).collect()
    }

    pub fn enlist_by_hand(&mut self, item: &str) {
        self.account.entries.insert(Entry { group: GROUP.to_owned(), item: item.to_owned() });
        self.audit_mut().added_by_hand.insert(item.to_owned());
        self.tally.count("list: added by hand");
        self.log(format_args!("by hand, the list gets {item}"));
    }

    /// Judges a call that is about to take an item out.
    pub(in crate::sim) fn may_delist(&self, entry: &Entry) -> Verdict {
        let item = &entry.item;
        if !self.account.entries.contains(entry) {
            return Ok(());
        }
        let holder = self.audits.iter().find(|audit| audit.holds_on_to(item)).map(|audit| STACKS[audit.stack]);
        require!(MembersStay, holder.is_none(), "{item} is taken out, which {holder:?} declares");
        let is_theirs = self.audit().added_by_hand.contains(item) && !self.audit().reverts;
        require!(MembersStay, !is_theirs, "{item} is taken out, which a person added");
        Ok(())
    }

    pub(in crate::sim) fn lists_match(&self) -> Verdict {
        if !self.account.resources.values().any(|resource| resource.kind == Kind::Group) {
            return Ok(());
        }
        let listed = self.listed();
        for audit in self.audits.iter().filter(|audit| audit.state.run.is_none()) {
            let wanted = &declared(&audit.committed) | &audit.added_by_hand;
            require!(MembersStay, wanted.is_subset(&listed), "the list has {listed:?}, and must have {wanted:?}");
        }
        if self.audits.iter().all(|audit| is_tidy(&audit.state)) {
            let is_declared = |item: &&String| self.audits.iter().any(|it| declared(&it.committed).contains(*item));
            let left = listed.iter().find(|item| !is_declared(item) && !PERSONS.contains(&item.as_str()));
            require!(NoLeak, left.is_none(), "{left:?} stays in the list, and nothing declares it");
        }
        Ok(())
    }
}

/// Only a person's item is drift, and of the group alone.
pub(super) async fn drift_is_true(sim: &Sim) -> Verdict {
    let has_persons = sim.world().listed().iter().any(|item| PERSONS.contains(&item.as_str()));
    for (stack, engine) in sim.engines(Weather::default()).iter().enumerate() {
        for it in backstay_engine::command::drift(engine, &sim.state_of(stack), &Scope::default()).await {
            let differs = has_persons && it.resource_type == Kind::Group.type_name();
            require!(DriftIsTrue, matches!(it.status, Status::InSync) != differs, "`{}` is {:?}", it.id, it.status);
        }
    }
    sim.world().tally.count("list: drift compared");
    Ok(())
}
