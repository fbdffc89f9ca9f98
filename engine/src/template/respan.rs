//! A template on its way through a macro: out as JSON, and back with the places of what the user wrote.

use serde_json::{Value as Json, json};

use super::package::{descend, entries_mut};
use super::stored::{from_clear, number};
use super::{Entry, Function, Node, Value};
use crate::value::{Secret, Span};

/// Followed by a number, it is what a `Ref` names in the place of a secret.
const HIDDEN: &str = "Backstay::Hidden";

/// The template as a macro reads it. The secrets that stand in it stay behind, in `hidden`.
pub(super) fn to_json(node: &Node, hidden: &mut Vec<Node>) -> Json {
    match &node.value {
        Value::Null => Json::Null,
        Value::NoValue => json!({"Ref": "AWS::NoValue"}),
        Value::Bool(flag) => Json::Bool(*flag),
        Value::Number(spelling) => number(spelling).map_or_else(|| spelling.as_str().into(), Json::Number),
        Value::Text(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(|item| to_json(item, hidden)).collect(),
        Value::Map(map) => map.iter().map(|(key, entry)| (key.clone(), to_json(&entry.node, hidden))).collect(),
        Value::Call(Function::Transform | Function::ForEach, map) => to_json(map, hidden),
        Value::Call(function, argument) => json!({function.name(): to_json(argument, hidden)}),
        Value::Secret(_) | Value::Sealed(_) => {
            hidden.push(node.clone());
            json!({"Ref": format!("{HIDDEN}{}", hidden.len() - 1)})
        }
    }
}

/// What a macro made of `original`. What it made from nothing is placed `at` the macro's name.
pub(super) fn from_json(expanded: &Json, original: &Node, hidden: &[Node], at: &Span) -> Node {
    let mut root = from_clear(expanded, at);
    super::parse::calls::recognise(&mut root);
    graft(&mut root, original);
    if let (Some(Node { value: Value::Map(made), .. }), Some(written)) =
        (descend(&mut root, "Resources"), original.get("Resources"))
    {
        for (id, entry) in made {
            let Some((source, span)) = origin(id, written) else { continue };
            let is_own = written.get(id).is_some();
            if is_own && source.get("Type").and_then(Node::scalar) == entry.node.get("Type").and_then(Node::scalar) {
                continue;
            }
            *entry = Entry { key_span: span.clone(), node: entry.node.clone().placed(span) };
            let kind = source.get("Type").and_then(Node::scalar).and_then(|name| name.rsplit("::").next());
            let globals = kind.and_then(|kind| original.get("Globals")?.get(kind));
            if let Some(properties) = descend(&mut entry.node, "Properties").filter(|_| is_own) {
                globals
                    .into_iter()
                    .chain(source.get("Properties"))
                    .for_each(|written| graft_within(properties, written));
            }
        }
    }
    restore(&mut root, hidden);
    root
}

/// The resource that `id` is or was generated from, and the place that is most to do with it.
pub(super) fn origin<'a>(id: &str, resources: &'a Node) -> Option<(&'a Node, &'a Span)> {
    let events = |resource: &'a Node| resource.get("Properties")?.get("Events");
    let is_plain = |entry: &Entry| {
        let is_sam =
            entry.node.get("Type").and_then(Node::scalar).is_some_and(|name| name.starts_with("AWS::Serverless::"));
        !is_sam && entry.node.get("Connectors").is_none()
    };
    let parents = resources.entries().filter(|(name, _)| id.starts_with(name));
    if let Some((name, parent)) = parents.max_by_key(|(name, entry)| (*name == id, !is_plain(entry), name.len())) {
        let rest = id.strip_prefix(name).unwrap_or_default();
        let parts = events(&parent.node).into_iter().chain(parent.node.get("Connectors")).flat_map(Node::entries);
        let part = parts.filter(|(name, _)| rest.starts_with(name)).max_by_key(|(name, _)| name.len());
        return Some((&parent.node, part.map_or(&parent.key_span, |(_, part)| &part.key_span)));
    }
    // SAM's implicit APIs come from the events that name no API.
    let (kind, link) = [("ServerlessRestApi", ("Api", "RestApiId")), ("ServerlessHttpApi", ("HttpApi", "ApiId"))]
        .into_iter()
        .find_map(|(prefix, event)| id.starts_with(prefix).then_some(event))?;
    resources.children().find_map(|resource| {
        let (_, event) = events(resource)?.entries().find(|(_, event)| {
            let names_api = event.node.get("Properties").and_then(|properties| properties.get(link)).is_some();
            event.node.get("Type").and_then(Node::scalar) == Some(kind) && !names_api
        })?;
        Some((resource, &event.key_span))
    })
}

/// Gives `made` the places of `written` wherever the two have the same shape, and numbers their spelling.
fn graft(made: &mut Node, written: &Node) {
    *made = std::mem::replace(made, Node::new(Value::Null, &written.span)).placed(&written.span);
    graft_within(made, written);
}

fn graft_within(made: &mut Node, written: &Node) {
    match (&mut made.value, &written.value) {
        (Value::Map(map), Value::Map(original)) => {
            for (key, entry) in map {
                if let Some(original) = original.get(key) {
                    entry.key_span = original.key_span.clone();
                    graft(&mut entry.node, &original.node);
                }
            }
        }
        (Value::List(items), Value::List(original)) if items.len() == original.len() => {
            items.iter_mut().zip(original).for_each(|(item, original)| graft(item, original));
        }
        (Value::Call(function, argument), Value::Call(same, original)) if function == same => graft(argument, original),
        (Value::Number(spelling), Value::Number(original)) if number(spelling) == number(original) => {
            original.clone_into(spelling);
        }
        _ => {}
    }
}

fn restore(node: &mut Node, hidden: &[Node]) {
    let index = match &node.value {
        Value::Call(Function::Ref, name) => name.scalar().and_then(|name| name.strip_prefix(HIDDEN)?.parse().ok()),
        _ => None,
    };
    match index.and_then(|index: usize| hidden.get(index)) {
        Some(secret) => node.clone_from(secret),
        None => node.for_each_child(|child| restore(child, hidden)),
    }
}

/// Makes a secret of all the text in resources and outputs into which a macro has copied one of `secrets`.
pub(super) fn conceal_copies(root: &mut Node, original: &Node, secrets: &[&str]) {
    fn conceal(node: &mut Node, is_copy: &dyn Fn(&str) -> bool) {
        match &node.value {
            Value::Text(text) if is_copy(text) => node.value = Value::Secret(Secret::new(text)),
            _ => node.for_each_child(|child| conceal(child, is_copy)),
        }
    }
    let written: std::collections::HashSet<&str> = original.descendants().filter_map(Node::scalar).collect();
    let is_copy = |text: &str| {
        !written.contains(text) && secrets.iter().any(|secret| !secret.is_empty() && text.contains(secret))
    };
    for (_, section) in entries_mut(root).filter(|(name, _)| matches!(*name, "Resources" | "Outputs")) {
        let values = entries_mut(section).flat_map(|(_, declared)| entries_mut(declared));
        values
            .filter(|(key, _)| matches!(*key, "Properties" | "Value"))
            .for_each(|(_, value)| conceal(value, &is_copy));
    }
}
