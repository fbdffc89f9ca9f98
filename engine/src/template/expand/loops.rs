//! `Fn::ForEach`. Loops are unrolled in the tree as it was written, before calls are recognised, so each copy keeps
//! the spans of the lines that it comes from.

use std::cell::Cell;

use indexmap::IndexMap;

use super::add_entry;
use crate::template::compile::Stack;
use crate::template::evaluate::Evaluated;
use crate::template::limits::{Budget, MAX_LOOP_ROUNDS};
use crate::template::parse::calls;
use crate::template::{Entry, Function, Node, Value};
use crate::value::Diagnostic;

const USAGE: &str = "Fn::ForEach takes [identifier, list, map of what to repeat]";

/// Each identifier with its present item, the innermost loop's last.
type Bindings<'a> = [(&'a str, &'a str)];

pub(super) struct Unroller<'a> {
    stack: &'a Stack<'a>,
    budget: Budget,
    rounds: Cell<usize>,
}

impl<'a> Unroller<'a> {
    pub fn new(stack: &'a Stack<'a>) -> Self {
        Self { stack, budget: Budget::new("loops"), rounds: Cell::new(0) }
    }

    pub fn unroll(&self, node: &Node, bindings: &Bindings<'_>) -> Evaluated {
        self.budget.spend(size_of::<Node>() + node.scalar().map_or(0, str::len), &node.span)?;
        let value = match &node.value {
            Value::List(items) => {
                Value::List(items.iter().map(|item| self.unroll(item, bindings)).collect::<Result<_, _>>()?)
            }
            Value::Map(written) => {
                let mut map = IndexMap::new();
                self.add_entries(&mut map, written, bindings)?;
                return self.bind_call(Node::new(Value::Map(map), &node.span), bindings);
            }
            value => value.clone(),
        };
        Ok(Node::new(value, &node.span))
    }

    fn add_entries(
        &self,
        map: &mut IndexMap<String, Entry>,
        written: &IndexMap<String, Entry>,
        bindings: &Bindings<'_>,
    ) -> Result<(), Diagnostic> {
        for (key, Entry { key_span, node }) in written {
            if Function::expanding(key) == Some(Function::ForEach) {
                self.run_loop(map, node, bindings)?;
            } else {
                let key = self.fill(key, node, bindings, str::to_owned)?;
                add_entry(map, key, Entry { key_span: key_span.clone(), node: self.unroll(node, bindings)? })?;
            }
        }
        Ok(())
    }

    fn run_loop(&self, map: &mut IndexMap<String, Entry>, call: &Node, outer: &Bindings<'_>) -> Result<(), Diagnostic> {
        let usage = || Diagnostic::error(&call.span, USAGE);
        let Some([identifier, collection, body]) = call.items() else { return Err(usage()) };
        let (name, body) = identifier.scalar().zip(body.map()).ok_or_else(usage)?;
        let list = self.stack.decided(&calls::lifted(&self.unroll(collection, outer)?))?.placed(&collection.span);
        let known = "known before the deploy, and no secret";
        let unusable = || list.mismatch("the collection of Fn::ForEach", &format!("a list that is {known}"));
        for item in list.items().ok_or_else(unusable)? {
            let unusable = || item.mismatch("an item of Fn::ForEach", &format!("text that is {known}"));
            self.rounds.set(self.rounds.get() + 1);
            if self.rounds.get() > MAX_LOOP_ROUNDS {
                let error = Diagnostic::error(&call.span, format!("loops repeat more than {MAX_LOOP_ROUNDS} times"));
                return Err(error.with_hint("nested loops multiply; shorten their lists, or split the stack"));
            }
            self.add_entries(map, body, &[outer, &[(name, item.scalar().ok_or_else(unusable)?)]].concat())?;
        }
        Ok(())
    }

    /// Puts the items into a `Ref` or an `Fn::Sub` that names their identifiers.
    fn bind_call(&self, mut call: Node, bindings: &Bindings<'_>) -> Evaluated {
        let is_bound_call = !bindings.is_empty() && call.keys().count() == 1;
        let name = call.get(Function::Ref.name()).filter(|_| is_bound_call).and_then(Node::scalar);
        if let Some(item) = name.and_then(|name| item_of(name, bindings)) {
            self.budget.spend(item.len(), &call.span)?;
            return Ok(Node::text(item, &call.span));
        }
        let argument = call.get(Function::Sub.name()).filter(|_| is_bound_call).map(Node::one_or_many);
        let Some([text, variables @ ..]) = argument else { return Ok(call) };
        let Some(pattern) = text.scalar() else { return Ok(call) };
        let is_own = |name: &str| variables.iter().any(|variables| variables.get(name).is_some());
        let free: Vec<_> = bindings.iter().copied().filter(|(name, _)| !is_own(name)).collect();
        let filled = self.fill(pattern, text, &free, |item| item.replace("${", "${!"))?;
        if variables.is_empty() && !filled.contains("${") {
            return Ok(Node::text(filled, &call.span));
        }
        call.for_each_child(|argument| {
            let text = match &mut argument.value {
                Value::List(items) => items.first_mut(),
                _ => Some(argument),
            };
            if let Some(text) = text {
                text.value = Value::Text(filled.clone());
            }
        });
        Ok(call)
    }

    /// `${Identifier}` becomes the item, and `&{Identifier}` its letters and digits.
    fn fill(
        &self,
        text: &str,
        at: &Node,
        bindings: &Bindings<'_>,
        escape: impl Fn(&str) -> String,
    ) -> Result<String, Diagnostic> {
        self.budget.spend(text.len(), &at.span)?;
        let mut filled = String::new();
        for piece in text.split_inclusive('}') {
            let variable = piece.strip_suffix('}').and_then(|piece| piece.rsplit_once('{'));
            let bound = variable.and_then(|(before, name)| Some((before, item_of(name.trim(), bindings)?)));
            let Some((before, item)) = bound else {
                filled.push_str(piece);
                continue;
            };
            self.budget.spend(item.len(), &at.span)?;
            match (before.strip_suffix('$'), before.strip_suffix('&')) {
                (Some(before), _) => filled.extend([before, &escape(item)]),
                (_, Some(before)) => {
                    filled.extend(before.chars().chain(item.chars().filter(char::is_ascii_alphanumeric)));
                }
                _ => filled.push_str(piece),
            }
        }
        Ok(filled)
    }
}

fn item_of<'a>(identifier: &str, bindings: &Bindings<'a>) -> Option<&'a str> {
    bindings.iter().rfind(|(name, _)| *name == identifier).map(|(_, item)| *item)
}
