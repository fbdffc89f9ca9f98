//! Markdown in which users' text stays text. It goes only into code, where no markup, link or mention works.

use serde_json::Value;

use crate::render::{diff, spelt_out};

/// GitHub drops a job summary of over 1 MiB, and a deploy and its rollback may share one.
const MOST_BYTES: usize = 450_000;
const LONGEST_VALUE: usize = 200;
const LONGEST_TEXT: usize = 2000;

/// Built of whole lines, so that it can end after any of them.
#[derive(Default)]
pub struct Page {
    text: String,
    left_out: usize,
}

impl Page {
    pub fn line(&mut self, line: &str) {
        if self.left_out == 0 && self.text.len() + line.len() < MOST_BYTES {
            self.text.extend([line, "\n"]);
        } else {
            self.left_out += 1;
        }
    }

    pub fn paragraph(&mut self, line: &str) {
        self.line(line);
        self.line("");
    }

    /// Nothing, if there are no lines.
    pub fn section(&mut self, title: &str, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter().peekable();
        if lines.peek().is_some() {
            self.paragraph(&format!("### {title}"));
            lines.for_each(|line| self.line(&line));
            self.line("");
        }
    }

    pub fn finish(self) -> String {
        match self.left_out {
            0 => self.text,
            more => format!("{}\n{more} more lines are left out. `--json` has everything.\n\n", self.text),
        }
    }
}

pub fn code(text: &str) -> String {
    span(&cut(text, LONGEST_TEXT))
}

/// The same, for what must be read to its end.
pub fn whole(text: &str) -> String {
    span(text)
}

/// Two values of a property, as JSON. Long ones are shown from just before they part.
pub fn contrast(one: &Value, other: &Value) -> (String, String) {
    const CONTEXT: usize = 40;
    let alike = one.to_string().chars().zip(other.to_string().chars()).take_while(|(a, b)| a == b).count();
    let skipped = if alike + CONTEXT > LONGEST_VALUE { alike - CONTEXT } else { 0 };
    let shown = |value: &Value| {
        let rest: String = value.to_string().chars().skip(skipped).collect();
        let dots = if skipped > 0 { "..." } else { "" };
        if value.is_null() { "(none)".to_owned() } else { span(&format!("{dots}{}", cut(&rest, LONGEST_VALUE))) }
    };
    (shown(one), shown(other))
}

/// Two lists, or two texts of several lines, as the entries of a list that is `depth` levels in.
pub fn by_part(old: &Value, new: &Value, depth: usize) -> Option<String> {
    let indent = "  ".repeat(depth);
    let entry = |(side, text): diff::Line| format!("\n{indent}- {}", span(&format!("{} {text}", side.sign())));
    Some(diff::by_part(old, new)?.into_iter().map(entry).collect())
}

/// The lines of a code block. An indented one has no fence for the text to close.
pub fn block(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| format!("    {}", cut(&spelt_out(line), LONGEST_TEXT)))
}

fn span(text: &str) -> String {
    let text = spelt_out(text);
    let fence = "`".repeat(1 + text.split(|each| each != '`').map(str::len).max().unwrap_or(0));
    let pad = if text.is_empty() || fence.len() > 1 { " " } else { "" };
    [&fence, pad, &text, pad, &fence].concat()
}

fn cut(text: &str, longest: usize) -> String {
    text.char_indices().nth(longest).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_cannot_leave_its_span() {
        assert_eq!(code("<b>@all</b>"), "`<b>@all</b>`");
        assert_eq!(code("`a`` [x](y)\n\n# z\u{202e}"), "``` `a`` [x](y)\\n\\n# z\\u{202e} ```");
        assert_eq!(code(""), "`  `");
    }

    #[test]
    fn long_values_are_shown_where_they_differ() {
        let (one, other) = contrast(&json!("é".repeat(500) + "a"), &json!("é".repeat(500) + "b"));
        assert_eq!([one, other], ["a", "b"].map(|end| format!("`...{}{end}\"`", "é".repeat(40))));
    }

    #[test]
    fn lines_are_compared_in_order() {
        let entries = by_part(&json!("`a`\nb\nc"), &json!("b\nc\n`a`"), 1).unwrap();
        assert_eq!(entries, "\n  - `` - `a` ``\n  - `  b`\n  - `  c`\n  - `` + `a` ``");
    }

    #[test]
    fn a_page_that_is_too_long_ends_at_a_line_and_says_so() {
        let mut page = Page::default();
        page.section("Many", (0..2000).map(|_| "x".repeat(999)));
        let text = page.finish();
        assert!(text.len() < MOST_BYTES);
        assert!(text.ends_with("x\n\n1552 more lines are left out. `--json` has everything.\n\n"));
    }
}
