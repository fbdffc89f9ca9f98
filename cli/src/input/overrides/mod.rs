//! `--parameter-overrides` and `--tags`, as the AWS CLI and SAM spell them.
//!
//! No message quotes a value, since it may be a secret.

mod document;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use backstay_engine::diagnostic::Diagnostic;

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
    let inner = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    inner.map_or_else(|| text.replace("\\,", ","), str::to_owned)
}

impl Given {
    /// The later beats the earlier. `is_declared` knows the parameters of the templates.
    pub fn read(parameters: &[String], tags: &[String], is_declared: impl Fn(&str) -> bool) -> Result<Self, Problem> {
        let mut given = Self::default();
        given.take(Kind::Parameter, parameters, is_declared)?;
        given.take(Kind::Tag, tags, |_| true)?;
        Ok(given)
    }

    fn take(&mut self, kind: Kind, arguments: &[String], is_key: impl Fn(&str) -> bool) -> Result<(), Problem> {
        for (place, argument) in (1..).zip(arguments).filter(|(_, argument)| !argument.trim().is_empty()) {
            let name = format!("{} number {place}", kind.flag());
            if let Some(path) = argument.strip_prefix("file://") {
                self.take_document(kind, &File::read(Path::new(path))?)?;
            } else if argument.trim_start().starts_with(['[', '{']) {
                self.take_document(kind, &File { name, bytes: argument.clone().into_bytes() })?;
            } else {
                let pairs = several(kind, argument, &is_key).or_else(|| Some(vec![kind.pair(argument)?]));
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

/// To SAM `"A=1 B=2"` is two pairs, and to the AWS CLI one. It is taken for several if a later word sets a known key.
fn several(kind: Kind, argument: &str, is_key: impl Fn(&str) -> bool) -> Option<Vec<Pair>> {
    let pairs: Vec<Pair> = words(argument)?.iter().map(|word| kind.pair(word)).collect::<Option<_>>()?;
    pairs.iter().skip(1).any(|(key, _)| is_key(key)).then_some(pairs)
}
