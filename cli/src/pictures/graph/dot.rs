//! A graph in Graphviz's language.

use super::{Graph, Item};

const OPENING: &str = r#"digraph {
  graph [rankdir=LR, fontname="Helvetica", style=rounded, color=gray50, labeljust=l]
  node [shape=box, fontname="Helvetica", fontsize=11]
"#;

pub fn write(graph: &Graph) -> String {
    let (mut text, mut depth) = (OPENING.to_owned(), 1);
    let mut line = |depth: usize, line: &str| text.extend([&"  ".repeat(depth), line, "\n"]);
    for item in graph.items() {
        match item {
            Item::Open { number, title } => {
                line(depth, &format!("subgraph cluster{number} {{"));
                depth += 1;
                line(depth, &format!("label={}", quoted(&[title])));
            }
            Item::Node { number, label, is_stack, is_conditional } => {
                let shape = if is_stack { ", shape=folder" } else { "" };
                let style = if is_conditional { ", style=dashed" } else { "" };
                line(depth, &format!("n{number} [label={}{shape}{style}]", quoted(&label)));
            }
            Item::Close => {
                depth -= 1;
                line(depth, "}");
            }
        }
    }
    for (from, to, reads) in graph.edges() {
        line(1, &format!("n{from} -> n{to}{}", if reads { "" } else { " [style=dashed]" }));
    }
    text + "}\n"
}

/// Graphviz reads entities and escapes such as `\N` in any label.
fn quoted(lines: &[String]) -> String {
    let escaped = |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.iter().map(escaped).collect::<Vec<_>>().join("\\n"))
}
