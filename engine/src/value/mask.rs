//! The masker: it learns secrets, and finds them again in any text.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

use super::Vault;
use super::encoding::{self, spellings};
use super::marker::MASK;

/// Shorter secrets turn up in other text by chance, so masking them there would only garble it.
const SHORTEST_SOUGHT: usize = 4;

/// One for the process, shared by all its stacks.
#[derive(Default)]
pub struct Masker {
    secrets: Mutex<Dictionary>,
    /// What may as well be an ordinary word, such as a variable that was set by hand, or one line of a secret. It is
    /// sought only in what others say, lest `STAGE=prod` blank out every name with `prod` in it.
    suspects: Mutex<Dictionary>,
}

impl Masker {
    /// Has `secret` masked wherever it turns up from now on.
    pub fn remember(&self, secret: &str) {
        lock(&self.secrets).insert(secret);
        self.suspect_lines(secret);
    }

    pub(crate) fn remember_value(&self, clear: &Value) {
        for_each_text(clear, &mut |text| self.remember(text));
    }

    /// Has `clear` masked where a service, a handler or a command quotes it.
    pub(crate) fn suspect(&self, clear: &Value) {
        for_each_text(clear, &mut |text| {
            lock(&self.suspects).insert(text);
            self.suspect_lines(text);
        });
    }

    /// Stops masking a value that was sealed, and has turned out to be no secret.
    pub(crate) fn forget(&self, value: &str) {
        lock(&self.secrets).remove(value);
    }

    /// Whether `text` holds a secret.
    pub fn recognises(&self, text: &str) -> bool {
        !lock(&self.secrets).find(text).is_empty()
    }

    /// `text` with every secret masked.
    pub fn mask(&self, text: &str) -> String {
        blank(text, lock(&self.secrets).find(text))
    }

    /// The same for what a service, a handler or a command said, which may quote all that it was given.
    pub fn mask_foreign(&self, text: &str) -> String {
        let mut found = lock(&self.secrets).find(text);
        found.extend(lock(&self.suspects).find(text));
        blank(text, found)
    }

    fn suspect_lines(&self, text: &str) {
        if text.contains(['\n', '\r']) || text.trim() != text {
            let mut suspects = lock(&self.suspects);
            text.split(['\n', '\r']).for_each(|line| suspects.insert(line.trim()));
        }
    }
}

impl Vault {
    pub fn remember(&self, secret: &str) {
        self.masker.remember(secret);
    }

    pub(crate) fn forget(&self, value: &str) {
        self.masker.forget(value);
    }

    pub fn recognises(&self, text: &str) -> bool {
        self.masker.recognises(text)
    }

    pub fn redact(&self, text: &str) -> String {
        self.masker.mask(text)
    }
}

/// Texts to look for, all in one pass.
#[derive(Default)]
struct Dictionary {
    known: BTreeSet<String>,
    /// Those that no batch holds yet.
    pending: Vec<String>,
    /// Each is under half the size of the one before. So there are few, and a new text seldom rebuilds a large one.
    batches: Vec<(Vec<String>, AhoCorasick)>,
}

impl Dictionary {
    fn insert(&mut self, text: &str) {
        if text.len() >= SHORTEST_SOUGHT && self.known.insert(text.to_owned()) {
            self.pending.push(text.to_owned());
        }
    }

    fn remove(&mut self, text: &str) {
        if self.known.remove(text) {
            self.batches.clear();
            self.pending = self.known.iter().cloned().collect();
        }
    }

    fn find(&mut self, text: &str) -> Vec<Range<usize>> {
        self.index();
        if self.batches.is_empty() {
            return Vec::new();
        }
        encoding::search(text, &|bytes| {
            let matches = self.batches.iter().flat_map(|(_, automaton)| automaton.find_overlapping_iter(bytes));
            matches.map(|found| found.range()).collect()
        })
    }

    fn index(&mut self) {
        let mut batch = std::mem::take(&mut self.pending);
        if batch.is_empty() {
            return;
        }
        while let Some((last, _)) = self.batches.pop_if(|(last, _)| last.len() <= 2 * batch.len()) {
            batch.extend(last);
        }
        let automaton = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(batch.iter().flat_map(|text| spellings(text)))
            .expect("the secrets of a command are far below two gigabytes");
        self.batches.push((batch, automaton));
    }
}

/// Ranges that overlap get one mask, or masking one secret would leave part of another.
fn blank(text: &str, mut found: Vec<Range<usize>>) -> String {
    found.sort_unstable_by_key(|range| range.start);
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for range in found {
        let start = text.floor_char_boundary(range.start);
        if start >= done {
            masked.extend([&text[done..start], MASK]);
        }
        done = done.max(text.ceil_char_boundary(range.end));
    }
    masked + &text[done..]
}

fn for_each_text(value: &Value, visit: &mut dyn FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Number(number) => visit(&number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| for_each_text(item, visit)),
        Value::Object(map) => map.values().for_each(|item| for_each_text(item, visit)),
        Value::Null | Value::Bool(_) => {}
    }
}

fn lock(dictionary: &Mutex<Dictionary>) -> MutexGuard<'_, Dictionary> {
    dictionary.lock().unwrap_or_else(PoisonError::into_inner)
}
