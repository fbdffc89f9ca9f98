//! Turns the maps that are calls into calls. That depends on the place: an output may be named `Ref`, and
//! `Condition` is a function only among conditions.

use crate::template::{Function, Node, Value};

pub(super) fn recognise(root: &mut Node) {
    let Value::Map(sections) = &mut root.value else { return };
    for (name, section) in sections {
        match name.as_str() {
            "Conditions" => section.node.for_each_child(|condition| lift(condition, true)),
            "Resources" | "Outputs" | "Rules" => section.node.for_each_child(|declaration| {
                declaration.for_each_child(|value| lift(value, name == "Rules"));
            }),
            _ => {}
        }
    }
}

fn lift(node: &mut Node, among_conditions: bool) {
    let expanding = node.keys().find_map(Function::expanding);
    if let Some(function) = expanding {
        *node = Node::call(function, node.clone(), &node.span);
        return;
    }
    node.for_each_child(|child| lift(child, among_conditions));
    let Value::Map(map) = &mut node.value else { return };
    let function = map.first().filter(|_| map.len() == 1).and_then(|(key, _)| Function::named(key));
    if let Some(function) = function.filter(|function| among_conditions || *function != Function::Condition)
        && let Some((_, entry)) = map.pop()
    {
        let argument = if function == Function::GetAtt { resource_and_attribute(entry.node) } else { entry.node };
        node.value = Value::Call(function, Box::new(argument));
    }
}

/// `A.B.C`, `[A.B.C]` and `[A, B, C]` all mean `[A, B.C]`.
fn resource_and_attribute(argument: Node) -> Node {
    let parts: Option<Vec<&str>> = argument.one_or_many().iter().map(Node::scalar).collect();
    let dotted = parts.filter(|parts| parts.len() != 2).map(|parts| parts.join("."));
    match dotted.as_deref().and_then(|dotted| dotted.split_once('.')) {
        Some((resource, attribute)) => {
            let span = &argument.span;
            Node::list(vec![Node::text(resource, span), Node::text(attribute, span)], span)
        }
        None => argument,
    }
}
