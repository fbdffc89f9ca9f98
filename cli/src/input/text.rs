//! The one way in which users' files are read: bounded in size, and in any encoding that a template may have.

use std::io::{self, Read};
use std::path::Path;

use backstay_engine::template::{MAX_FILE_BYTES, decode_text};
use backstay_engine::value::Diagnostic;

/// For what a program writes, such as a CDK manifest with its stack traces.
pub const MAX_GENERATED_BYTES: usize = 256 << 20;

/// Up to one byte more than `most`, which is enough to tell that the file is too large.
pub fn start_of(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?.take(most as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file of settings or parameters.
pub fn read(path: &Path) -> Result<String, Diagnostic> {
    read_up_to(path, MAX_FILE_BYTES)
}

pub fn read_up_to(path: &Path, most: usize) -> Result<String, Diagnostic> {
    let name = path.display().to_string();
    let too_large = || {
        Diagnostic::general(format!("{name} is larger than the {} MiB that such a file may be", most >> 20))
            .with_hint("check that it is the right file")
    };
    if path.metadata().is_ok_and(|file| file.len() > most as u64) {
        return Err(too_large());
    }
    // A pipe has no length.
    let bytes = start_of(path, most).map_err(|error| Diagnostic::general(error.to_string()))?;
    if bytes.len() > most { Err(too_large()) } else { decode_text(&name, &bytes) }
}
