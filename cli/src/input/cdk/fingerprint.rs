//! The hash that the CDK gives a folder which it stages as it is.
//!
//! Nothing relies on this staying so: it is used only for an asset whose hash it has just reproduced.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use backstay_local::hash::hex;
use sha2::{Digest, Sha256};

/// The CDK decodes text piece by piece, so a character that straddles two pieces changes the hash.
const PIECE: u64 = 8 << 10;

/// The fingerprint of each file, by its path in the folder. Paths sort in the order of the CDK's walk.
pub type Prints = BTreeMap<PathBuf, String>;

pub fn of_folder<'a>(files: impl IntoIterator<Item = (&'a PathBuf, &'a String)>) -> String {
    let mut hash = Sha256::new();
    let mut field = |name: &str, value: &str| hash.update(format!("\x01{name}\x02{value}\x03"));
    field("options.extra", "");
    field("options.follow", "external");
    for (path, print) in files {
        let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        field(&format!("file:{}", parts.join("/")), print);
    }
    hex(&hash.finalize())
}

/// Text counts with Unix's line ends.
pub fn of_file(path: &Path) -> io::Result<String> {
    let mut file = fs_err::File::open(path)?;
    let (mut hash, mut size, mut is_binary) = (Sha256::new(), 0, false);
    let (mut piece, mut text) = (Vec::new(), String::new());
    while file.by_ref().take(PIECE).read_to_end(&mut piece)? > 0 {
        if size == 0 {
            is_binary = piece.contains(&0);
        }
        if !is_binary {
            text.push_str(&String::from_utf8_lossy(&piece));
            // A line feed may follow in the next piece.
            let whole = if text.ends_with('\r') { String::new() } else { std::mem::take(&mut text) };
            piece = whole.replace("\r\n", "\n").into_bytes();
        }
        size += piece.len();
        hash.update(&piece);
        piece.clear();
    }
    hash.update(text);
    Ok(format!("{size}:{}", hex(&hash.finalize())))
}

/// Fails if there is anything but files and folders.
pub fn of_files_in(folder: &Path) -> io::Result<Prints> {
    let (mut prints, mut pending) = (Prints::new(), vec![PathBuf::new()]);
    while let Some(inner) = pending.pop() {
        for entry in fs_err::read_dir(folder.join(&inner))? {
            let entry = entry?;
            let name = inner.join(entry.file_name());
            match entry.file_type()? {
                kind if kind.is_dir() => pending.push(name),
                kind if kind.is_file() => drop(prints.insert(name, of_file(&entry.path())?)),
                _ => return Err(io::ErrorKind::Unsupported.into()),
            }
        }
    }
    Ok(prints)
}
