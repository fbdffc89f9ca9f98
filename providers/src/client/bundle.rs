//! The archive of service models that `scripts/bundle-models` writes.

use std::io::{self, Cursor};

use serde::de::DeserializeOwned;
use zip::ZipArchive;

static ARCHIVE: &[u8] = include_bytes!("../../data/models.zip");

/// Inflates one entry and no other.
pub(super) fn read(name: &str) -> Option<String> {
    let mut archive = ZipArchive::new(Cursor::new(ARCHIVE)).ok()?;
    io::read_to_string(archive.by_name(name).ok()?).ok()
}

/// For text from the archive only: it is part of the program, and a test decodes all of it.
pub(super) fn decode<T: DeserializeOwned>(json: &str) -> T {
    serde_json::from_str(json).expect("the bundled service models are well formed")
}

#[cfg(test)]
pub(super) fn services() -> Vec<String> {
    let mut archive = ZipArchive::new(Cursor::new(ARCHIVE)).unwrap();
    (0..archive.len())
        .filter_map(|index| Some(archive.by_index(index).unwrap().name().unwrap().strip_suffix("/model")?.to_owned()))
        .collect()
}
