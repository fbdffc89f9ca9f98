//! Ordering names by what they depend on.

use indexmap::IndexMap;

use crate::value::{Diagnostic, Span};

/// Each name with what it depends on, and where it says so. Edges to names that are not keys are ignored.
pub(super) type Graph<'a> = IndexMap<&'a str, Vec<(&'a str, &'a Span)>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    Waiting,
    OnPath,
    Done,
}

/// Dependencies first, and otherwise as declared. The walk keeps its own path, which is what shows a cycle.
pub(super) fn order<'a>(graph: &Graph<'a>, what: &str) -> Result<Vec<&'a str>, Diagnostic> {
    let mut visits = vec![Visit::Waiting; graph.len()];
    let mut order = Vec::with_capacity(graph.len());
    for (root, (name, edges)) in graph.iter().enumerate() {
        if visits[root] == Visit::Done {
            continue;
        }
        visits[root] = Visit::OnPath;
        let mut path = vec![(root, *name, edges.iter())];
        while let Some((index, name, edges)) = path.last_mut() {
            let Some((target, span)) = edges.next() else {
                visits[*index] = Visit::Done;
                order.push(*name);
                path.pop();
                continue;
            };
            let Some((next, _, edges)) = graph.get_full(target) else { continue };
            match visits[next] {
                Visit::Done => {}
                Visit::Waiting => {
                    visits[next] = Visit::OnPath;
                    path.push((next, *target, edges.iter()));
                }
                Visit::OnPath => {
                    let names = path.iter().map(|(_, name, _)| *name).skip_while(|name| name != target);
                    let cycle = names.chain([*target]).collect::<Vec<_>>().join(" -> ");
                    let error = Diagnostic::error(span, format!("{what} depend on each other in a cycle: {cycle}"));
                    return Err(error.with_hint("remove one of these references"));
                }
            }
        }
    }
    Ok(order)
}
