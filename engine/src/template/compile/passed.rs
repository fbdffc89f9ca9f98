//! The values that a parent gives to the parameters of a nested stack.

use indexmap::IndexMap;

use super::{Inputs, Nesting};
use crate::template::evaluate::Evaluated;
use crate::template::parameter::Parameter;
use crate::template::{self, Entry, Function, Node, dynamic};
use crate::value::{Diagnostic, Span};

pub(super) enum Value {
    Known {
        text: String,
        secret: bool,
    },
    /// The value, or a call that gives it once it can be known. No constraint is checked on it.
    Waiting(Node),
}

pub(super) fn value(
    parameter: &Parameter<'_>,
    (passed, stack): (&IndexMap<String, Entry>, &Span),
    inputs: &Inputs<'_>,
    nesting: &Nesting<'_>,
) -> Result<Value, Diagnostic> {
    let name = parameter.name;
    let waiting = |value| waiting(parameter, value, inputs, nesting).map(Value::Waiting);
    let (text, at) = if let Some(Entry { node, .. }) = passed.get(name) {
        match &node.value {
            template::Value::Call(..) | template::Value::Sealed(_) => return waiting(node.clone()),
            template::Value::Secret(secret) if !secret.expose().contains(dynamic::OPENING) => {
                return Ok(Value::Known { text: secret.expose().to_owned(), secret: true });
            }
            template::Value::Secret(_) => return waiting(joined(vec![node.clone()], &node.span)),
            _ => {}
        }
        let error = || node.mismatch(format_args!("the parameter `{name}` of a nested stack"), "text");
        let text = node.scalar().ok_or_else(|| error().with_hint("pass a list with Fn::Join and a comma"))?;
        if text.contains(dynamic::OPENING) {
            return waiting(joined(vec![node.clone()], &node.span));
        }
        (text, &node.span)
    } else {
        let message = format!("the parameter `{name}` of this nested stack has no value and no default");
        let error = || Diagnostic::error(stack, message).with_hint("add it to `Parameters`");
        (parameter.default.ok_or_else(error)?, parameter.span)
    };
    // AWS's own parameters are nobody's to write.
    let may_be_written = nesting.follows_writer && !parameter.no_echo && !text.starts_with("/aws/");
    if parameter.kind.is_in_ssm && may_be_written && inputs.cloud.offline().is_none() {
        let value = nesting.decide(in_ssm(Node::text(text, at)), inputs)?;
        return Ok(Value::Waiting(value.scalar().map_or_else(|| value.clone(), |text| parameter.value(text))));
    }
    Ok(Value::Known { text: text.to_owned(), secret: false })
}

fn waiting(parameter: &Parameter<'_>, mut value: Node, inputs: &Inputs<'_>, nesting: &Nesting<'_>) -> Evaluated {
    let at = value.span.clone();
    let kind = parameter.kind;
    // Dynamic references are resolved last: too late to be split, or to name another.
    let early = |value: Node| if dynamic::is_in(&value) { nesting.decide(value, inputs) } else { Ok(value) };
    if kind.is_in_ssm {
        value = in_ssm(early(value)?);
    }
    if !kind.is_list {
        return Ok(value);
    }
    value = early(value)?;
    if let Some(text) = value.scalar() {
        return Ok(parameter.value(text));
    }
    trim_items(&mut value);
    Ok(Node::call(Function::Split, Node::list(vec![Node::text(",", &at), value], &at), &at))
}

/// The value of the SSM parameter `name`.
fn in_ssm(name: Node) -> Node {
    let at = name.span.clone();
    joined(vec![Node::text(format!("{}ssm:", dynamic::OPENING), &at), name, Node::text("}}", &at)], &at)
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
