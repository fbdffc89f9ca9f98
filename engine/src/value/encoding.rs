//! The forms in which a secret may turn up.
//!
//! Escaping has too many dialects to list, so the text is unescaped instead, and searched again. Base64 and hex have
//! few, so the secret is spelt out in each.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

/// Such as a URL in a JSON text in a JSON text.
const LAYERS_OF_ESCAPES: usize = 3;
/// A shorter piece of base64 turns up by chance.
const SHORTEST_PIECE: usize = 6;
/// With its spaces gone, any text holds short words by chance.
const SHORTEST_REWRAPPED: usize = 16;
/// No service keeps a longer secret. What is longer is a document with one in it, which is sought on its own.
const LONGEST_ENCODED: usize = 64 * 1024;

/// What to look for, in order to find `secret`.
pub(super) fn spellings(secret: &str) -> BTreeSet<String> {
    let mut all = BTreeSet::from([secret.to_owned()]);
    if secret.len() > LONGEST_ENCODED {
        return all;
    }
    // In a form, and within a shell's quotes.
    all.extend([secret.replace(' ', "+"), secret.replace('\'', r"'\''"), secret.replace('\'', r#"'"'"'"#)]);
    all.extend(Some(secret.split_ascii_whitespace().collect::<String>()).filter(|it| it.len() >= SHORTEST_REWRAPPED));
    let hex = secret.bytes().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    });
    all.extend([hex.to_uppercase(), hex]);
    let pieces = (0..3).map(|offset| base64_within(secret, offset)).filter(|piece| piece.len() >= SHORTEST_PIECE);
    for encoded in pieces.chain([STANDARD.encode(secret)]) {
        all.extend([encoded.replace('+', "-").replace('/', "_"), encoded]);
    }
    all
}

/// The characters that depend on `secret` alone, when it is encoded `offset` bytes into a group of three.
fn base64_within(secret: &str, offset: usize) -> String {
    let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
    encoded[(offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6].to_owned()
}

type Find<'a> = &'a dyn Fn(&[u8]) -> Vec<Range<usize>>;
/// Reads the escape that starts the text: adds what it stands for, and gives its length.
type Unescape = fn(&[u8], &mut Vec<u8>) -> Option<usize>;

/// The places in `text` of all that `find` finds there, as it is, unescaped or without its white space.
pub(super) fn search(text: &str, find: Find) -> Vec<Range<usize>> {
    let mut found = search_layers(text.as_bytes(), find, LAYERS_OF_ESCAPES);
    if let Some(joined) = Decoded::of(text.as_bytes(), |rest, _| rest[0].is_ascii_whitespace().then_some(1)) {
        let long = find(&joined.bytes).into_iter().filter(|range| range.len() >= SHORTEST_REWRAPPED);
        found.extend(long.map(|range| joined.origin(&range)));
    }
    found
}

fn search_layers(text: &[u8], find: Find, layers: usize) -> Vec<Range<usize>> {
    let mut found = find(text);
    let dialects: [(u8, Unescape); 3] = [(b'%', percent), (b'\\', backslash), (b'&', entity)];
    for (_, unescape) in dialects.into_iter().filter(|(lead, _)| layers > 0 && text.contains(lead)) {
        if let Some(decoded) = Decoded::of(text, unescape) {
            found.extend(search_layers(&decoded.bytes, find, layers - 1).iter().map(|range| decoded.origin(range)));
        }
    }
    found
}

struct Decoded {
    bytes: Vec<u8>,
    /// What each byte was read from.
    origins: Vec<Range<usize>>,
}

impl Decoded {
    /// `None` if `text` has no such escape.
    fn of(text: &[u8], unescape: Unescape) -> Option<Self> {
        let mut decoded = Self { bytes: Vec::with_capacity(text.len()), origins: Vec::with_capacity(text.len()) };
        let mut at = 0;
        while at < text.len() {
            let length = unescape(&text[at..], &mut decoded.bytes).unwrap_or_else(|| {
                decoded.bytes.push(text[at]);
                1
            });
            decoded.origins.resize(decoded.bytes.len(), at..at + length);
            at += length;
        }
        (decoded.bytes.len() < text.len()).then_some(decoded)
    }

    fn origin(&self, range: &Range<usize>) -> Range<usize> {
        self.origins[range.start].start..self.origins[range.end - 1].end
    }
}

fn percent(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    out.push(u8::try_from(number(text.strip_prefix(b"%")?.get(..2)?, 16)?).ok()?);
    Some(3)
}

/// As in JSON, in a shell, and in the strings that most languages print.
fn backslash(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let escaped = *text.strip_prefix(b"\\")?.first()?;
    let digits = |range: Range<usize>, radix| number(text.get(range)?, radix);
    let (byte, length) = match escaped {
        b'u' => {
            let first = digits(2..6, 16)?;
            if let Some(alone) = char::from_u32(first) {
                push(out, alone);
                return Some(6);
            }
            let pair = [u16::try_from(first).ok()?, u16::try_from(digits(8..12, 16)?).ok()?];
            push(out, char::decode_utf16(pair).next()?.ok()?);
            return Some(12);
        }
        b'x' => (u8::try_from(digits(2..4, 16)?).ok()?, 4),
        b'0'..=b'3' => (u8::try_from(digits(1..4, 8)?).ok()?, 4),
        b'n' => (b'\n', 2),
        b'r' => (b'\r', 2),
        b't' => (b'\t', 2),
        b'b' => (0x08, 2),
        b'f' => (0x0c, 2),
        other => (other, 2),
    };
    out.push(byte);
    Some(length)
}

/// As in HTML and XML.
fn entity(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let rest = text.strip_prefix(b"&")?;
    let name = &rest[..rest.iter().take("#x10FFFF;".len()).position(|byte| *byte == b';')?];
    let meaning = match name {
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        b"apos" => '\'',
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
        _ => return None,
    };
    push(out, meaning);
    Some(name.len() + 2)
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0, |sum, digit| Some(sum * radix + char::from(*digit).to_digit(radix)?))
}

fn push(out: &mut Vec<u8>, character: char) {
    out.extend(character.encode_utf8(&mut [0; 4]).bytes());
}
