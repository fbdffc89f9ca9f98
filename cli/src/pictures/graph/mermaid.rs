//! A graph as a Mermaid flowchart.

use std::fmt::Write;

use super::{Graph, Item};

/// Mermaid's `maxEdges` and `maxTextSize`, which a diagram cannot raise for itself.
const MOST_EDGES: usize = 500;
const LONGEST_TEXT: usize = 50_000;

pub fn write(graph: &Graph) -> String {
    let (mut text, mut depth) = ("flowchart LR\n".to_owned(), 1);
    let mut line = |depth: usize, line: &str| text.extend([&"  ".repeat(depth), line, "\n"]);
    for item in graph.items() {
        match item {
            Item::Open { number, title } => {
                line(depth, &format!("subgraph s{number}[{}]", quoted(&[title])));
                depth += 1;
            }
            Item::Node { number, label, is_stack, is_conditional } => {
                let (open, close) = if is_stack { ("[[", "]]") } else { ("[", "]") };
                line(depth, &format!("n{number}{open}{}{close}", quoted(&label)));
                if is_conditional {
                    line(depth, &format!("style n{number} stroke-dasharray: 4 3"));
                }
            }
            Item::Close => {
                depth -= 1;
                line(depth, "end");
            }
        }
    }
    for (from, to, reads) in graph.edges() {
        line(1, &format!("n{from} {} n{to}", if reads { "-->" } else { "-.->" }));
    }
    text
}

pub fn is_too_large(graph: &Graph, text: &str) -> bool {
    graph.edges().count() > MOST_EDGES || text.len() > LONGEST_TEXT
}

/// A label is read as HTML and as Markdown, and searched for icons, formulas, styles and directions. So all but a few
/// characters become entities. The colons of a resource type stay where the label has nothing else.
fn quoted(lines: &[String]) -> String {
    let is_word = |text: &str| text.chars().all(|each| each.is_alphanumeric() || "/ ".contains(each));
    let is_harmless = lines.iter().all(|line| line.split("::").all(is_word));
    let escaped = |line: &String| {
        let mut text = String::new();
        // Mermaid finds these even in entities, so an invisible word joiner breaks them up.
        let line =
            line.replace("$$", "$\u{2060}$\u{2060}").replace("\\n", "\\\u{2060}n").replace(":fa-", ":\u{2060}fa-");
        for each in line.chars() {
            let stays = match each {
                ' ' | '-' => !text.is_empty() && !text.ends_with("direction"),
                ':' => is_harmless,
                _ => each.is_alphanumeric() || each == '/',
            };
            let _ = if stays { text.write_char(each) } else { write!(text, "#{};", u32::from(each)) };
        }
        text
    };
    format!("\"{}\"", lines.iter().map(escaped).collect::<Vec<_>>().join("<br>"))
}
