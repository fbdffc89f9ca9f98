//! The functions of conditions and rules. They compare scalars as text, so `1` equals `"1"`.

use std::collections::HashSet;

use super::{Evaluated, Evaluator, standing};
use crate::diagnostic::{Diagnostic, Span};
use crate::template::{Function, Node, Value};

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
