//! JSON with spans. A YAML parser will not do: it refuses tabs and surrogate pairs, and takes what JSON forbids.

use indexmap::IndexMap;

use super::File;
use crate::template::limits::{MAX_DEPTH, too_deep};
use crate::template::{Entry, Node, Value};
use crate::value::Diagnostic;

pub(super) fn read(text: &str, file: &mut File) -> Result<Node, Diagnostic> {
    let mut reader = Reader { text, offset: 0, file };
    let root = reader.node(0)?;
    match reader.peek() {
        None => Ok(root),
        Some(_) => Err(reader.expected("the end of the file")),
    }
}

struct Reader<'a> {
    text: &'a str,
    offset: usize,
    file: &'a mut File,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        self.text.get(self.offset..).unwrap_or_default()
    }

    /// Moves past white space, to the character that it returns.
    fn peek(&mut self) -> Option<char> {
        let rest = self.rest().trim_start_matches([' ', '\t', '\r', '\n']);
        self.offset = self.text.len() - rest.len();
        rest.chars().next()
    }

    fn take(&mut self, punctuation: char) -> bool {
        let found = self.peek() == Some(punctuation);
        self.offset += usize::from(found);
        found
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let width = self.rest().chars().next().map_or(0, char::len_utf8);
        Diagnostic::error(&self.file.span(self.offset..self.offset + width), format!("invalid JSON: expected {what}"))
    }

    fn node(&mut self, depth: usize) -> Result<Node, Diagnostic> {
        let first = self.peek();
        let start = self.offset;
        if depth > MAX_DEPTH {
            return Err(too_deep(&self.file.span(start..start)));
        }
        self.file.count_value(start)?;
        let value = match first {
            Some('{') => self.map(depth)?,
            Some('[') => self.list(depth)?,
            Some('"') => Value::Text(self.string()?),
            _ => self.word()?,
        };
        Ok(Node { value, span: self.file.span(start..self.offset) })
    }

    /// Reads from an opening bracket to `close`, with commas between the members.
    fn members(
        &mut self,
        close: char,
        mut member: impl FnMut(&mut Self) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        self.offset += 1;
        if self.take(close) {
            return Ok(());
        }
        loop {
            member(self)?;
            if self.take(close) {
                return Ok(());
            }
            if !self.take(',') {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
    }

    fn list(&mut self, depth: usize) -> Result<Value, Diagnostic> {
        let mut items = Vec::new();
        self.members(']', |reader| reader.node(depth + 1).map(|item| items.push(item)))?;
        items.shrink_to_fit();
        Ok(Value::List(items))
    }

    fn map(&mut self, depth: usize) -> Result<Value, Diagnostic> {
        let mut map = IndexMap::new();
        self.members('}', |reader| {
            if reader.peek() != Some('"') {
                return Err(reader.expected("a key in double quotes"));
            }
            let start = reader.offset;
            let key = reader.string()?;
            let key_span = reader.file.span(start..reader.offset);
            if !reader.take(':') {
                return Err(reader.expected("`:`"));
            }
            let node = reader.node(depth + 1)?;
            reader.file.insert(&mut map, key, Entry { key_span, node });
            Ok(())
        })?;
        map.shrink_to_fit();
        Ok(Value::Map(map))
    }

    fn string(&mut self) -> Result<String, Diagnostic> {
        let mut strings = serde_json::Deserializer::from_str(self.rest()).into_iter();
        let Some(Ok(text)) = strings.next() else {
            return Err(self.expected("a string that ends on its line, with tabs and backslashes escaped"));
        };
        self.offset += strings.byte_offset();
        Ok(text)
    }

    fn word(&mut self) -> Result<Value, Diagnostic> {
        let ends = |character: char| !character.is_ascii_alphanumeric() && !matches!(character, '+' | '-' | '.');
        let word = self.rest().split(ends).next().unwrap_or_default();
        let value = match word {
            "null" => Value::Null,
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            _ if serde_json::from_str::<serde::de::IgnoredAny>(word).is_ok() => Value::Number(word.to_owned()),
            _ => return Err(self.expected("a value")),
        };
        self.offset += word.len();
        Ok(value)
    }
}
