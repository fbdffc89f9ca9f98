//! A plan as people and scripts see it. Secrets are masked.

use std::collections::{BTreeMap, BTreeSet};

use backstay_journal::{
    ChangeType, Closing, Condition, Disposal, Generation, Object, Operation, Output, Outputs, Route, State,
};

use super::{Access, Direction, Draft, Need, Planner, Step, access, differences};
use crate::schema::Difference;

#[derive(Clone, Debug, Default)]
pub struct Preview {
    pub direction: Direction,
    /// The last committed revision.
    pub revision: u64,
    /// One for each logical id that is touched.
    pub changes: Vec<Change>,
    /// Objects from earlier runs that serve no logical id, and go too.
    pub leftovers: Vec<Change>,
    pub outputs: Outputs,
    pub output_changes: Vec<OutputChange>,
    /// For a rollback: what it makes of each step in the journal, the last step first.
    pub undoing: Vec<Undoing>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub id: String,
    pub resource_type: String,
    pub previous_type: Option<String>,
    pub action: ChangeType,
    /// False if `action` is the worst case of values that are not known yet.
    pub certain: bool,
    pub route: Route,
    pub moved_from: Option<String>,
    /// For a removed resource with data: the new logical id that it looks renamed to.
    pub likely_rename: Option<String>,
    /// Why it is replaced.
    pub causes: Vec<String>,
    /// `expected` is the old value, and `actual` the new one.
    pub differences: Vec<Difference>,
    /// What the values that are not known yet will be made from, by path.
    pub origins: BTreeMap<String, String>,
    /// The permissions that come and go.
    pub access: Vec<Access>,
    /// The paths at which someone's change by hand is overwritten.
    pub overwrites: Vec<String>,
    /// What becomes of the old resource.
    pub disposal: Option<Disposal>,
    /// The old resource goes before the commit, so a rollback cannot bring back what it held.
    pub deletes_first: bool,
    pub loses_data: bool,
    pub note: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct OutputChange {
    pub name: String,
    pub before: Option<Output>,
    pub after: Option<Output>,
}

#[derive(Clone, Debug)]
pub struct Undoing {
    pub id: String,
    pub resource_type: String,
    pub operation: Operation,
    pub becomes: &'static str,
}

impl Preview {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.leftovers.is_empty() && self.output_changes.is_empty()
    }

    /// For a command that would only finish cleaning up.
    pub(crate) fn of_cleanup(state: &State) -> Self {
        Self {
            direction: Direction::Undo,
            revision: state.committed.number,
            leftovers: state.pending_deletes().map(|(object, _)| Change::deletion(object)).collect(),
            outputs: state.committed.outputs.clone(),
            ..Self::default()
        }
    }

    /// What committing an open window brings to an end.
    pub(crate) fn of_window(state: &State, closing: &Closing) -> Self {
        let changes = closing.changes.iter().filter_map(|(id, &action)| {
            let object = state.serving(id).or(state.committed.objects.get(id))?;
            let old = state.committed.objects.get(id).and_then(|old| state.objects.get(&old.generation));
            let disposal = old
                .filter(|old| old.condition != Condition::Missing)
                .and_then(|old| closing.disposals.get(&old.generation))
                .copied();
            Some(Change { disposal, ..Change::new(id, &object.resource_type, object.provisioned_by, action) })
        });
        Self { changes: changes.collect(), ..Self::default() }
    }

    pub(crate) fn noting(mut self, notes: &[String]) -> Self {
        self.notes.extend_from_slice(notes);
        self
    }

    /// Whether anyone may do anything afterwards that they could not before, as far as the plan can tell.
    pub fn broadens_access(&self) -> bool {
        self.changes.iter().flat_map(|change| &change.access).any(Access::broadens)
    }

    pub fn losses(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().chain(&self.leftovers).filter(|change| change.loses_data)
    }
}

impl Change {
    fn new(id: &str, resource_type: &str, route: Route, action: ChangeType) -> Self {
        Self {
            id: id.to_owned(),
            resource_type: resource_type.to_owned(),
            previous_type: None,
            action,
            certain: true,
            route,
            moved_from: None,
            likely_rename: None,
            causes: Vec::new(),
            differences: Vec::new(),
            origins: BTreeMap::new(),
            access: Vec::new(),
            overwrites: Vec::new(),
            disposal: None,
            deletes_first: false,
            loses_data: false,
            note: None,
        }
    }

    /// The change, for a replacement that did not come about.
    pub(crate) fn in_place(self) -> Self {
        Self { causes: Vec::new(), disposal: None, deletes_first: false, loses_data: false, ..self }
    }

    pub(crate) fn adoption(object: &Object) -> Self {
        Self::new(object.logical_id(), &object.resource_type, object.provisioned_by, ChangeType::Adopt)
    }

    pub(crate) fn deletion(object: &Object) -> Self {
        Self::new(object.logical_id(), &object.resource_type, object.provisioned_by, ChangeType::Delete)
    }
}

impl Planner<'_> {
    pub(super) fn preview(
        &self,
        draft: &Draft,
        deleted_first: &BTreeSet<Generation>,
        disposals: &BTreeMap<Generation, Disposal>,
    ) -> Preview {
        let with_fate = |change: Change, old: &Object| match disposals.get(&old.generation) {
            // What someone else has deleted is only forgotten, which is not to retain it.
            Some(_) if old.condition == Condition::Missing => Change {
                note: change.note.or((change.action == ChangeType::Delete).then_some("it is gone already")),
                ..change
            },
            Some(&disposal) => Change {
                disposal: Some(disposal),
                deletes_first: deleted_first.contains(&old.generation),
                loses_data: self.loses_data(old, disposal),
                ..change
            },
            None => change,
        };
        let (mut changes, mut leftovers, mut told) = (Vec::new(), Vec::new(), BTreeSet::new());
        for step in draft.steps.values() {
            let Some(change) = self.change(step) else { continue };
            let old = step.predecessor.as_ref().or(step.subject.as_ref());
            told.extend(old.map(|old| old.generation));
            changes.push(match old {
                Some(old) => with_fate(change, old),
                None => change,
            });
        }
        let mut removed = BTreeSet::new();
        for object in disposals.keys().rev().filter(|each| !told.contains(each)).map(|each| &self.state.objects[each]) {
            let standing = self.standing_disposal(object);
            let change = with_fate(Change::deletion(object), object);
            if standing == Some(Disposal::Keep) && change.disposal == standing {
                continue;
            }
            if standing.is_none() && !self.goal.declares(object.logical_id()) && removed.insert(object.logical_id()) {
                let goes = change.disposal.is_some_and(Disposal::deletes).then_some(&object.settings.properties);
                changes.push(Change {
                    access: access::between(&object.resource_type, goes, None),
                    likely_rename: self.likely_rename(object, &draft.steps).map(str::to_owned),
                    ..change
                });
            } else {
                leftovers.push(change);
            }
        }
        let suggest = |change: &Change| {
            let (old, new) = (&change.id, change.likely_rename.as_ref()?);
            Some(format!("{new} starts empty. If it is {old} under a new id, `--move {old}={new}` keeps the data."))
        };
        Preview {
            direction: self.goal.direction,
            revision: self.state.committed.number,
            notes: changes.iter().filter_map(suggest).collect(),
            changes,
            leftovers,
            outputs: draft.outputs.clone(),
            output_changes: output_changes(&self.state.committed.outputs, &draft.outputs),
            undoing: if self.goal.undoes() { self.undoing(draft, disposals) } else { Vec::new() },
        }
    }

    fn change(&self, step: &Step) -> Option<Change> {
        let (wanted, action) = (&step.wanted, step.change_type(step.fit.need)?);
        let kept = step.subject.as_ref().filter(|_| step.fit.need < Need::Create);
        let old = kept.or(step.predecessor.as_ref()).filter(|old| old.resource_type == wanted.resource_type);
        let recreated = kept.is_none() && self.goal.restore.contains_key(&wanted.logical_id);
        let note = match action {
            _ if recreated && step.driver.schema.is_stateful() => Some("it comes back empty"),
            _ if kept.is_some_and(|kept| kept.is_adopted_since(self.state.committed.number)) => {
                Some("the stack takes over a resource that exists")
            }
            ChangeType::Replace if kept.is_some() => Some("the earlier resource, which still exists, serves again"),
            ChangeType::Adopt => Some("the stack takes back a resource that it had kept"),
            ChangeType::Create if kept.is_some() => Some("an earlier run made it, and this one finishes it"),
            ChangeType::Create if step.predecessor.is_some() => Some("it was deleted outside backstay"),
            ChangeType::Update if step.answers_anew() => Some("its handler may answer by replacing it"),
            _ => None,
        };
        let edit = kept.and_then(|kept| self.goal.edits.get(&kept.generation));
        let (differences, overwrites) = old.map(|old| differences::of_step(step, old, edit)).unwrap_or_default();
        let previous_type = step.predecessor.as_ref().map(|old| old.resource_type.clone());
        let written = self.goal.blueprint.resources.get(&wanted.logical_id).map(|definition| &definition.properties);
        let (after, origins) = differences::with_origins(&wanted.properties, written);
        let before = old.filter(|_| action != ChangeType::Create).map(|old| &old.settings.properties);
        Some(Change {
            access: access::between(&wanted.resource_type, before, Some(&after)),
            origins,
            previous_type: previous_type.filter(|previous| *previous != wanted.resource_type),
            certain: step.fit.certain || (step.fit.need == Need::Update && step.change_type(Need::Nothing).is_some()),
            moved_from: kept.map(|kept| kept.logical_id().to_owned()).filter(|from| *from != wanted.logical_id),
            causes: if action == ChangeType::Replace { step.fit.causes.clone() } else { Vec::new() },
            differences,
            overwrites,
            note,
            ..Change::new(&wanted.logical_id, &wanted.resource_type, step.driver.route, action)
        })
    }

    fn undoing(&self, draft: &Draft, disposals: &BTreeMap<Generation, Disposal>) -> Vec<Undoing> {
        let subjects: BTreeMap<Generation, Need> =
            draft.steps.values().filter_map(|step| Some((step.subject.as_ref()?.generation, step.fit.need))).collect();
        let mut seen = BTreeSet::new();
        let journaled = self.state.run.iter().flat_map(|run| run.steps.iter().rev());
        let distinct = journaled.filter(|step| seen.insert((step.generation, step.operation as u8)));
        let undoing = distinct.map(|step| {
            let generation = &step.generation;
            let original = self.goal.restore.get(&step.logical_id).is_some_and(|each| each.generation == *generation);
            let becomes = match (disposals.get(generation), subjects.get(generation)) {
                _ if self.goal.orphans.contains(&step.logical_id) => "left as it is",
                _ if self.state.open.contains_key(generation) => "looked up first, since its outcome is unknown",
                (Some(Disposal::Delete), _) => "deleted",
                (Some(Disposal::Snapshot), _) => "deleted after a snapshot",
                (Some(Disposal::Keep), _) => "retained, for the next deploy to take back",
                (Some(Disposal::Release), _) if self.state.objects[generation].adopted.is_some() => {
                    "put back as it was found, and let go"
                }
                (Some(Disposal::Release), _) => "skipped: the resource is gone",
                (None, Some(_)) if !self.state.objects[generation].is_usable() => "skipped: someone else deleted it",
                (None, Some(Need::Update)) => "reverted",
                (None, None) if original && step.operation == Operation::Delete => "created again",
                (None, _) => "skipped: nothing is left to undo",
            };
            let (id, resource_type) = (step.logical_id.clone(), step.resource_type.clone());
            Undoing { id, resource_type, operation: step.operation, becomes }
        });
        undoing.collect()
    }
}

fn output_changes(before: &Outputs, after: &Outputs) -> Vec<OutputChange> {
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let changed = names.into_iter().filter(|name| before.get(*name) != after.get(*name));
    let change = |name: &String| OutputChange {
        name: name.clone(),
        before: before.get(name).cloned(),
        after: after.get(name).cloned(),
    };
    changed.map(change).collect()
}
