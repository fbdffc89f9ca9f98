//! What a template sets, as far as that can be told with no parameters.

use backstay_journal::Properties;
use serde_json::Value as Json;

use super::{Function, Node, Template, Value};
use crate::value::marker;

impl Template {
    /// Each resource's type, and its properties twice: with every `Fn::If` true, and with every one false. The value
    /// of any other function is unknown.
    pub fn sketches(&self) -> impl Iterator<Item = (&str, [Properties; 2])> {
        self.section("Resources").filter_map(|(id, entry)| {
            let side = |branch| entry.node.get("Properties").map(|node| sketch_map(node, branch)).unwrap_or_default();
            Some((self.resource_type(id)?, [side(1), side(2)]))
        })
    }
}

fn sketch_map(node: &Node, branch: usize) -> Properties {
    node.entries().filter_map(|(key, entry)| Some((key.to_owned(), sketch(&entry.node, branch)?))).collect()
}

fn sketch(node: &Node, branch: usize) -> Option<Json> {
    Some(match &node.value {
        Value::Null | Value::NoValue => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(text) | Value::Text(text) => text.as_str().into(),
        Value::List(items) => items.iter().filter_map(|item| sketch(item, branch)).collect(),
        Value::Map(_) => sketch_map(node, branch).into(),
        Value::Call(Function::If, argument) => return sketch(argument.items()?.get(branch)?, branch),
        Value::Call(Function::Ref, name) if name.scalar() == Some("AWS::NoValue") => return None,
        Value::Call(..) | Value::Secret(_) | Value::Sealed(_) => marker::UNKNOWN.into(),
    })
}
