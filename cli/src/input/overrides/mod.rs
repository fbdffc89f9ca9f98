//! `--parameter-overrides` and `--tags`, as the AWS CLI and SAM spell them.
//!
//! No message quotes a value, since it may be a secret.

mod document;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use backstay_engine::value::Diagnostic;

use super::File;
use super::samconfig::words;
use crate::exit::Problem;

#[derive(Debug, Default)]
pub struct Given {
    /// `None` stands for `UsePreviousValue`.
    pub parameters: BTreeMap<String, Option<String>>,
    pub tags: BTreeMap<String, String>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Parameter,
    Tag,
}

/// Whose command line the flags are taken to come from. The two differ over blanks and quotes within an argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    AwsCli,
    Sam,
}

type Pair = (String, Option<String>);

impl Kind {
    fn flag(self) -> &'static str {
        match self {
            Self::Parameter => "--parameter-overrides",
            Self::Tag => "--tags",
        }
    }

    /// What the API calls a key and a value.
    fn fields(self) -> [&'static str; 2] {
        match self {
            Self::Parameter => ["ParameterKey", "ParameterValue"],
            Self::Tag => ["Key", "Value"],
        }
    }

    /// `KEY=VALUE`, or the AWS CLI's shorthand.
    fn pair(self, word: &str) -> Option<Pair> {
        let [key_field, value_field] = self.fields();
        let (first, rest) = word.split_once('=').filter(|(first, _)| !first.is_empty())?;
        let before = |field: &str| rest.split_once(&format!(",{field}="));
        let shorthand = if first == key_field {
            before(value_field)
        } else {
            before(key_field).filter(|_| first == value_field).map(|(value, key)| (key, value))
        };
        match shorthand {
            Some((key, value)) => {
                let value = value.strip_suffix(",UsePreviousValue=false").unwrap_or(value);
                (!key.is_empty() && !key.contains(',')).then(|| (unquoted(key), Some(unquoted(value))))
            }
            None if self == Self::Parameter && first == key_field => {
                let (key, previous) = before("UsePreviousValue")?;
                previous.eq_ignore_ascii_case("true").then(|| (unquoted(key), None))
            }
            None => Some((first.to_owned(), Some(rest.to_owned()))),
        }
    }
}

fn unquoted(text: &str) -> String {
    inside_quotes(text).map_or_else(|| text.replace("\\,", ","), str::to_owned)
}

fn inside_quotes(text: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

impl Given {
    /// The later beats the earlier. `is_declared` knows the parameters of the templates.
    pub fn read(
        parameters: &[String],
        tags: &[String],
        dialect: Dialect,
        is_declared: impl Fn(&str) -> bool,
    ) -> Result<Self, Problem> {
        let mut given = Self::default();
        given.take(Kind::Parameter, parameters, dialect, is_declared)?;
        given.take(Kind::Tag, tags, dialect, |_| true)?;
        Ok(given)
    }

    fn take(
        &mut self,
        kind: Kind,
        arguments: &[String],
        dialect: Dialect,
        is_key: impl Fn(&str) -> bool,
    ) -> Result<(), Problem> {
        for (place, argument) in (1..).zip(arguments).filter(|(_, argument)| !argument.trim().is_empty()) {
            let name = format!("{} number {place}", kind.flag());
            if let Some(path) = file_of(argument) {
                self.take_document(kind, &File::read(path)?)?;
            } else if argument.trim_start().starts_with(['[', '{']) {
                self.take_document(kind, &File { name, bytes: argument.clone().into_bytes() })?;
            } else {
                let pairs = (dialect == Dialect::Sam).then(|| as_sam(kind, argument)).flatten();
                let pairs =
                    pairs.or_else(|| several(kind, argument, &is_key)).or_else(|| Some(vec![kind.pair(argument)?]));
                let hint = format!("write KEY=VALUE or file://FILE, and put a template's path before {}", kind.flag());
                let pairs = pairs.ok_or_else(|| Problem::usage(format!("{name} is not a key and a value"), hint))?;
                for pair in pairs {
                    self.insert(kind, pair);
                }
            }
        }
        Ok(())
    }

    fn insert(&mut self, kind: Kind, (key, value): Pair) {
        match kind {
            Kind::Parameter => drop(self.parameters.insert(key, value)),
            Kind::Tag => drop(self.tags.insert(key, value.unwrap_or_default())),
        }
    }
}

pub(super) fn file_of(argument: &str) -> Option<&Path> {
    argument.strip_prefix("file://").map(Path::new)
}

/// To SAM `"A=1 B=2"` is two pairs, and to the AWS CLI one. It is taken for several if a later word sets a known key.
fn several(kind: Kind, argument: &str, is_key: impl Fn(&str) -> bool) -> Option<Vec<Pair>> {
    split(kind, argument).filter(|pairs| pairs.iter().skip(1).any(|(key, _)| is_key(key)))
}

/// SAM takes quotes and escapes off, and splits at spaces. `None` where it would drop words, as of `A=x y`.
fn as_sam(kind: Kind, argument: &str) -> Option<Vec<Pair>> {
    let unwrapped = |text: &str| {
        let inner = inside_quotes(text).unwrap_or(text);
        inner.replace("\\ ", " ").replace("\\\"", "\"").replace("\\'", "'")
    };
    let (key, value) = argument.split_once('=').filter(|(key, _)| !key.is_empty())?;
    if kind == Kind::Tag && !value.contains('=') {
        return Some(vec![(unwrapped(key), Some(unwrapped(value)))]);
    }
    let is_key = |(key, _): &Pair| kind == Kind::Tag || key.chars().all(|each| each.is_ascii_alphanumeric());
    // The last line of a certificate ends in `=`, and is no pair.
    let is_one_value = argument.trim().contains('\n') && !argument.contains([' ', '"', '\'']);
    split(kind, argument).filter(|pairs| pairs.iter().all(is_key) && !is_one_value)
}

fn split(kind: Kind, argument: &str) -> Option<Vec<Pair>> {
    words(argument)?.iter().map(|word| kind.pair(word)).collect()
}
