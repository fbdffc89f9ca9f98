//! The functions of conditions and rules. They compare scalars as text, so `1` equals `"1"`.

use std::collections::HashSet;

use super::{Evaluated, Evaluator, standing};
use crate::template::{Function, Node, Value};
use crate::value::{Diagnostic, Span};

impl Evaluator<'_> {
    /// Only the branch that is taken is evaluated: the other may name what does not exist.
    pub(super) fn branch(&self, condition: &Node, yes: &Node, no: &Node, at: &Span) -> Evaluated {
        let holds = match &condition.value {
            // A rule writes its test in place.
            Value::Call(..) => self.evaluate(condition)?.flag(),
            _ => condition.scalar().and_then(|name| self.scope.condition(name)),
        };
        match holds {
            Some(holds) => self.evaluate(if holds { yes } else { no }),
            None => Ok(standing(Function::If, vec![condition.clone(), yes.clone(), no.clone()], at)),
        }
    }

    pub(super) fn test(&self, function: Function, arguments: &[Node], at: &Span) -> Result<bool, Diagnostic> {
        let text = |node| self.operand(function, node).map(|operand| operand.text);
        let set = |list| -> Result<HashSet<String>, Diagnostic> {
            Ok(self.operands(function, list)?.into_iter().map(|operand| operand.text).collect())
        };
        let flag = |node: &Node| node.flag().ok_or_else(|| function.mismatch(node, "a condition"));
        let flags = || arguments.iter().map(flag).collect::<Result<Vec<bool>, _>>();
        Ok(match (function, arguments) {
            (Function::Equals, [left, right]) => text(left)? == text(right)?,
            (Function::And, _) => !flags()?.contains(&false),
            (Function::Or, _) => flags()?.contains(&true),
            (Function::Not, [condition]) => !flag(condition)?,
            (Function::Contains, [list, wanted]) => set(list)?.contains(&text(wanted)?),
            (Function::EachMemberEquals, [list, wanted]) => set(list)?.is_subset(&HashSet::from([text(wanted)?])),
            (Function::EachMemberIn, [list, allowed]) => set(list)?.is_subset(&set(allowed)?),
            _ => return Err(Diagnostic::error(at, format!("{function} cannot be used here"))),
        })
    }
}

/// Whether one side is empty text and the other, though not known yet, cannot be. This is how a nested stack asks
/// whether its parent passed it a resource.
pub(super) fn is_surely_unequal(sides: &[Node]) -> bool {
    fn has_text(node: &Node) -> bool {
        match &node.value {
            Value::Call(Function::Ref, _) => true,
            Value::Call(Function::Join, argument) => {
                argument.children().nth(1).and_then(Node::items).is_some_and(|parts| parts.iter().any(has_text))
            }
            _ => node.scalar().is_some_and(|text| !text.is_empty()),
        }
    }
    sides.iter().any(|side| side.scalar() == Some("")) && sides.iter().any(has_text)
}
