//! The functions that pick one value out of several.

use super::{Evaluated, Evaluator, concealed};
use crate::template::{Function, Node, suggest};
use crate::value::{Diagnostic, Span};

impl Evaluator<'_> {
    pub(super) fn select(&self, index: &Node, list: &Node, at: &Span) -> Evaluated {
        let (position, secret) = self.whole_number(Function::Select, index)?;
        let items = self.items(Function::Select, list)?;
        let length = items.len();
        let item = items.into_iter().nth(position).ok_or_else(|| {
            let message = format!("Fn::Select cannot take index {} from a list of {length}", index.describe());
            Diagnostic::error(at, message).with_hint("indexes start at 0")
        })?;
        Ok(concealed(item, secret))
    }

    /// A blueprint holds no mappings, so this call cannot be left for later.
    pub(super) fn find_in_map(&self, keys: [&Node; 3], options: Option<&Node>, at: &Span) -> Evaluated {
        let default = options.map(default_value).transpose()?;
        let mut found: Option<&Node> = None;
        let mut secret = false;
        for key in keys {
            let key = self.scope.decide(self.evaluate(key)?)?;
            if key.is_call() {
                let error = Function::FindInMap.mismatch(&key, "known before any resource is made");
                return Err(error.with_hint("a key cannot hang on a resource of its own template"));
            }
            let operand = self.operand(Function::FindInMap, &key)?;
            secret |= operand.secret;
            let Some(map) = found else {
                let unknown = || Diagnostic::error(&key.span, format!("there is no mapping named {}", key.describe()));
                found = Some(self.scope.mapping(&operand.text).ok_or_else(unknown)?);
                continue;
            };
            found = match (map.get(&operand.text), default) {
                (Some(value), _) => Some(value),
                (None, Some(default)) => return Ok(concealed(self.evaluate(default)?, secret)),
                (None, None) if secret => return Err(missing_key(&key)),
                (None, None) => return Err(suggest(missing_key(&key), &operand.text, map.keys())),
            };
        }
        let value = found.ok_or_else(|| Diagnostic::error(at, "Fn::FindInMap has no keys"))?;
        self.budget.spend_on(value, at)?;
        Ok(concealed(value.clone(), secret))
    }
}

fn missing_key(key: &Node) -> Diagnostic {
    let error = Diagnostic::error(&key.span, format!("the mapping has no key {}", key.describe()));
    error.with_hint("add the key, or give Fn::FindInMap a DefaultValue")
}

fn default_value(options: &Node) -> Result<&Node, Diagnostic> {
    let default = options.get("DefaultValue").filter(|_| options.keys().count() == 1);
    default.ok_or_else(|| Function::FindInMap.mismatch(options, "{DefaultValue: ...}"))
}
