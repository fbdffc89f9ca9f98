//! Values that compiling cannot do without, such as the sides of a condition or the name of an import.
//!
//! A nested stack may get those from resources. They are asked of the plan, and only where they are needed: a property
//! still refers to the resource, and so follows it. What needs a value that the plan cannot tell is deferred.

use super::{Inputs, Nesting};
use crate::template::evaluate::Evaluated;
use crate::template::{Function, Need, Node, Value, dynamic, stored};
use crate::value::{Diagnostic, Span};

const UNDECIDED: &str = "this needs a value that is not known yet";

/// Stops the work on a declaration as an error would. Whoever catches it defers the declaration.
pub(super) fn undecided(at: &Span) -> Diagnostic {
    Diagnostic::error(at, UNDECIDED)
}

pub(in crate::template) fn is_undecided(error: &Diagnostic) -> bool {
    error.message == UNDECIDED
}

impl Nesting<'_> {
    /// `node`, which has been evaluated, with the values that it still waits for.
    pub(in crate::template) fn decide(&self, mut node: Node, inputs: &Inputs<'_>) -> Evaluated {
        if !node.is_open() {
            return Ok(node);
        }
        let mut is_complete = true;
        self.fill(&mut node, inputs, &mut is_complete)?;
        if is_complete { node.resolve(&|_, _| None, inputs.vault) } else { Err(undecided(&node.span)) }
    }

    fn fill(&self, node: &mut Node, inputs: &Inputs<'_>, is_complete: &mut bool) -> Result<(), Diagnostic> {
        use Function::{GetAtt, GetStackOutput, ImportValue, Ref};
        let is_asked_whole = match &node.value {
            Value::Call(Ref | GetAtt | ImportValue | GetStackOutput, _) => true,
            Value::Call(Function::Join | Function::Base64, _) => dynamic::is_in(node),
            _ => false,
        };
        if !is_asked_whole {
            return node.try_for_each_child(|child| self.fill(child, inputs, is_complete));
        }
        let encoded = stored::encode(node, inputs.vault);
        let encoded = encoded.map_err(|error| Diagnostic::error(&node.span, error.to_string()))?;
        let key = format!("{}{encoded}", self.prefix);
        if let Some(value) = inputs.planned.value(&key) {
            *node = stored::from_stored(&value, &node.span);
        } else {
            let need = || Need { value: node.clone(), after: self.awaited.clone() };
            self.family.needs.borrow_mut().entry(key).or_insert_with(need);
            *is_complete = false;
        }
        Ok(())
    }
}

impl Node {
    /// Whether this value hangs on a resource, an import or a dynamic reference.
    pub(in crate::template) fn is_open(&self) -> bool {
        self.descendants().any(Node::is_call) && (self.waits() || dynamic::is_in(self))
    }
}
