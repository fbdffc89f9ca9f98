//! Turns the maps that are calls into calls. That depends on the place: an output may be named `Ref`, and
//! `Condition` is a function only among conditions.

use crate::template::{Entry, Function, Node, Value};

pub(in crate::template) fn recognise(root: &mut Node) {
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

/// A value with its calls recognised.
pub(in crate::template) fn lifted(value: &Node) -> Node {
    let mut value = value.clone();
    lift(&mut value, false);
    value
}

/// A tree with its calls as the maps that they were written as.
pub(in crate::template) fn lowered(tree: &Node) -> Node {
    fn lower(node: &mut Node) {
        node.for_each_child(lower);
        node.value = match std::mem::replace(&mut node.value, Value::Null) {
            Value::Call(Function::Transform | Function::ForEach, map) => map.value,
            Value::Call(function, argument) => {
                let entry = Entry { key_span: node.span.clone(), node: *argument };
                Value::Map([(function.name().to_owned(), entry)].into())
            }
            value => value,
        };
    }
    let mut tree = tree.clone();
    lower(&mut tree);
    tree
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
pub(in crate::template) fn resource_and_attribute(argument: Node) -> Node {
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
