//! Putting a resource's settings back need not put its attributes back: a table's stream gets a new ARN, and a launch
//! template a new version. Recorded settings that read such an attribute follow it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backstay_journal::{Object, Properties};
use serde_json::Value;

use super::{Goal, Kind, Plan};
use crate::session::{Driver, Session, Source, heal};
use crate::template::{Node, Reference};
use crate::value::{Diagnostic, Span, marker};

/// The recorded properties of one resource, with the live value of all that they read.
pub(super) struct Restored {
    pub properties: Properties,
    /// The attributes that may yet change, and are taken not to.
    pub presumed: BTreeSet<String>,
}

impl Restored {
    /// A rollback presumes that attributes come back, since it can plan again if one does not. Its worst case would
    /// ask to lose data that is seldom at stake. Any other run has one plan, which must show the worst case.
    pub async fn of(
        session: &Session<'_>,
        goal: &Goal,
        logical_id: &str,
        original: &Object,
        source: Source<'_>,
    ) -> Result<Self, Vec<Diagnostic>> {
        let definition = &goal.blueprint.resources[logical_id];
        let recorded = &original.settings.properties;
        let mut restored = Self { properties: recorded.clone(), presumed: BTreeSet::new() };
        let mut paths = Vec::new();
        let mut references = definition.properties.references();
        let read = references.iter().map(|reference| &reference.resource);
        let awaited = read.chain(&definition.depends_on).flat_map(|id| goal.blueprint.with_nested(id.clone()));
        let dynamic: Vec<_> = awaited.flat_map(|id| goal.dynamic_references_to(&id, recorded)).collect();
        references.extend(dynamic);
        for reference in references {
            match (source(&reference), &reference.attribute) {
                (Some(now), _) if goal.answers_otherwise(&reference, &now) => paths.push(reference.path),
                (None, Some(attribute)) if !goal.restores_echo(&reference.resource, attribute) => {
                    if goal.undoes() {
                        restored.presumed.insert(format!("{}.{attribute}", reference.resource));
                    } else {
                        paths.push(reference.path);
                    }
                }
                _ => {}
            }
        }
        if paths.is_empty() {
            return Ok(restored);
        }
        let driver = session.catalog.of(original)?;
        let resolved = session.properties(&goal.blueprint, logical_id, source).await?;
        let fresh = driver.schema.coerce(&resolved, &definition.span, &session.engine.vault)?;
        for path in &paths {
            copy_at(path, &fresh, &mut restored.properties);
        }
        // A replacement needs a name of its own.
        if let Some(name) = &original.placement.generated_name
            && !driver.replacing(recorded, &restored.properties).is_empty()
        {
            restored.properties.shift_remove(name);
        }
        Ok(restored)
    }
}

/// A hand edit can change an attribute, and its readers do not follow. So they must not follow either when a rollback
/// puts that edit back, and one that has followed in between goes back to its record. This has the record that goes on
/// answering them, by reader, resource and attribute.
#[derive(Clone, Default)]
pub(crate) struct Pins(BTreeMap<[String; 3], Arc<Object>>);

impl Pins {
    pub(super) fn of(session: &Session<'_>, goal: &Goal) -> Self {
        let mut pins = Self::default();
        let (Kind::Rollback { restore: records, .. } | Kind::RollbackTo { objects: records, .. }) = &goal.kind else {
            return pins;
        };
        let edited = |reference: &Reference| {
            let old = records.get(&reference.resource)?;
            let edit = goal.edits.get(&old.generation)?;
            let attribute = reference.attribute.as_ref()?;
            let driver = session.catalog.of(old).ok()?;
            let [recorded, edited] = [&edit.recorded, &edit.after].map(|it| driver.clear(&it.properties));
            let changes =
                driver.foresees(attribute) && driver.provider.changes_attribute(attribute, &recorded, &edited);
            changes.then(|| (old.clone(), attribute.clone()))
        };
        for (id, definition) in goal.blueprint.resources.iter().filter(|_| !goal.edits.is_empty()) {
            for reference in definition.properties.references() {
                if let Some((old, attribute)) = edited(&reference) {
                    pins.0.insert([id.clone(), reference.resource, attribute], old);
                }
            }
        }
        pins
    }

    /// What answers a reference of `reader`. A resource that is made again is always followed.
    pub(super) fn answerer(&self, reader: &str, reference: &Reference, source: Source<'_>) -> Option<Arc<Object>> {
        let attribute = reference.attribute.as_ref().filter(|_| !self.0.is_empty());
        let pinned = attribute.and_then(|it| self.0.get(&[reader.to_owned(), reference.resource.clone(), it.clone()]));
        let stays = |old: &&Arc<Object>| {
            source(&Reference { attribute: None, ..reference.clone() })
                .is_some_and(|it| it.generation == old.generation)
        };
        pinned.filter(stays).cloned().or_else(|| source(reference))
    }
}

/// A rollback evaluates a reader afresh if what it reads had to be made again. That is no reason to give it the next
/// version of a secret: a volatile value that reads no resource stays as it is recorded.
pub(super) fn keep_volatile(driver: &Driver, written: &Node, original: &Object, fresh: &mut Properties) {
    let references = written.references();
    let recorded = &original.settings.properties;
    let is_unfit = |text: &str| marker::is_from_plain_ssm(text) || driver.vault.open_text(text).is_err();
    for path in driver.schema.volatile() {
        let is_read_into = |it: &Reference| it.path.first().is_none_or(|key| *key == path.segments()[0]);
        if !references.iter().any(is_read_into)
            && !path.values(recorded).iter().any(|it| marker::any_text(it, &is_unfit))
        {
            path.copy(recorded, fresh);
        }
    }
}

/// A list is copied whole, since its items need not be where the template has them.
fn copy_at(path: &[String], from: &Properties, to: &mut Properties) {
    let [key, rest @ ..] = path else { return to.clone_from(from) };
    match (from.get(key), to.get_mut(key)) {
        (Some(Value::Object(from)), Some(Value::Object(to))) => copy_at(rest, from, to),
        (Some(value), _) => drop(to.insert(key.clone(), value.clone())),
        (None, _) => drop(to.shift_remove(key)),
    }
}

impl Goal {
    /// Whether an output reads something that is no longer what it was at the last commit.
    pub fn has_stale_output(&self, source: Source<'_>) -> bool {
        let nodes = self.blueprint.outputs.values().flat_map(|output| output.export.iter().chain([&output.value]));
        let mut references = nodes.flat_map(Node::references);
        references.any(|reference| source(&reference).is_some_and(|now| self.answers_otherwise(&reference, &now)))
    }

    /// The dynamic references to the stack's own parameter `logical_id`, each as the `Fn::GetAtt` that it amounts to.
    fn dynamic_references_to(&self, logical_id: &str, properties: &Properties) -> Vec<Reference> {
        let Some(parameter) = self.restore().get(logical_id).filter(|it| it.resource_type == "AWS::SSM::Parameter")
        else {
            return Vec::new();
        };
        let opening = format!("resolve:ssm:{}:", parameter.physical.reference.0);
        let names_it = |text: &str| marker::recipe(text).is_some_and(|(recipe, _)| recipe.contains(&opening));
        let reading = properties.iter().filter(|(_, value)| marker::any_text(value, &names_it));
        let reference = |(property, _): (&String, _)| Reference {
            resource: logical_id.to_owned(),
            attribute: Some("Value".to_owned()),
            path: vec![property.clone()],
            span: Span::default(),
        };
        reading.map(reference).collect()
    }

    /// Whether `now` gives another answer than the record that is being restored. What stands in for a resource that
    /// someone deleted does not count: the planner decides who follows that.
    fn answers_otherwise(&self, reference: &Reference, now: &Object) -> bool {
        let is_meant = |old: &Object| old.generation == now.generation || self.orphans().contains(&reference.resource);
        let Some(old) = self.restore().get(&reference.resource).filter(|old| is_meant(old)) else { return false };
        let Some(name) = &reference.attribute else { return old.physical.reference != now.physical.reference };
        let [before, after] = [old, now].map(|object| heal::recorded(&object.physical.attributes, name));
        after.is_some() && before != after
    }

    /// Whether the attribute only repeats a property that reads nothing, and so comes back with it.
    fn restores_echo(&self, logical_id: &str, attribute: &str) -> bool {
        let Some((old, definition)) = self.restore().get(logical_id).zip(self.blueprint.resources.get(logical_id))
        else {
            return false;
        };
        let is_read_into = |reference: &Reference| reference.path.first().is_none_or(|property| property == attribute);
        old.settings
            .properties
            .get(attribute)
            .is_some_and(|value| old.physical.attributes.get(attribute) == Some(value))
            && !definition.properties.references().iter().any(is_read_into)
    }
}

impl Plan {
    /// Names what only a later plan of this rollback can show.
    pub fn presumptions(&self) -> Vec<String> {
        let presuming = self.steps.iter().filter(|(_, step)| !step.desired.presumed.is_empty());
        let notes = presuming.map(|(id, step)| {
            let read = step.desired.presumed.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            format!("If the rollback gives {read} a new value, {id} follows it, and may be replaced in a second plan.")
        });
        notes.collect()
    }
}
