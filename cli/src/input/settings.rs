//! Files of settings. They may hold secrets, so their errors give a place and quote no value.

use std::path::Path;
use std::sync::Arc;

use backstay_engine::value::{Diagnostic, Source, Span};
use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

pub fn read(file: &Path) -> Result<Arc<Source>, Diagnostic> {
    Ok(Arc::new(Source::private(file.display().to_string(), super::text::read(file)?)))
}

/// Under any of the keys `verbatim`, a number, a boolean or a date is the text that was written: `3.10` stays `3.10`.
pub fn parse_toml<T: DeserializeOwned>(source: &Arc<Source>, verbatim: &[&str]) -> Result<T, Diagnostic> {
    let parse = || {
        let mut table = DeTable::parse(&source.text)?;
        spell_table(table.get_mut(), &source.text, verbatim);
        T::deserialize(Deserializer::from(table))
    };
    parse().map_err(|error| {
        let span = Span { source: Some(source.clone()), range: error.span().unwrap_or_default() };
        Diagnostic::error(&span, without_value(error.message()))
    })
}

fn spell_table<'a>(table: &mut DeTable<'a>, text: &'a str, verbatim: &[&str]) {
    for (key, value) in table {
        if verbatim.contains(&&**key.get_ref()) {
            spell(value, text);
        } else if let DeValue::Table(inner) = value.get_mut() {
            spell_table(inner, text, verbatim);
        }
    }
}

fn spell<'a>(value: &mut Spanned<DeValue<'a>>, text: &'a str) {
    let written = text.get(value.span()).unwrap_or_default();
    match value.get_mut() {
        DeValue::Table(table) => table.iter_mut().for_each(|(_, value)| spell(value, text)),
        DeValue::Array(items) => items.iter_mut().for_each(|item| spell(item, text)),
        DeValue::String(_) => {}
        scalar => *scalar = DeValue::String(written.into()),
    }
}

/// A parameter or a tag as a template takes it: text, or a list joined with commas.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::Array(items) => Some(items.iter().map(text).collect::<Option<Vec<_>>>()?.join(",")),
        _ => value.as_str().map(str::to_owned),
    }
}

/// serde's message, less the value that it quotes.
pub fn without_value(message: &str) -> String {
    let quotes = ["invalid type", "invalid value", "unknown variant"].iter().any(|start| message.starts_with(start));
    match message.rsplit_once(", expected ") {
        Some((_, expected)) if quotes => format!("expected {expected}"),
        _ => message.to_owned(),
    }
}
