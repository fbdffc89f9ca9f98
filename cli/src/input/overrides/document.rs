//! Files of parameters or tags.

use backstay_engine::template::parse_words;
use backstay_engine::value::{Diagnostic, Span};
use serde_json::{Map, Value};

use super::{File, Given, Kind, Pair};
use crate::exit::Problem;
use crate::input::settings::text;

/// Those of a pipeline's template configuration.
const SECTIONS: [&str; 3] = ["Parameters", "Tags", "StackPolicy"];

impl Given {
    pub(super) fn take_document(&mut self, kind: Kind, file: &File) -> Result<(), Problem> {
        let document = parse(file)?;
        let is_section = |(key, value): (&String, &Value)| SECTIONS.contains(&&**key) && !value.is_string();
        let Some(sections) = document.as_object().filter(|map| map.iter().any(is_section)) else {
            return self.take_entries(kind, &file.name, &document);
        };
        for (place, (key, section)) in (1..).zip(sections) {
            let name = format!("{} of {}", named(key, place), file.name);
            match &**key {
                "Parameters" if kind == Kind::Tag => {}
                "Parameters" => self.take_entries(Kind::Parameter, &name, section)?,
                "Tags" => self.take_entries(Kind::Tag, &name, section)?,
                "StackPolicy" => self.warnings.push(
                    Diagnostic::warning(&Span::default(), format!("{name} is not applied"))
                        .with_hint("`backstay protect ID` keeps a resource from being deleted or replaced"),
                ),
                _ => {
                    let hint = format!("the sections are {}", SECTIONS.join(", "));
                    return Err(Problem::usage(format!("{name} is not a section"), hint));
                }
            }
        }
        Ok(())
    }

    fn take_entries(&mut self, kind: Kind, name: &str, entries: &Value) -> Result<(), Problem> {
        let [key_field, value_field] = kind.fields();
        let hint = format!(r#"write [{{"{key_field}": "KEY", "{value_field}": "VALUE"}}], or {{"KEY": "VALUE"}}"#);
        let wrong = |message: String| Problem::usage(message, &hint);
        match entries {
            Value::Object(map) => {
                for (place, (key, value)) in (1..).zip(map) {
                    let refuse = || wrong(format!("{} in {name} must be text in quotes", named(key, place)));
                    let value = text(value).ok_or_else(refuse)?;
                    self.insert(kind, (key.clone(), Some(value)));
                }
            }
            Value::Array(items) => {
                for (place, item) in (1..).zip(items) {
                    let pair = match item {
                        Value::Object(fields) => entry(kind, fields),
                        _ => item.as_str().and_then(|word| kind.pair(word)).ok_or("is not a key and a value".into()),
                    };
                    self.insert(kind, pair.map_err(|fault| wrong(format!("entry {place} in {name} {fault}")))?);
                }
            }
            _ => return Err(wrong(format!("{name} is neither a list nor a map"))),
        }
        Ok(())
    }
}

/// The parser's own report would show the line, with its values.
fn parse(file: &File) -> Result<Value, Problem> {
    parse_words(&file.name, &file.bytes).map_err(|error| match error.span.place() {
        Some(place) => Problem::usage(
            format!("{place}: this is not valid JSON or YAML"),
            "look there for a missing quote, comma or bracket, or a key that comes twice",
        ),
        None => error.into(),
    })
}

fn entry(kind: Kind, fields: &Map<String, Value>) -> Result<Pair, String> {
    let [key_field, value_field] = kind.fields();
    let key = fields.get(key_field).and_then(Value::as_str).filter(|key| !key.is_empty());
    let key = key.ok_or_else(|| format!("has no {key_field}"))?.to_owned();
    let previous = fields
        .get("UsePreviousValue")
        .and_then(text)
        .is_some_and(|text| ["true", "yes"].contains(&&*text.to_lowercase()));
    match (fields.get(value_field), previous && kind == Kind::Parameter) {
        (None, true) => Ok((key, None)),
        (None, false) => Err(format!("has no {value_field}")),
        (Some(_), true) => Err(format!("has both {value_field} and UsePreviousValue")),
        (Some(value), false) => {
            Ok((key, Some(text(value).ok_or_else(|| format!("must have text in quotes as its {value_field}"))?)))
        }
    }
}

/// Where a blank is missing after a colon, the value has become part of the key.
fn named(key: &str, place: usize) -> String {
    if crate::name::is_plain(key) { format!("`{key}`") } else { format!("entry {place}") }
}
