//! `AWS::Include`: the content of another file, in place of the call.

use std::collections::HashMap;

use super::{Expanded, add_entry};
use crate::template::compile::{Facts, Nesting, Stack};
use crate::template::limits::{self, Budget, MAX_DEPTH, MAX_INCLUDED_BYTES};
use crate::template::parse::{self, calls};
use crate::template::{Entry, Function, Inputs, Node, Template, Value};
use crate::value::{Diagnostic, Span};

pub(super) const INCLUDE: &str = "AWS::Include";

/// By the file and the offset of the call that names each.
type Snippets = HashMap<(String, usize), Node>;

impl Template {
    pub(super) fn has_includes(&self) -> bool {
        // Lowering copies the whole tree.
        self.root.descendants().any(|node| node.scalar() == Some(INCLUDE))
            && !includes(&calls::lowered(&self.root)).is_empty()
    }

    pub(super) async fn include(
        &self,
        parameters: &HashMap<String, Node>,
        inputs: &Inputs<'_>,
        nesting: &Nesting<'_>,
    ) -> Expanded {
        let (mut root, facts, budget) = (calls::lowered(&self.root), Facts::default(), Budget::new("includes"));
        let stack = Stack::ahead_of_fold(self, inputs, nesting, parameters, &facts)?;
        let (mut snippets, files) = (Snippets::new(), Budget::of(MAX_INCLUDED_BYTES, "includes"));
        for call in includes(&root) {
            let snippet = self.read_snippet(call, &stack).await?;
            // Its spans keep the whole file in memory.
            files.spend(snippet.span.source.as_ref().map_or(0, |source| source.text.len()), &call.span)?;
            budget.spend_on(&snippet, &call.span)?;
            snippets.insert(site(&call.span), snippet);
        }
        for call in listed(&self.root) {
            if let Some(snippet) = snippets.get(&site(&call.span)) {
                merge(&mut root, snippet)?;
            }
        }
        splice(&mut root, &snippets, &budget)?;
        if limits::depth(&root) > MAX_DEPTH {
            return Err(limits::too_deep(&root.span));
        }
        Ok(self.rewritten(root).without_transform(INCLUDE))
    }

    async fn read_snippet(&self, call: &Node, stack: &Stack<'_>) -> Result<Node, Diagnostic> {
        let written = call.get("Parameters").and_then(|parameters| parameters.get("Location"));
        let written = written.ok_or_else(|| {
            Diagnostic::error(&call.span, "AWS::Include needs a location")
                .with_hint("add `Parameters: {Location: ...}`")
        })?;
        let location = stack.decided(&calls::lifted(written))?;
        let (name, bytes) = self.read_file(&location, "the `Location` of AWS::Include").await?;
        let snippet = parse::snippet(&name, &bytes)?;
        match includes(&snippet).first() {
            Some(inner) => Err(Diagnostic::error(&inner.span, "an included file cannot include another")),
            None => Ok(snippet),
        }
    }

    /// The name and the bytes of the file at `location`, which is relative to the file that it is written in.
    pub(in crate::template) async fn read_file(
        &self,
        location: &Node,
        what: &str,
    ) -> Result<(String, Vec<u8>), Diagnostic> {
        let text = location.scalar().ok_or_else(|| location.mismatch(what, "text that is known before the deploy"))?;
        let source = location.span.source.as_ref().or(self.root.span.source.as_ref());
        let read = self.sources.read(text, source.map_or("", |source| &source.name)).await;
        read.map_err(|problem| Diagnostic::error(&location.span, format!("cannot read `{text}`: {problem}")))
    }
}

fn site(span: &Span) -> (String, usize) {
    (span.source.as_ref().map(|source| source.name.clone()).unwrap_or_default(), span.range.start)
}

fn is_include(call: &Node) -> bool {
    call.get("Name").and_then(Node::scalar) == Some(INCLUDE)
}

/// Those under `Transform`, which add whole sections.
fn listed(root: &Node) -> impl Iterator<Item = &Node> {
    root.get("Transform").into_iter().flat_map(Node::one_or_many).filter(|call| is_include(call))
}

fn includes(root: &Node) -> Vec<&Node> {
    let sections = root.entries().filter(|(name, _)| *name != "Metadata").map(|(_, section)| &section.node);
    let maps = std::iter::once(root).chain(sections.flat_map(Node::descendants));
    maps.filter_map(|map| map.get(Function::Transform.name()))
        .filter(|call| is_include(call))
        .chain(listed(root))
        .collect()
}

fn splice(node: &mut Node, snippets: &Snippets, budget: &Budget) -> Result<(), Diagnostic> {
    node.try_for_each_child(|child| splice(child, snippets, budget))?;
    let key = Function::Transform.name();
    let Some(snippet) = node.get(key).and_then(|call| snippets.get(&site(&call.span))) else { return Ok(()) };
    budget.spend_on(snippet, &node.span)?;
    if let Value::Map(map) = &mut node.value {
        map.shift_remove(key);
    }
    if node.keys().next().is_some() {
        return merge(node, snippet);
    }
    node.clone_from(snippet);
    Ok(())
}

fn merge(node: &mut Node, snippet: &Node) -> Result<(), Diagnostic> {
    let (Value::Map(map), Some(added)) = (&mut node.value, snippet.map()) else {
        return Err(snippet.mismatch("a file that is included among other keys", "a map"));
    };
    added.iter().try_for_each(|(key, entry)| add_entry(map, key.clone(), Entry::clone(entry)))
}
