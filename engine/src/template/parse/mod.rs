//! From bytes to a tree with spans.

pub(super) mod calls;
mod indent;
mod json;
mod scalar;
mod slips;
mod text;
mod yaml;

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

pub use self::text::decode_text;
use super::limits::{MAX_DIAGNOSTICS, MAX_FILE_BYTES, MAX_VALUES};
use super::sources::NoSources;
use super::{Entry, Node, Template, Value, suggest};
use crate::value::{Diagnostic, Source, Span};

const WHAT_A_TEMPLATE_IS: &str = "a template is a JSON or YAML map with a `Resources` section";

impl Template {
    /// Reads JSON or YAML, in UTF-8 or in the encoding that a byte order mark names.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Vec<Diagnostic>> {
        read(name, bytes).map_err(|error| vec![error])
    }
}

/// A file of any one value. Its calls are left as maps, since what is a call depends on where it is put.
pub(super) fn snippet(name: &str, bytes: &[u8]) -> Result<Node, Diagnostic> {
    document(name, bytes)?.0.ok_or_else(|| Diagnostic::general(format!("{name} is empty")))
}

fn document(name: &str, bytes: &[u8]) -> Result<(Option<Node>, File), Diagnostic> {
    if bytes.len() > MAX_FILE_BYTES {
        let message = format!("{name} is larger than the {} MiB that a template may be", MAX_FILE_BYTES >> 20);
        return Err(Diagnostic::general(message).with_hint("split it into several stacks"));
    }
    let source = Arc::new(Source::new(name, decode_text(name, bytes)?));
    let mut file = File { source: Arc::clone(&source), warnings: Vec::new(), values: 0 };
    // YAML has lists in brackets too, but lacks some of JSON's escapes.
    let is_json_list = || serde_json::from_str::<Vec<serde::de::IgnoredAny>>(&source.text).is_ok();
    let root = if source.text.trim_start().starts_with('{') || is_json_list() {
        Some(json::read(&source.text, &mut file).map_err(slips::in_json)?)
    } else {
        yaml::read(&source.text, &mut file).map_err(slips::in_yaml)?
    };
    Ok((root.filter(|root| !matches!(root.value, Value::Null)), file))
}

fn read(name: &str, bytes: &[u8]) -> Result<Template, Diagnostic> {
    let (Some(mut root), file) = document(name, bytes)? else {
        return Err(Diagnostic::general(format!("{name} is empty")).with_hint(WHAT_A_TEMPLATE_IS));
    };
    if !root.keys().any(|key| matches!(key, "Resources" | "Transform" | "Fn::Transform")) {
        return Err(no_template(name, &root));
    }
    calls::recognise(&mut root);
    Ok(Template { root, warnings: file.warnings, sources: Rc::new(NoSources) })
}

fn no_template(name: &str, root: &Node) -> Diagnostic {
    let misspelt = root.entries().map(|(key, entry)| {
        let error = Diagnostic::error(&entry.key_span, "the template has no `Resources` section");
        suggest(error, key, ["Resources"])
    });
    misspelt.into_iter().find(|error| error.hint.is_some()).unwrap_or_else(|| {
        Diagnostic::general(format!("{name} is not a CloudFormation template")).with_hint(WHAT_A_TEMPLATE_IS)
    })
}

/// What the two readers share.
struct File {
    source: Arc<Source>,
    warnings: Vec<Diagnostic>,
    values: usize,
}

impl File {
    fn span(&self, range: Range<usize>) -> Span {
        Span { source: Some(Arc::clone(&self.source)), range }
    }

    fn count_value(&mut self, offset: usize) -> Result<(), Diagnostic> {
        self.values += 1;
        if self.values > MAX_VALUES {
            let message = format!("the file has more than {MAX_VALUES} values");
            return Err(
                Diagnostic::error(&self.span(offset..offset), message).with_hint("split it into several stacks")
            );
        }
        Ok(())
    }

    fn warn(&mut self, warning: impl FnOnce() -> Diagnostic) {
        if self.warnings.len() < MAX_DIAGNOSTICS {
            self.warnings.push(warning());
        }
    }

    /// The last of two equal keys wins, as in CloudFormation.
    fn insert(&mut self, map: &mut IndexMap<String, Entry>, key: String, entry: Entry) {
        if let Some(earlier) = map.get(&key) {
            self.warn(|| {
                let line = |entry: &Entry| entry.key_span.position().map_or(0, |(line, _)| line);
                let message = format!("`{key}` is set on line {} and again on line {}", line(earlier), line(&entry));
                Diagnostic::warning(&entry.key_span, message).with_hint("the last one wins; remove the other")
            });
        }
        map.insert(key, entry);
    }
}
