//! Dynamic references (`{{resolve:...}}`). They are resolved last, and what is stored is the reference.
//!
//! The stored form of such a value is its *recipe*: the value as it was written, with each reference pinned to the
//! version that was read. So no key is needed to compare or to restore it, and a rotation shows as a change.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{DynamicValue, Function, Node, Value, stored};
use crate::value::{Diagnostic, Secret, Span, Vault};

pub(super) const OPENING: &str = "{{resolve:";
const CLOSING: &str = "}}";
const SERVICES: [&str; 3] = ["ssm", "ssm-secure", "secretsmanager"];

/// By the text between `{{resolve:` and `}}`.
pub(crate) type Fetched = BTreeMap<String, DynamicValue>;

/// Each reference with the text before it, and then the rest.
type Pieces<'a> = (Vec<(&'a str, &'a str)>, &'a str);

fn split(mut text: &str) -> Result<Pieces<'_>, String> {
    let mut found = Vec::new();
    while let Some((before, rest)) = text.split_once(OPENING) {
        let (reference, after) = rest.split_once(CLOSING).ok_or("a dynamic reference is not closed by `}}`")?;
        match reference.split_once(':') {
            Some((service, name)) if SERVICES.contains(&service) && !name.is_empty() => found.push((before, reference)),
            _ => {
                return Err(format!("a dynamic reference names one of {}, and then what to read", SERVICES.join(", ")));
            }
        }
        text = after;
    }
    Ok((found, text))
}

pub(super) fn is_in(node: &Node) -> bool {
    node.descendants().filter_map(Node::scalar).any(|text| text.contains(OPENING))
}

fn substitute(text: &str, with: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let (found, rest) = split(text).ok()?;
    let pieces = found.into_iter().map(|(before, reference)| Some(before.to_owned() + &with(reference)?));
    Some(pieces.collect::<Option<String>>()? + rest)
}

impl Node {
    /// The references in values that hang on nothing else. A malformed one is an error, since sent as it is it would
    /// become the value: a password, often.
    pub(crate) fn dynamic_references(&self, vault: &Vault) -> Result<Vec<(String, Span)>, Diagnostic> {
        if self.is_call() && self.waits() {
            return Ok(Vec::new());
        }
        let Some(text) = self.dynamic_text(vault) else {
            let below = self.children().map(|child| child.dynamic_references(vault));
            return Ok(below.collect::<Result<Vec<_>, _>>()?.concat());
        };
        let (found, _) = split(&text).map_err(|message| Diagnostic::error(&self.span, message))?;
        Ok(found.into_iter().map(|(_, reference)| (reference.to_owned(), self.span.clone())).collect())
    }

    /// The references that are spelt out in values which also hang on something unknown.
    pub(crate) fn references_beside_unknowns(&self) -> Vec<(String, Span)> {
        let mut references = Vec::new();
        for join in self.descendants().filter(|it| matches!(it.value, Value::Call(Function::Join, _)) && it.waits()) {
            let pattern = join.pattern();
            let found = split(&pattern).into_iter().flat_map(|(found, _)| found);
            references
                .extend(found.filter(|(_, it)| !it.contains('*')).map(|(_, it)| (it.to_owned(), join.span.clone())));
        }
        references
    }

    /// Puts a marker in the place of each value with references. One whose references are not all `fetched` becomes
    /// unknown.
    pub(crate) fn resolve_dynamic(&mut self, fetched: &Fetched, vault: &Vault) -> Result<(), Diagnostic> {
        if matches!(self.value, Value::List(_) | Value::Map(_)) {
            return self.try_for_each_child(|child| child.resolve_dynamic(fetched, vault));
        }
        let references = self.dynamic_references(vault)?;
        if references.is_empty() {
            return Ok(());
        }
        if references.iter().any(|(reference, _)| !fetched.contains_key(reference)) {
            *self = Self::call(Function::Ref, Self::text("", &self.span), &self.span);
            return Ok(());
        }
        let clear = self.clear_value(fetched, vault)?;
        self.map_dynamic_text(vault, &|reference| {
            Some(format!("{OPENING}{}{CLOSING}", fetched.get(reference)?.pinned))
        });
        let recipe = stored::encode(self, vault).map_err(|error| Diagnostic::error(&self.span, error.to_string()))?;
        self.value = Value::Sealed(vault.refer(&recipe.to_string(), clear));
        Ok(())
    }

    pub(crate) fn from_recipe(recipe: &str) -> Option<Self> {
        stored::decode(&serde_json::from_str(recipe).ok()?, 0).ok()
    }

    pub(crate) fn clear_value(&self, fetched: &Fetched, vault: &Vault) -> Result<Json, Diagnostic> {
        let mut filled = self.clone();
        filled.map_dynamic_text(vault, &|reference| Some(fetched.get(reference)?.value.expose().to_owned()));
        let no_text = || Diagnostic::error(&self.span, "a dynamic reference must give text, and not another reference");
        match filled.resolve(&|_, _| None, vault)?.value {
            Value::Text(text) => Ok(text.into()),
            Value::Secret(secret) => Ok(secret.expose().into()),
            _ => Err(no_text()),
        }
    }

    fn map_dynamic_text(&mut self, vault: &Vault, with: &dyn Fn(&str) -> Option<String>) {
        match (self.dynamic_text(vault).and_then(|text| substitute(&text, with)), &self.value) {
            (Some(text), Value::Text(_)) => self.value = Value::Text(text),
            (Some(text), _) => self.value = Value::Secret(Secret::new(text)),
            (None, _) => self.for_each_child(|child| child.map_dynamic_text(vault, with)),
        }
    }

    fn dynamic_text(&self, vault: &Vault) -> Option<String> {
        let with_references = |text: &str| text.contains(OPENING).then(|| text.to_owned());
        match &self.value {
            Value::Text(text) => with_references(text),
            Value::Secret(secret) => with_references(secret.expose()),
            Value::Sealed(sealed) if crate::value::marker::recipe(sealed).is_none() => {
                with_references(vault.open(sealed).ok()?.as_str()?)
            }
            _ => None,
        }
    }
}
