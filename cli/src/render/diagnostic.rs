//! Errors and warnings, with the line that they point at.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use backstay_engine::value::Diagnostic;
use serde_json::{Value, json};

use super::{Terminal, screen};

impl Terminal {
    pub fn diagnose(&self, diagnostic: &Diagnostic) {
        crate::ci::github::annotate(self, diagnostic);
        let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(self.plain(&diagnostic.message)));
        if let Some((source, (line, column))) = diagnostic.span.source.as_ref().zip(diagnostic.span.position()) {
            let path = self.phrase(&source.name);
            group = match self.excerpt(diagnostic).filter(|_| !source.is_private) {
                Some((text, range)) => {
                    let snippet = Snippet::source(text).line_start(line).path(path);
                    group.element(snippet.annotation(AnnotationKind::Primary.span(range)))
                }
                None => group.element(Origin::path(path).line(line).char_column(column)),
            };
        }
        if let Some(path) = super::construct::at(&diagnostic.span) {
            group = group.element(Level::NOTE.message(format!("in the construct {}", self.plain(&path))));
        }
        if let Some(hint) = &diagnostic.hint {
            group = group.element(Level::HELP.message(self.plain(hint)));
        }
        // Only the excerpt is fitted. A hint may hold a command, which a line break would spoil.
        let renderer =
            screen::talk_columns().map_or(Renderer::styled(), |columns| Renderer::styled().term_width(columns));
        self.say(&renderer.render(&[group]));
    }

    /// The first line of the span with secrets masked, and the span's place in it.
    fn excerpt(&self, diagnostic: &Diagnostic) -> Option<(String, std::ops::Range<usize>)> {
        let span = &diagnostic.span;
        let (before, rest) = span.source.as_ref()?.text.split_at_checked(span.range.start)?;
        let (before, rest) = (before.rsplit('\n').next()?, rest.lines().next().unwrap_or(""));
        let (marked, after) = rest.split_at_checked(span.range.len()).unwrap_or((rest, ""));
        let [before, marked, after] =
            [before, marked, after].map(|part| self.phrase(&self.vault.redact(part).replace('\t', "    ")));
        let range = before.len()..before.len() + marked.len();
        Some((before + &marked + &after, range))
    }

    pub fn diagnostic_json(&self, diagnostic: &Diagnostic) -> Value {
        let position = diagnostic.span.position();
        json!({
            "severity": if diagnostic.is_error() { "error" } else { "warning" },
            "message": self.vault.redact(&diagnostic.message),
            "hint": diagnostic.hint.as_ref().map(|hint| self.vault.redact(hint)),
            "construct": super::construct::at(&diagnostic.span),
            "file": diagnostic.span.source.as_ref().map(|source| &source.name),
            "line": position.map(|(line, _)| line),
            "column": position.map(|(_, column)| column),
        })
    }
}
