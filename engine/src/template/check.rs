//! How a readiness check is written in a resource's `Metadata`.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::{Entry, Function, Node, Value, dynamic, suggest};
use crate::value::{Diagnostic, Span, marker};

const KEYS: [&str; 4] = ["Command", "Environment", "Url", "TimeoutSeconds"];
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];
const LONGEST_TIMEOUT: u64 = 7 * 24 * 60 * 60;

type Spelling<'a> = &'a dyn Fn(&Node) -> Result<String, Diagnostic>;

/// What a resource has under `Metadata.backstay`, before evaluation.
pub(super) fn section(resource: &Node) -> Result<Option<&Node>, Diagnostic> {
    let Some(section) = resource.get("Metadata").and_then(|metadata| metadata.get("backstay")) else { return Ok(None) };
    check_keys(section, "`Metadata.backstay`", &["Readiness"])?;
    section.get("Readiness").map_or(Ok(()), check_unspliced)?;
    Ok(Some(section))
}

fn check_keys(node: &Node, what: &str, known: &[&str]) -> Result<(), Diagnostic> {
    let map = node.map().ok_or_else(|| node.mismatch(what, "a map"))?;
    let Some((key, entry)) = map.iter().find(|(key, _)| !known.contains(&key.as_str())) else { return Ok(()) };
    let error = Diagnostic::error(&entry.key_span, format!("{what} has no key `{key}`"));
    Err(suggest(error.with_hint(format!("it takes {}", known.join(", "))), key, known.iter().copied()))
}

/// A shell would run whatever a value holds, so its line must be written out.
fn check_unspliced(written: &Node) -> Result<(), Diagnostic> {
    if let Value::Call(Function::If, arguments) = &written.value {
        return arguments.one_or_many().iter().skip(1).try_for_each(check_unspliced);
    }
    let Some(command) = written.get("Command") else { return Ok(()) };
    match command.items().map_or(Some(command), shell_line) {
        Some(line) if line.is_call() || line.scalar().is_some_and(|text| text.contains(dynamic::OPENING)) => {
            Err(Diagnostic::error(&line.span, "a value cannot be put into the shell line of a readiness check")
                .with_hint("pass it in `Environment`, or as an argument of its own in a list"))
        }
        _ => Ok(()),
    }
}

/// The line in words such as `[bash, -ec, LINE]`.
fn shell_line(words: &[Node]) -> Option<&Node> {
    let is_shell =
        |word: &&Node| word.scalar().and_then(|it| it.rsplit('/').next()).is_some_and(|it| SHELLS.contains(&it));
    let takes_line = |flag: &str| flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c');
    let after_shell = words.iter().skip_while(|word| !is_shell(word));
    after_shell.skip_while(|word| !word.scalar().is_some_and(takes_line)).nth(1)
}

/// Has no `Debug`, because one that is about to run holds secrets in clear.
#[derive(Clone)]
pub struct Check {
    pub probe: Probe,
    /// Added to the environment of a command.
    pub environment: BTreeMap<String, String>,
    pub timeout: Duration,
}

#[derive(Clone)]
pub enum Probe {
    /// Asked until it answers with success.
    Url(String),
    /// A line for the shell. No value is ever put into it.
    Shell(String),
    /// A program and its arguments.
    Program(Vec<String>),
}

impl fmt::Display for Check {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |word: &String| {
            if word.is_empty() || word.contains(char::is_whitespace) { format!("{word:?}") } else { word.clone() }
        };
        self.environment.iter().try_for_each(|(name, value)| write!(out, "{name}={} ", quoted(value)))?;
        match &self.probe {
            Probe::Url(url) => write!(out, "GET {url}"),
            Probe::Shell(line) => out.write_str(line.trim_end()),
            Probe::Program(words) => out.write_str(&words.iter().map(quoted).collect::<Vec<_>>().join(" ")),
        }
    }
}

impl Check {
    pub const USUAL_TIMEOUT: Duration = Duration::from_mins(5);

    /// With placeholders for what is secret or not known yet.
    pub(crate) fn shown(node: &Node) -> Result<Self, Diagnostic> {
        Self::read(node, &|value| Ok(shown(value)))
    }

    /// `spell` gives the text of each value that is no literal.
    pub(crate) fn read(node: &Node, spell: Spelling<'_>) -> Result<Self, Diagnostic> {
        check_keys(node, "a readiness check", &KEYS)?;
        let text = |value: &Node| match (&value.value, value.scalar()) {
            (_, Some(text)) => Ok(text.to_owned()),
            (Value::Call(..) | Value::Secret(_) | Value::Sealed(_), _) => spell(value),
            _ => Err(value.mismatch("a value of a readiness check", "text").with_hint("Fn::Join makes text of a list")),
        };
        let probe = match (node.get("Command"), node.get("Url")) {
            (Some(command), None) => match (command.items(), command.scalar()) {
                (Some(words @ [_, ..]), _) => Probe::Program(words.iter().map(text).collect::<Result<_, _>>()?),
                (_, Some(line)) if !line.trim().is_empty() => Probe::Shell(line.to_owned()),
                _ => return Err(Diagnostic::error(&command.span, "`Command` needs a shell line, or a list of words")),
            },
            (None, Some(url)) => {
                let is_web = |url: &str| ["http://", "https://", dynamic::OPENING].iter().any(|it| url.starts_with(it));
                if !url.scalar().is_none_or(is_web) {
                    // Not quoted, since it may hold a token.
                    let rule = "the URL of a readiness check must be one that starts with http:// or https://";
                    return Err(Diagnostic::error(&url.span, rule));
                }
                if let Some(environment) = node.get("Environment") {
                    return Err(Diagnostic::error(&environment.span, "only a check with a command has an environment"));
                }
                Probe::Url(text(url)?)
            }
            _ => return Err(Diagnostic::error(&node.span, "a readiness check has either a `Command` or a `Url`")),
        };
        Ok(Self { probe, environment: environment(node, &text)?, timeout: timeout(node)? })
    }

    /// As a template would have it, with `Fn::Sub` around each value that has a `${`. A shell line stays as it is.
    pub(crate) fn to_node(&self) -> Node {
        let at = &Span::default();
        let value = |text: &String| {
            let literal = Node::text(text, at);
            if text.contains("${") { Node::call(Function::Sub, literal, at) } else { literal }
        };
        let map = |entries: Vec<(&str, Node)>| {
            let entry = |(key, node): (&str, Node)| (key.to_owned(), Entry { key_span: at.clone(), node });
            Node::new(Value::Map(entries.into_iter().map(entry).collect()), at)
        };
        let probe = match &self.probe {
            Probe::Url(url) => ("Url", value(url)),
            Probe::Shell(line) => ("Command", Node::text(line, at)),
            Probe::Program(words) => ("Command", Node::list(words.iter().map(value).collect(), at)),
        };
        let mut entries = vec![probe, ("TimeoutSeconds", Node::text(self.timeout.as_secs().to_string(), at))];
        let environment: Vec<_> = self.environment.iter().map(|(name, text)| (name.as_str(), value(text))).collect();
        entries.extend((!environment.is_empty()).then(|| ("Environment", map(environment))));
        map(entries)
    }

    /// For a check that comes from elsewhere than a template.
    pub fn validate(&self) -> Result<(), Diagnostic> {
        let node = self.to_node();
        check_unspliced(&node)?;
        Self::shown(&node).map(drop)
    }
}

fn environment(check: &Node, text: Spelling<'_>) -> Result<BTreeMap<String, String>, Diagnostic> {
    let Some(written) = check.get("Environment") else { return Ok(BTreeMap::new()) };
    let variable = |(name, entry): (&String, &Entry)| {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(Diagnostic::error(&entry.key_span, format!("`{name}` cannot name an environment variable")));
        }
        Ok((name.clone(), text(&entry.node)?))
    };
    written.map().ok_or_else(|| written.mismatch("`Environment`", "a map"))?.iter().map(variable).collect()
}

fn timeout(check: &Node) -> Result<Duration, Diagnostic> {
    let Some(written) = check.get("TimeoutSeconds") else { return Ok(Check::USUAL_TIMEOUT) };
    let seconds = written.scalar().and_then(|text| text.parse().ok()).filter(|it| (1..=LONGEST_TIMEOUT).contains(it));
    let wanted = format!("from 1 to {LONGEST_TIMEOUT} seconds");
    seconds.map(Duration::from_secs).ok_or_else(|| written.mismatch("the timeout of a readiness check", &wanted))
}

fn shown(node: &Node) -> String {
    let all = |nodes: &[Node], between: &str| nodes.iter().map(shown).collect::<Vec<_>>().join(between);
    match &node.value {
        Value::Secret(_) | Value::Sealed(_) => marker::MASK.to_owned(),
        Value::List(items) => format!("[{}]", all(items, ", ")),
        Value::Call(function, argument) => match (function, argument.one_or_many()) {
            (Function::Ref | Function::GetAtt, names) => format!("${{{}}}", all(names, ".")),
            (Function::Sub, [text]) => shown(text),
            (Function::Join, [between, Node { value: Value::List(parts), .. }]) => all(parts, &shown(between)),
            (_, arguments) => format!("{function}({})", all(arguments, ", ")),
        },
        _ => node.scalar().map_or_else(|| node.describe(), str::to_owned),
    }
}
