//! `Fn::ToJsonString`: compact, with keys in the order in which they are written.

use serde_json::Value as Json;

use super::{Evaluator, text_of};
use crate::template::{Function, Node, Value};
use crate::value::{Diagnostic, Span};

impl Evaluator<'_> {
    /// `None` while any part of the value is not known.
    pub(super) fn json_string(&self, value: &Node, at: &Span) -> Result<Option<Node>, Diagnostic> {
        if value.descendants().any(Node::is_call) {
            return Ok(None);
        }
        if !matches!(value.value, Value::List(_) | Value::Map(_) | Value::Sealed(_)) {
            return Err(Function::ToJsonString.mismatch(value, "a map or a list"));
        }
        let secret = value.descendants().any(|node| matches!(node.value, Value::Secret(_) | Value::Sealed(_)));
        text_of(self.clear_json(value)?.to_string(), secret, at).map(Some)
    }

    fn clear_json(&self, node: &Node) -> Result<Json, Diagnostic> {
        match &node.value {
            Value::Text(text) => Ok(text.as_str().into()),
            Value::Secret(secret) => Ok(secret.expose().into()),
            Value::Sealed(sealed) => self.clear_json(&self.open(sealed, &node.span)?),
            Value::List(items) => items.iter().map(|item| self.clear_json(item)).collect(),
            Value::Map(map) => {
                map.iter().map(|(key, entry)| Ok((key.clone(), self.clear_json(&entry.node)?))).collect()
            }
            _ => node.to_json(self.vault),
        }
    }
}
