//! YAML with spans. Short tags become the long form, and aliases and merge keys are expanded.

use std::collections::HashMap;
use std::str::Chars;

use indexmap::IndexMap;
use saphyr_parser::{BufferedInput, Event, Marker, Parser, ScalarStyle, Tag};

use super::indent::{self, Padding};
use super::{File, scalar};
use crate::template::limits::{self, Budget, MAX_DEPTH, too_deep};
use crate::template::{Entry, Function, Node, Value, suggest};
use crate::value::{Diagnostic, Span};

/// `None` for a file that holds no document.
pub(super) fn read(text: &str, file: &mut File) -> Result<Option<Node>, Diagnostic> {
    read_padded(text, &Padding::new(), file).or_else(|strict| {
        let padding = indent::padding(text);
        if padding.is_empty() {
            return Err(strict);
        }
        file.warnings.clear();
        file.values = 0;
        // Of two errors the later one is real, since the other reading got past the earlier.
        read_padded(text, &padding, file)
            .map_err(|lenient| if lenient.span.range.start > strict.span.range.start { lenient } else { strict })
    })
}

fn read_padded(text: &str, padding: &Padding, file: &mut File) -> Result<Option<Node>, Diagnostic> {
    let characters = text.char_indices().flat_map(|(offset, character)| {
        let spaces = padding.get(&offset).copied().unwrap_or(0);
        std::iter::repeat_n((offset, ' '), spaces).chain([(offset, character)])
    });
    let (offsets, padded): (Vec<usize>, String) = characters.unzip();
    let mut reader = Reader {
        parser: Parser::new_from_iter(padded.chars()),
        offsets,
        anchors: HashMap::new(),
        budget: Budget::new("anchors and aliases"),
        file,
    };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, span) => {
                let document = reader.node(event, span, 0)?;
                if matches!(document.value, Value::Null) {
                    continue;
                }
                if root.is_some() {
                    let error = Diagnostic::error(&document.span, "a template is one YAML document; this is a second");
                    return Err(error.with_hint("remove the `---` above, or split the file"));
                }
                root = Some(document);
            }
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, BufferedInput<Chars<'a>>>,
    /// The byte offset in the file of each character, since the parser counts characters.
    offsets: Vec<usize>,
    anchors: HashMap<usize, Node>,
    budget: Budget,
    file: &'a mut File,
}

impl<'a> Reader<'a> {
    fn span(&self, start: Marker, end: Marker) -> Span {
        let offset = |marker: Marker| self.offsets.get(marker.index()).copied().unwrap_or(self.file.source.text.len());
        self.file.span(offset(start)..offset(end).max(offset(start)))
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), Diagnostic> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.span(span.start, span.end))),
            Some(Err(error)) => {
                let span = self.span(*error.marker(), *error.marker());
                Err(Diagnostic::error(&span, format!("invalid YAML: {}", error.info())))
            }
            None => Ok((Event::StreamEnd, Span::default())),
        }
    }

    fn value(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Diagnostic> {
        self.file.count_value(span.range.start)?;
        self.node(event, span, depth)
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Diagnostic> {
        if depth > MAX_DEPTH {
            return Err(too_deep(&span));
        }
        let below = |tag: Option<&Tag>| depth + 1 + usize::from(tag.is_some());
        let (node, anchor, tag) = match event {
            Event::Alias(anchor) => return self.alias(anchor, &span, depth),
            Event::Scalar(text, style, anchor, tag) => (self.scalar(&text, style, tag.as_deref(), span), anchor, tag),
            Event::SequenceStart(anchor, tag) => (self.list(span, below(tag.as_deref()))?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.map(span, below(tag.as_deref()))?, anchor, tag),
            _ => return Err(Diagnostic::error(&span, "invalid YAML: expected a value")),
        };
        let node = match tag {
            Some(tag) => long_form(&tag, node)?,
            None => node,
        };
        if anchor != 0 {
            self.budget.spend_on(&node, &node.span)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&self, anchor: usize, span: &Span, depth: usize) -> Result<Node, Diagnostic> {
        let Some(node) = self.anchors.get(&anchor) else {
            return Err(Diagnostic::error(span, "this alias is inside the value that it stands for"));
        };
        self.budget.spend_on(node, span)?;
        if depth + limits::depth(node) > MAX_DEPTH {
            return Err(too_deep(span));
        }
        Ok(node.clone())
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> Node {
        let is_typed = match tag {
            Some(tag) => tag.is_yaml_core_schema() && tag.suffix != "str",
            None => style == ScalarStyle::Plain,
        };
        let (value, surprise) = if is_typed { scalar::plain(text) } else { (Value::Text(text.to_owned()), None) };
        if let Some(surprise) = surprise.filter(|_| tag.is_none()) {
            self.file.warn(|| Diagnostic::warning(&span, surprise).with_hint("put it in quotes if it is text"));
        }
        Node { value, span }
    }

    fn list(&mut self, mut span: Span, depth: usize) -> Result<Node, Diagnostic> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, end) => {
                    close(&mut span, items.last(), &end);
                    items.shrink_to_fit();
                    return Ok(Node { value: Value::List(items), span });
                }
                (event, at) => items.push(self.value(event, at, depth)?),
            }
        }
    }

    fn map(&mut self, mut span: Span, depth: usize) -> Result<Node, Diagnostic> {
        let mut map = IndexMap::<String, Entry>::new();
        let mut merged = Vec::new();
        loop {
            let (event, key_span) = self.next()?;
            if event == Event::MappingEnd {
                close(&mut span, map.last().map(|(_, entry)| &entry.node), &key_span);
                merged.into_iter().try_for_each(|source| merge(&mut map, source))?;
                map.shrink_to_fit();
                return Ok(Node { value: Value::Map(map), span });
            }
            let is_merge = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<");
            let key = self.key(event, &key_span, depth)?;
            let (event, at) = self.next()?;
            let node = self.value(event, at, depth)?;
            if is_merge {
                merged.push(node);
            } else {
                self.file.insert(&mut map, key, Entry { key_span, node });
            }
        }
    }

    /// Keys are text, as they were spelt.
    fn key(&mut self, mut event: Event<'a>, span: &Span, depth: usize) -> Result<String, Diagnostic> {
        if let Event::Scalar(_, style, ..) = &mut event {
            *style = ScalarStyle::DoubleQuoted;
        }
        let key = self.node(event, span.clone(), depth)?;
        let not_text = || Diagnostic::error(span, "a key must be text").with_hint("a function cannot stand in a key");
        key.scalar().map(str::to_owned).ok_or_else(not_text)
    }
}

/// A flow collection ends with its bracket. A block's end is an empty event at whatever comes next.
fn close(span: &mut Span, last: Option<&Node>, end: &Span) {
    let end = last.filter(|_| end.range.is_empty()).map_or(end, |last| &last.span);
    span.range.end = span.range.end.max(end.range.end);
}

/// A map's own keys win over merged ones, and an earlier merge wins over a later one.
fn merge(map: &mut IndexMap<String, Entry>, source: Node) -> Result<(), Diagnostic> {
    match source.value {
        Value::List(sources) => sources.into_iter().try_for_each(|source| merge(map, source)),
        Value::Map(entries) => {
            for (key, entry) in entries {
                map.entry(key).or_insert(entry);
            }
            Ok(())
        }
        _ => Err(source.mismatch("what `<<` merges", "a map or a list of maps")),
    }
}

fn long_form(tag: &Tag, node: Node) -> Result<Node, Diagnostic> {
    let is_core = matches!(tag.suffix.as_str(), "str" | "int" | "float" | "bool" | "null" | "map" | "seq");
    if (tag.is_yaml_core_schema() && is_core) || (tag.handle.is_empty() && tag.suffix == "!") {
        return Ok(node);
    }
    let Some(function) = Function::tagged(&tag.suffix).filter(|_| tag.handle == "!") else {
        let handle = if tag.is_yaml_core_schema() { "!!" } else { &tag.handle };
        let written = format!("{handle}{}", tag.suffix);
        let tags: Vec<String> = Function::all().map(|function| format!("!{}", function.tag())).collect();
        let error = Diagnostic::error(&node.span, format!("unknown tag `{written}`"));
        return Err(suggest(error, &written.replace("Fn::", ""), tags.iter().map(String::as_str)));
    };
    let span = node.span.clone();
    let entry = Entry { key_span: span.clone(), node };
    Ok(Node { value: Value::Map(IndexMap::from([(function.name().to_owned(), entry)])), span })
}
