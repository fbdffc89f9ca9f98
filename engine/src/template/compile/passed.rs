//! The values that a parent gives to the parameters of a nested stack.

use indexmap::IndexMap;

use crate::template::parameter::Parameter;
use crate::template::{self, Entry, Function, Node, dynamic};
use crate::value::{Diagnostic, Span};

pub(super) enum Value {
    Known {
        text: String,
        secret: bool,
    },
    /// A call that gives the value once it can be known. No constraint is checked on it.
    Waiting(Node),
}

pub(super) fn value(
    parameter: &Parameter<'_>,
    passed: &IndexMap<String, Entry>,
    stack: &Span,
) -> Result<Value, Diagnostic> {
    let name = parameter.name;
    let Some(Entry { node, .. }) = passed.get(name) else {
        let message = format!("the parameter `{name}` of this nested stack has no value and no default");
        let default =
            parameter.default.ok_or_else(|| Diagnostic::error(stack, message).with_hint("add it to `Parameters`"))?;
        return Ok(Value::Known { text: default.to_owned(), secret: false });
    };
    let (text, secret) = match (&node.value, node.scalar()) {
        (template::Value::Call(..) | template::Value::Sealed(_), _) => return waiting(parameter, node.clone()),
        (template::Value::Secret(secret), _) => (secret.expose(), true),
        (_, Some(text)) => (text, false),
        _ => {
            let error = node.mismatch(format_args!("the parameter `{name}` of a nested stack"), "text");
            return Err(error.with_hint("pass a list with Fn::Join and a comma"));
        }
    };
    if text.contains(dynamic::OPENING) {
        return waiting(parameter, joined(vec![node.clone()], &node.span));
    }
    Ok(Value::Known { text: text.to_owned(), secret })
}

fn waiting(parameter: &Parameter<'_>, mut value: Node) -> Result<Value, Diagnostic> {
    let (at, kind) = (value.span.clone(), parameter.kind);
    let is_dynamic = value.descendants().filter_map(Node::scalar).any(|text| text.contains(dynamic::OPENING));
    // Dynamic references are resolved last: too late to be split, or to name another.
    if (is_dynamic && (kind.is_list || kind.is_in_ssm)) || (kind.is_list && kind.is_in_ssm) {
        let message =
            format!("the type of the parameter `{}` needs a value that is known before the deploy", parameter.name);
        return Err(Diagnostic::error(&at, message).with_hint("declare it as a String"));
    }
    if kind.is_in_ssm {
        let opening = Node::text(format!("{}ssm:", dynamic::OPENING), &at);
        value = joined(vec![opening, value, Node::text("}}", &at)], &at);
    } else if kind.is_list {
        trim_items(&mut value);
        value = Node::call(Function::Split, Node::list(vec![Node::text(",", &at), value], &at), &at);
    }
    Ok(Value::Waiting(value))
}

fn joined(parts: Vec<Node>, at: &Span) -> Node {
    Node::call(Function::Join, Node::list(vec![Node::text("", at), Node::list(parts, at)], at), at)
}

/// Drops the spaces that are written around commas, as splitting a list parameter does.
fn trim_items(node: &mut Node) {
    match &mut node.value {
        template::Value::Text(text) => {
            let last = text.matches(',').count();
            let items = text.split(',').enumerate().map(|(index, item)| {
                let item = if index > 0 { item.trim_start() } else { item };
                if index < last { item.trim_end() } else { item }
            });
            *text = items.collect::<Vec<_>>().join(",");
        }
        template::Value::Call(Function::Join, _) | template::Value::List(_) => node.for_each_child(trim_items),
        _ => {}
    }
}
