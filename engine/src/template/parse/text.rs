//! From the bytes of a file that a person saved to its text.

use crate::value::Diagnostic;

/// UTF-8, or the encoding that a byte order mark names. The mark is dropped.
pub fn decode_text(name: &str, bytes: &[u8]) -> Result<String, Diagnostic> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    // The YAML scanner would take a NUL for the end of the file, and drop the rest unseen.
    match text.find(|character| character == '\0' || (malformed && character == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.into_owned()),
        Some(offset) => {
            let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
            let message = format!("{name} is not {} text (line {line})", encoding.name());
            Err(Diagnostic::general(message).with_hint("if it is the right file, save it as UTF-8"))
        }
    }
}
