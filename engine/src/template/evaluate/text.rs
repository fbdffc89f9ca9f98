//! The functions that make and take apart text.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::{Evaluated, Evaluator, Operand, text_of};
use crate::template::{Function, Node, dynamic, limits};
use crate::value::{Diagnostic, Span};

impl Evaluator<'_> {
    pub(super) fn join(&self, delimiter: &Node, list: &Node, at: &Span) -> Result<Option<Node>, Diagnostic> {
        if list.children().any(Node::is_call) {
            return Ok(None);
        }
        let (delimiter, parts) = (self.operand(Function::Join, delimiter)?, self.operands(Function::Join, list)?);
        joined(&delimiter, &parts, at).map(Some)
    }

    pub(super) fn split(&self, delimiter: &Node, text: &Node, at: &Span) -> Evaluated {
        let (separator, whole) = (self.operand(Function::Split, delimiter)?, self.operand(Function::Split, text)?);
        if separator.text.is_empty() {
            return Err(Diagnostic::error(&delimiter.span, "the delimiter of Fn::Split is empty"));
        }
        let part = |part: &str| {
            self.budget.spend(size_of::<Node>(), at)?;
            text_of(part.to_owned(), separator.secret || whole.secret, at)
        };
        Ok(Node::list(whole.text.split(&separator.text).map(part).collect::<Result<_, _>>()?, at))
    }

    /// Waits for a dynamic reference to be resolved, since once encoded it could no longer be noticed.
    pub(super) fn base64(&self, text: &Node, at: &Span) -> Result<Option<Node>, Diagnostic> {
        let operand = self.operand(Function::Base64, text)?;
        if operand.text.contains(dynamic::OPENING) {
            return Ok(None);
        }
        text_of(STANDARD.encode(operand.text), operand.secret, at).map(Some)
    }
}

pub(super) fn joined(delimiter: &Operand, parts: &[Operand], at: &Span) -> Evaluated {
    let texts: Vec<&str> = parts.iter().map(|part| part.text.as_str()).collect();
    let delimiters = delimiter.text.len().saturating_mul(texts.len().saturating_sub(1));
    limits::check_text(texts.iter().map(|text| text.len()).fold(delimiters, usize::saturating_add), at)?;
    text_of(texts.join(&delimiter.text), delimiter.secret || parts.iter().any(|part| part.secret), at)
}
