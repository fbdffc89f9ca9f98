//! Names the causes of syntax errors that an editor hides, or that a parser's own words do not tell.

use crate::value::Diagnostic;

const COMMENT: &str = "JSON has no comments: remove them, or write the file as YAML";
const NO_BREAK: &str = "there is a no-break space here, as text from a web page has: replace it with a plain one";

pub(super) fn in_json(error: Diagnostic) -> Diagnostic {
    explained(error, |before, rest| match rest.chars().next()? {
        '/' | '#' => Some(COMMENT),
        '}' | ']' if before.trim_end().ends_with(',') => Some("JSON allows no comma after the last item"),
        '\'' | '“' | '”' | '‘' | '’' => Some("JSON takes only straight double quotes"),
        '\u{a0}' => Some(NO_BREAK),
        _ => None,
    })
}

pub(super) fn in_yaml(error: Diagnostic) -> Diagnostic {
    explained(error, |before, rest| {
        // With a comment before its first brace, JSON is taken for YAML.
        if before.trim_start().starts_with('/') {
            return Some(COMMENT);
        }
        let (earlier, own) = before.rsplit_once('\n').unwrap_or(("", before));
        // The scanner may stop a line before or after the one at fault.
        let near = [earlier.rsplit('\n').next()?, "\n", own, rest].concat();
        near.lines().take(3).find_map(|line| match line.trim_start_matches(' ') {
            text if text.starts_with('\t') => Some("YAML cannot be indented with tabs: replace them with spaces"),
            text if text.starts_with("```") => Some("remove the ``` lines of Markdown around the template"),
            text if text.starts_with('\u{a0}') || text.contains(":\u{a0}") => Some(NO_BREAK),
            _ => None,
        })
    })
}

/// `cause` gets the text before the error, and from it on.
fn explained(error: Diagnostic, cause: impl Fn(&str, &str) -> Option<&'static str>) -> Diagnostic {
    let source = error.span.source.as_ref().filter(|_| error.hint.is_none());
    let around = source.and_then(|source| source.text.split_at_checked(error.span.range.start));
    match around.and_then(|(before, rest)| cause(before, rest)) {
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}
