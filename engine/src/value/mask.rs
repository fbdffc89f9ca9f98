//! The masker: it learns secrets, and finds them again in any text.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

use super::encoding::{self, spellings};
use super::marker::MASK;

/// Shorter secrets turn up in other text by chance, so masking them there would only garble it.
const SHORTEST_SOUGHT: usize = 4;
const LONGEST_WORD: usize = 12;

/// One for the process, shared by all its stacks.
#[derive(Default)]
pub struct Masker {
    secrets: Mutex<Dictionary>,
    /// What may as well be an ordinary word, such as a variable that was set by hand, or one line of a secret. It is
    /// sought only in what others say, lest `STAGE=prod` blank out every name with `prod` in it.
    suspects: Mutex<Dictionary>,
    /// What is shown on purpose, though a secret may happen to be part of it.
    public: Mutex<Dictionary>,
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

    /// The same for names and data, which a script may rely on. What is public stays whole there, and a secret that is a
    /// mere word or number, such as `admin`, is taken to be there by chance.
    pub fn mask_data(&self, text: &str) -> String {
        let mut found = lock(&self.secrets).find(text);
        found.retain(|range| !is_word(&text.as_bytes()[range.clone()]));
        if !found.is_empty() {
            let public = lock(&self.public).find(text);
            found.retain(|part| !public.iter().any(|whole| whole.start <= part.start && part.end <= whole.end));
        }
        blank(text, found)
    }

    /// Has [`mask_data`](Self::mask_data) leave `text` as it is.
    pub fn publish(&self, text: &str) {
        lock(&self.public).insert(text);
    }

    /// Masks what a service, a handler or a command said, which may quote all that it was given.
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

fn is_word(text: &[u8]) -> bool {
    let is_letters = text.first().is_some_and(u8::is_ascii_alphabetic) && text[1..].iter().all(u8::is_ascii_lowercase);
    text.len() <= LONGEST_WORD && (is_letters || text.iter().all(u8::is_ascii_digit))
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

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
    use proptest::prelude::*;

    use super::*;

    fn knowing(secrets: &[&str]) -> Masker {
        let masker = Masker::default();
        for secret in secrets {
            masker.remember(secret);
            // Each search indexes what is new.
            assert!(masker.recognises(secret));
        }
        masker
    }

    #[test]
    fn a_secret_is_found_under_each_escaping() {
        let masker = knowing(&["p@ss w/\"é'&\n😀"]);
        let forms = [
            "p%40ss%20w%2F%22%C3%A9%27%26%0A%F0%9F%98%80",
            "p%40ss+w/%22%c3%a9'%26%0a%f0%9f%98%80",
            "p%2540ss%2520w%252F%2522%25C3%25A9%2527%2526%250A%25F0%259F%2598%2580",
            r#"p@ss w\/\"\u00e9'\u0026\n\ud83d\ude00"#,
            r#"p@ss w/\\\"é'&\\n😀"#,
            r#"p@ss w/"\xc3\xa9\'&\n\360\237\230\200"#,
            "p@ss w/&quot;&#233;&#x27;&amp;&#10;😀",
            "p@ss w/\"é'\\''&\n😀",
            "p@ss\\ w/\\\"é\\'\\&\\n😀",
            "7040737320772f22c3a927260af09f9880",
        ];
        for form in forms {
            assert_eq!(masker.mask(&format!("«{form}» 5% \\ &")), "«****» 5% \\ &", "{form}");
        }
    }

    #[test]
    fn lines_of_a_secret_are_found_rewrapped_and_in_foreign_text_alone() {
        let masker = knowing(&["first line\nsecond-line\nend"]);
        assert_eq!(masker.mask("> first line\r\n    second-line end."), "> ****.");
        assert_eq!(masker.mask("a second-line"), "a second-line");
        assert_eq!(masker.mask_foreign("a second-line"), "a ****");
    }

    #[test]
    fn secrets_that_overlap_leave_nothing_of_each_other() {
        let masker = knowing(&["abcd12", "12efgh", "cd12", "other-1", "other-2"]);
        assert_eq!(masker.mask("<abcd12efgh> other-2"), "<****> ****");
        masker.forget("other-2");
        assert_eq!(masker.mask("other-1 other-2"), "**** other-2");
    }

    #[test]
    fn data_keeps_words_and_what_is_public() {
        let masker = knowing(&["admin", "db-1.example", "test"]);
        masker.publish("https://db-1.example/");
        assert_eq!(masker.mask_data("admin https://db-1.example/ db-1.example"), "admin https://db-1.example/ ****");
        assert_eq!(masker.mask("admin create stack"), "**** create stack");
    }

    proptest! {
        #[test]
        fn base64_is_masked_at_any_alignment(secret in "[ -~]{12,40}", before in "[ -~]{0,7}", after in "[ -~]{0,7}") {
            let masker = knowing(&[&secret]);
            for alphabet in [BASE64_STANDARD, BASE64_URL_SAFE] {
                let masked = masker.mask(&alphabet.encode(format!("{before}{secret}{after}")));
                let others = (before.len() + after.len()) * 4 / 3;
                prop_assert!(masked.len() <= others + MASK.len() + 5, "{masked}");
            }
        }

        #[test]
        fn no_text_breaks_the_search(secret in "[%&\\\\#;ux0-9a-fé ]{4,8}", text in "[%&\\\\#;ux0-9a-fé ]{0,60}") {
            let masked = knowing(&[&secret]).mask_foreign(&format!("{text}{secret}"));
            prop_assert!(masked.ends_with(MASK) && !masked.contains(&secret), "{masked}");
        }
    }
}
