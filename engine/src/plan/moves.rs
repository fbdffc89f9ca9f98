//! Recognises a logical id that was renamed, so that its resource moves instead of being made again.

use std::collections::BTreeMap;
use std::sync::Arc;

use backstay_journal::{Generation, Object, Properties};
use serde_json::Value;

use super::{Fit, Need, Planner, Wanted};
use crate::provider::Claim;

/// The objects whose logical ids the goal no longer has.
#[derive(Default)]
pub(super) struct Moves {
    by_properties: BTreeMap<String, Vec<Generation>>,
    by_claim: BTreeMap<Claim, Generation>,
    /// How many of the added logical ids are written the same way.
    added: BTreeMap<String, usize>,
}

impl Moves {
    pub fn new(planner: &Planner<'_>) -> Self {
        let (state, goal, mut moves) = (planner.state, planner.goal, Self::default());
        if goal.undoes() {
            return moves;
        }
        for object in state.objects.values().filter(|object| object.is_usable() && !goal.declares(object.logical_id()))
        {
            // A new logical id is how a template asks a handler to run again.
            if state.is_current(object) && !crate::custom::is_custom(&object.resource_type) {
                let mut properties = object.settings.properties.clone();
                properties.retain(|key, _| object.placement.generated_name.as_ref() != Some(key));
                moves
                    .by_properties
                    .entry(likeness(&object.resource_type, properties))
                    .or_default()
                    .push(object.generation);
            }
            let claims =
                planner.session.catalog.of(object).map(|driver| driver.held_claims(object)).unwrap_or_default();
            moves.by_claim.extend(claims.into_iter().map(|claim| (claim, object.generation)));
        }
        if !moves.by_properties.is_empty() {
            for id in goal.blueprint.resources.keys().filter(|id| state.serving(id).is_none()) {
                *moves.added.entry(spelling(planner, id)).or_default() += 1;
            }
        }
        moves
    }

    /// The object that `wanted` is a renaming of: the only one with the same properties, or the one that holds
    /// what it claims.
    pub fn source(
        &self,
        planner: &Planner<'_>,
        wanted: &Wanted,
        spare: &dyn Fn(Generation) -> Option<Arc<Object>>,
    ) -> Option<(Arc<Object>, Fit)> {
        if self.by_properties.is_empty() && self.by_claim.is_empty() {
            return None;
        }
        let alike = self.by_properties.get(&likeness(&wanted.resource_type, wanted.properties.clone()));
        let unambiguous = |alike: &&Vec<Generation>| {
            alike.len() == 1 && self.added.get(&spelling(planner, &wanted.logical_id)) == Some(&1)
        };
        let catalog = &planner.session.catalog;
        let schema = catalog.schema(&wanted.resource_type, &wanted.span).ok()?;
        let claims = catalog.route(&schema, &wanted.properties, &wanted.span).ok()?.claims(&wanted.properties);
        let holders = claims.iter().filter_map(|claim| self.by_claim.get(claim));
        alike.filter(unambiguous).into_iter().flatten().chain(holders).find_map(|generation| {
            let object = spare(*generation)?;
            let fit = planner.fit(wanted, &object).ok()?;
            (fit.need < Need::Create).then_some((object, fit))
        })
    }
}

fn likeness(resource_type: &str, properties: Properties) -> String {
    let mut properties = Value::from(properties);
    properties.sort_all_objects();
    format!("{resource_type} {properties}")
}

/// How a logical id's type and properties are written, before their references are resolved.
fn spelling(planner: &Planner<'_>, logical_id: &str) -> String {
    let definition = &planner.goal.blueprint.resources[logical_id];
    let written = definition.properties.to_json(&planner.session.engine.vault).ok();
    let properties = written.and_then(|written| written.as_object().cloned()).unwrap_or_default();
    let references = definition.properties.references().into_iter();
    let mut references: Vec<_> = references.map(|each| (each.path, each.resource, each.attribute)).collect();
    references.sort();
    format!("{} {references:?}", likeness(&definition.type_name, properties))
}
