//! The calls that a child's parent makes needless: a look into a parent that is new, and a delete in one that goes.

use std::collections::BTreeMap;
use std::sync::Arc;

use backstay_journal::{Event, Generation, Intent, Object, Placement, Properties};
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{has_path_connecting, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use serde_json::Value;
use tokio::time::Instant;

use super::mutate::deletion;
use super::{Run, Stop};
use crate::schema::parent::Parentage;

/// The stack's objects that a child lies in. `None` if one of its parents is not among them.
fn parents(run: &Run<'_>, of: &Parentage, placement: &Placement, properties: &Properties) -> Option<Vec<Arc<Object>>> {
    let named = of.parents.iter().filter_map(|(key, type_name)| Some((properties.get(*key)?, *type_name)));
    let each = named.flat_map(|(value, type_name)| {
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(move |name| (name, type_name))
    });
    let find = |(name, type_name): (&Value, &str)| {
        placement.dependencies.iter().filter_map(|it| run.object(it.on)).find(|object| {
            let physical = &object.physical;
            object.resource_type == type_name
                && (*name == physical.reference.0 || physical.attributes.values().any(|value| value == name))
        })
    };
    each.map(find).collect::<Option<Vec<_>>>().filter(|parents| !parents.is_empty())
}

/// Whether nothing can be in the way of a create, since this command has only just made its parents, and made them
/// empty. A read could not be trusted to show more yet.
pub(super) fn has_empty_parents(run: &Run<'_>, create: &Intent) -> bool {
    let Some(parentage) = Parentage::of(&create.resource_type) else { return false };
    let (session, properties) = (&run.session, &create.settings.properties);
    let is_empty = |parent: &Arc<Object>| {
        run.pristine.borrow().contains(&parent.generation)
            && Instant::now() < session.consistency.incomplete_until(parent)
            && parentage.seeds.is_some_and(|seeds| !seeds.iter().any(|it| parent.settings.properties.contains_key(*it)))
    };
    parents(run, &parentage, &create.placement, properties).is_some_and(|parents| parents.iter().all(is_empty))
        && run.state(|state| state.suspects.is_empty())
        && !super::members::is_any_declared(run, &session.lists.members(&create.resource_type, None, properties), None)
}

/// Has each child that goes with a doomed parent follow that parent, which takes over its place in the order. Gives the
/// parent of each. A child whose place the parent cannot take is deleted by itself.
pub(super) fn put_after_parents(
    run: &Run<'_>,
    deletes: &mut DiGraph<(Arc<Object>, bool), ()>,
    nodes: &BTreeMap<Generation, NodeIndex>,
) -> BTreeMap<Generation, Generation> {
    let mut followers = BTreeMap::new();
    // From the end, so that a child which waits for a sibling has come to wait for their parent by its turn.
    for node in toposort(&*deletes, None).unwrap_or_default().into_iter().rev() {
        let child = deletes[node].0.clone();
        let Some(parentage) = Parentage::of(&child.resource_type).filter(|it| it.goes_with_parent) else { continue };
        let parents = parents(run, &parentage, &child.placement, &child.settings.properties).unwrap_or_default();
        let Some(&parent) = parents.first().and_then(|parent| nodes.get(&parent.generation)) else { continue };
        let neighbours = |side| deletes.neighbors_directed(node, side).collect::<Vec<_>>();
        let (earlier, later) = (neighbours(Incoming), neighbours(Outgoing));
        let needed: Vec<_> = later.iter().copied().filter(|it| *it != parent && !parentage.only_names).collect();
        let leads = |from, to| has_path_connecting(&*deletes, from, to, None);
        // What is earlier leads to the parent through the child, so that side can close no circle.
        if !later.contains(&parent) || needed.iter().any(|&other| leads(other, parent)) {
            continue;
        }
        for (from, to) in earlier.iter().map(|&it| (it, node)).chain(later.iter().map(|&it| (node, it))) {
            deletes.find_edge(from, to).and_then(|edge| deletes.remove_edge(edge));
        }
        let past_child = earlier.iter().flat_map(|&from| later.iter().map(move |&to| (from, to)));
        for (from, to) in past_child.chain(needed.into_iter().chain([node]).map(|it| (parent, it))) {
            deletes.update_edge(from, to, ());
        }
        followers.insert(child.generation, deletes[parent].0.generation);
    }
    followers
}

/// Journals the delete of a child that its parent's has carried out. There is no call for the intent to come before.
pub(super) fn record_gone(run: &Run<'_>, child: &Arc<Object>) -> Result<(), Stop> {
    let intent = Arc::new(run.attempt_at(&deletion(child, false)));
    super::trace::intends(&intent);
    run.session.echoes.forget(child.generation);
    run.record_as(Event::Intent(intent.clone()), true)?;
    Ok(run.record_as(intent.done(child.physical.clone()), true)?)
}
