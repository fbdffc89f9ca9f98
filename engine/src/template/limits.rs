//! Bounds that keep any input from exhausting the stack or the memory.

use std::cell::Cell;

use super::{Node, Value};
use crate::value::{Diagnostic, Span};

const MIB: usize = 1 << 20;

/// Four times what CloudFormation takes.
pub const MAX_FILE_BYTES: usize = 4 * MIB;
/// Leaves room for the journal's own nesting within the 128 levels that its JSON reader takes.
pub(super) const MAX_DEPTH: usize = 96;
/// As written in one file. A value can take three bytes there, and a hundred times that in memory.
pub(super) const MAX_VALUES: usize = 500_000;
pub(super) const MAX_TEXT_BYTES: usize = 4 * MIB;
/// In one template. A hundred times what CloudFormation takes.
pub(super) const MAX_RESOURCES: usize = 50_000;
/// In each other section, and the resources of all nested stacks together.
pub(super) const MAX_DECLARATIONS: usize = 5000;
/// How often the loops of a template may repeat their bodies, in all.
pub(super) const MAX_LOOP_ROUNDS: usize = 50_000;
/// Levels of nested stacks below the top.
pub(super) const MAX_NESTING: usize = 16;
pub(super) const MAX_NAME_LENGTH: usize = 255;
pub(super) const MAX_DIAGNOSTICS: usize = 100;
/// What aliases, or functions, may add to a template.
const MAX_GROWTH: usize = 64 * MIB;
/// Of the files that one template includes, each counted as often as it is named.
pub(super) const MAX_INCLUDED_BYTES: usize = 16 * MIB;
/// What all nested templates may take together, with all that they expand to.
pub(super) const MAX_NESTED_BYTES: usize = 128 * MIB;

pub(super) fn too_deep(span: &Span) -> Diagnostic {
    Diagnostic::error(span, format!("this value is nested more than {MAX_DEPTH} levels deep"))
        .with_hint("flatten it, or give a document as text")
}

pub(super) fn depth(node: &Node) -> usize {
    node.children().map(|child| depth(child) + 1).max().unwrap_or(0)
}

pub(super) fn check_text(bytes: usize, span: &Span) -> Result<(), Diagnostic> {
    if bytes > MAX_TEXT_BYTES {
        let error = Diagnostic::error(span, format!("this text would be longer than {} MiB", MAX_TEXT_BYTES / MIB));
        return Err(error.with_hint("no service takes that much; keep it in S3, and give its address"));
    }
    Ok(())
}

/// The memory that copies may still take.
pub(super) struct Budget {
    total: usize,
    left: Cell<usize>,
    /// What spends it, in the plural.
    spender: &'static str,
}

impl Budget {
    pub fn new(spender: &'static str) -> Self {
        Self::of(MAX_GROWTH, spender)
    }

    pub fn of(total: usize, spender: &'static str) -> Self {
        Self { total, left: Cell::new(total), spender }
    }

    pub fn spent(&self) -> usize {
        self.total - self.left.get()
    }

    pub fn is_spent(&self) -> bool {
        self.left.get() == 0
    }

    pub fn spend(&self, bytes: usize, span: &Span) -> Result<(), Diagnostic> {
        self.left.set(self.left.get().saturating_sub(bytes));
        if self.is_spent() {
            let message = format!("{} expand the template by more than {} MiB", self.spender, self.total / MIB);
            return Err(Diagnostic::error(span, message).with_hint("repeat less, or split it into separate stacks"));
        }
        Ok(())
    }

    pub fn spend_on(&self, node: &Node, span: &Span) -> Result<(), Diagnostic> {
        self.spend(weight(node), span)
    }
}

/// Roughly the memory that a tree takes.
pub(super) fn weight(node: &Node) -> usize {
    let own_bytes = |node: &Node| match &node.value {
        Value::Text(text) | Value::Number(text) | Value::Sealed(text) => text.len(),
        Value::Secret(secret) => secret.expose().len(),
        _ => node.keys().map(str::len).sum(),
    };
    node.descendants().map(|node| size_of::<Node>() + own_bytes(node)).sum()
}
