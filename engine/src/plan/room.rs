//! Finds what is in the way of a step: the holder of a name or a slot that the step needs, and all that hangs on it.

use std::collections::BTreeMap;

use backstay_journal::{Bond, Condition, Generation, Object};
use indexmap::IndexMap;
use petgraph::algo::has_path_connecting;
use petgraph::graphmap::DiGraphMap;

use super::fit::{is_known, may_coincide};
use super::{Clears, Need, Obstacle, Planner, Step, are_distinct, is_capture};
use crate::diagnostic::Diagnostic;
use crate::provider::{Claim, ClaimKind};

/// Pairs of steps of which the first gives up, by an update, what the second takes.
pub(super) type Handovers = Vec<(String, String)>;

struct Room<'a> {
    planner: &'a Planner<'a>,
    steps: &'a IndexMap<String, Step>,
    clears: &'a mut Clears,
    holders: BTreeMap<Claim, Vec<Generation>>,
    anchored: BTreeMap<Generation, Vec<Generation>>,
    subjects: BTreeMap<Generation, &'a Step>,
    order: DiGraphMap<&'a str, ()>,
    handovers: Handovers,
}

impl Planner<'_> {
    pub(super) fn make_room(
        &self,
        steps: &IndexMap<String, Step>,
        clears: &mut Clears,
    ) -> Result<Handovers, Vec<Diagnostic>> {
        for object in self.state.objects.values().filter(|object| object.condition != Condition::Missing) {
            self.session.catalog.of(object).map_err(|one| vec![one])?;
        }
        let doubled = self.double_claims(steps);
        if !doubled.is_empty() {
            return Err(doubled);
        }
        let mut changing = steps.values().filter(|step| step.fit.need > Need::Nothing).peekable();
        if changing.peek().is_none() {
            return Ok(Handovers::new());
        }
        let mut room = Room::new(self, steps, clears).map_err(|one| vec![one])?;
        let errors: Vec<_> = changing.filter_map(|step| room.admit(step).err()).collect();
        if errors.is_empty() { Ok(room.handovers) } else { Err(errors) }
    }

    fn double_claims(&self, steps: &IndexMap<String, Step>) -> Vec<Diagnostic> {
        let mut claimants = BTreeMap::new();
        let claims = steps.iter().flat_map(|(id, step)| step.claims.iter().map(move |claim| (claim, id, step)));
        let doubled = claims.filter(|(claim, ..)| is_known(claim)).filter_map(|(claim, id, step)| {
            let first = claimants.insert(claim, id).filter(|first| *first != id)?;
            let message = format!("`{first}` and `{id}` both declare {}", self.describe(claim));
            Some(
                Diagnostic::error(&step.wanted.span, message)
                    .with_hint("it cannot exist twice: merge them, or change one"),
            )
        });
        doubled.collect()
    }

    fn describe(&self, claim: &Claim) -> String {
        self.session.engine.vault.redact(&claim.to_string())
    }
}

impl<'a> Room<'a> {
    fn new(
        planner: &'a Planner<'a>,
        steps: &'a IndexMap<String, Step>,
        clears: &'a mut Clears,
    ) -> Result<Self, Diagnostic> {
        let (holders, mut anchored) = (planner.session.catalog.holders(planner.state), BTreeMap::<_, Vec<_>>::new());
        for object in planner.state.objects.values().filter(|object| object.condition != Condition::Missing) {
            // Without its driver, nobody knows what it is in the way of.
            planner.session.catalog.of(object)?;
            for dependency in object.placement.dependencies.iter().filter(|each| each.bond == Bond::Anchored) {
                anchored.entry(dependency.on).or_default().push(object.generation);
            }
        }
        let subjects = steps.values().filter_map(|step| Some((step.subject.as_ref()?.generation, step))).collect();
        let edges =
            steps.iter().flat_map(|(id, step)| step.dependencies.iter().map(move |on| (on.as_str(), id.as_str())));
        let mut order: DiGraphMap<&str, ()> = edges.collect();
        for id in steps.keys() {
            order.add_node(id);
        }
        Ok(Self { planner, steps, clears, holders, anchored, subjects, order, handovers: Vec::new() })
    }

    fn admit(&mut self, step: &'a Step) -> Result<(), Diagnostic> {
        for claim in &step.claims {
            for holder in self.holders.get(claim).cloned().unwrap_or_default() {
                self.take(step, claim, &self.planner.state.objects[&holder])?;
            }
        }
        let old = step.predecessor.as_ref().or(step.subject.as_ref()).filter(|old| old.condition != Condition::Missing);
        match old {
            Some(old) if step.fit.need == Need::Create && old.resource_type == step.wanted.resource_type => {
                self.clear_on_suspicion(step, old)
            }
            _ => Ok(()),
        }
    }

    /// Gets `claim` from the object that is known to hold it.
    fn take(&mut self, step: &'a Step, claim: &Claim, holder: &Object) -> Result<(), Diagnostic> {
        let (id, own) = (step.wanted.logical_id.as_str(), step.subject_is(holder.generation));
        if own && step.fit.need < Need::Create {
            return Ok(());
        }
        let giver = self.subjects.get(&holder.generation).filter(|giver| giver.fit.need < Need::Create);
        if let Some(giver) = giver.map(|giver| giver.wanted.logical_id.as_str())
            && !has_path_connecting(&self.order, id, giver, None)
        {
            self.order.add_edge(giver, id, ());
            self.handovers.push((giver.to_owned(), id.to_owned()));
            return Ok(());
        }
        let (goal, certain) = (self.planner.goal, !own || step.fit.certain);
        let deletes = self.planner.disposal(holder, self.steps)?.deletes();
        let unwanted = !holder.established || self.planner.standing_disposal(holder).is_some();
        let asked = goal.replace.covers(id) || goal.replace.covers(holder.logical_id());
        let allowed = claim.kind == ClaimKind::Slot || goal.undoes() || unwanted || asked;
        let exclusive = holder.logical_id() == id && step.driver.schema.deletes_before_creating();
        if (deletes && (allowed || exclusive)) || self.clears.contains_key(&holder.generation) {
            self.clear(holder.generation, &Obstacle { to: id.to_owned(), holder: holder.generation, certain });
            return Ok(());
        }
        if !certain {
            // If the replacement does come, it fails at apply with the same advice.
            return Ok(());
        }
        let whose = if holder.logical_id() == id {
            "its old resource".to_owned()
        } else {
            format!("`{}`", holder.logical_id())
        };
        let cause = if step.fit.causes.is_empty() {
            String::new()
        } else {
            format!(" (it is replaced for {})", step.fit.causes.join(", "))
        };
        let message = format!("`{id}` needs {}, which {whose} still holds{cause}", self.planner.describe(claim));
        Err(Diagnostic::error(&step.wanted.span, message).with_hint(match (deletes, goal.undoes()) {
            (true, _) => format!("choose another name, or pass `--replace={id}` to delete the old resource first"),
            (false, false) => "the old resource is to be retained, so choose another name".to_owned(),
            (false, true) => {
                format!("that resource is to be retained; `backstay rollback --orphan {id}` goes on without it")
            }
        }))
    }

    /// Deletes the old half first where a collision with it cannot be known yet, but is to be expected.
    fn clear_on_suspicion(&mut self, step: &Step, old: &Object) -> Result<(), Diagnostic> {
        let (id, goal) = (&step.wanted.logical_id, self.planner.goal);
        let serves_another = self.subjects.get(&old.generation).is_some_and(|other| other.wanted.logical_id != *id);
        if serves_another || is_capture(&old.resource_type) {
            return Ok(());
        }
        let held = self.planner.session.catalog.of(old)?.held_claims(old);
        let overlaps: Vec<&Claim> =
            step.claims.iter().filter(|claim| held.iter().any(|other| may_coincide(claim, other))).collect();
        let named_anew = step
            .driver
            .provider
            .naming(&step.wanted.properties)
            .is_some_and(|naming| !step.wanted.properties.contains_key(&naming.property));
        let possible = !named_anew && !are_distinct(&step.claims, &held);
        let expected = step.driver.schema.deletes_before_creating()
            || (possible && (goal.undoes() || goal.replace.named.contains(id)))
            || (goal.replace.all && !overlaps.is_empty())
            || (overlaps.iter().any(|claim| claim.kind == ClaimKind::Slot) && !self.is_anchored_anew(step));
        if expected && self.planner.disposal(old, self.steps)?.deletes() {
            let certain = step.fit.certain && overlaps.iter().all(|claim| is_known(claim));
            self.clear(old.generation, &Obstacle { to: id.clone(), holder: old.generation, certain });
        }
        Ok(())
    }

    /// Whether the step is replaced because its parent is. Its slot is then on the new parent.
    fn is_anchored_anew(&self, step: &Step) -> bool {
        let references = self.planner.goal.blueprint.resources[&step.wanted.logical_id].properties.references();
        references
            .iter()
            .filter(|reference| step.driver.schema.is_create_only(&reference.path))
            .any(|reference| self.steps.get(&reference.resource).is_some_and(|parent| parent.fit.need == Need::Create))
    }

    fn clear(&mut self, generation: Generation, obstacle: &Obstacle) {
        let mut blocking = vec![generation];
        while let Some(generation) = blocking.pop() {
            if self.clears.entry(generation).or_default().insert(obstacle.clone()) {
                blocking.extend(self.anchored.get(&generation).into_iter().flatten());
            }
        }
    }
}
