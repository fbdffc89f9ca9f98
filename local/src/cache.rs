//! What a command has worked out, kept in the cache folder for later ones.
//!
//! An entry is named after all that it was made from, appears whole or not at all, and ends in a checksum. So commands
//! need no lock, and whatever goes wrong only means that the work is done again.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use crate::hash::hash_of;

/// Another release may come to other results.
const FORMAT: &str = concat!("1 ", env!("CARGO_PKG_VERSION"));
const MOST_BYTES: u64 = 512 << 20;
/// What an entry counts as at least, which bounds their number.
const LEAST_BYTES: u64 = 64 << 10;
const TRIM_EVERY: u64 = 32 << 20;
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// The start of the name of an entry that is being written.
const UNFINISHED: &str = ".backstay-";

/// By folder, the bytes that this command has added.
static WRITTEN: Mutex<BTreeMap<Arc<Path>, u64>> = Mutex::new(BTreeMap::new());
static TURNS: Mutex<BTreeMap<String, Weak<Mutex<()>>>> = Mutex::new(BTreeMap::new());

/// One kind of entries. The default keeps nothing.
#[derive(Clone, Default)]
pub struct Cache(Option<Arc<Path>>);

pub struct Key(String);

impl Key {
    pub fn of(inputs: &str) -> Self {
        Self(hash_of([FORMAT, inputs].join("\0")))
    }

    /// Held by the thread that makes the entry, so that others wait for it and do not make it too.
    pub fn turn(&self) -> Arc<Mutex<()>> {
        let mut turns = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&self.0).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(self.0.clone(), Arc::downgrade(&turn));
        turn
    }

    fn checksum(&self, content: &[u8]) -> [u8; 4] {
        let mut sum = crc32fast::Hasher::new();
        sum.update(self.0.as_bytes());
        sum.update(content);
        sum.finalize().to_be_bytes()
    }
}

impl Cache {
    pub fn within(cache_folder: &Path, kind: &str) -> Self {
        Self(Some(cache_folder.join(kind).into()))
    }

    /// Whether it seems to. Only [`get`](Self::get) notices damage.
    pub fn has(&self, key: &Key) -> bool {
        self.0.as_ref().is_some_and(|folder| folder.join(&key.0).is_file())
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let (mut file, mut content) = (File::open(self.0.as_ref()?.join(&key.0)).ok()?, Vec::new());
        file.read_to_end(&mut content).ok()?;
        let sum = content.split_off(content.len().checked_sub(4)?);
        drop(file.set_modified(SystemTime::now()));
        (sum == key.checksum(&content)).then_some(content)
    }

    pub fn put(&self, key: &Key, content: &[u8]) {
        let Some(folder) = self.0.clone() else { return };
        if let Err(error) = write(&folder, key, content) {
            tracing::debug!(%error, folder = %folder.display(), "a result is not cached");
            return;
        }
        let size = LEAST_BYTES.max(content.len() as u64);
        let mut written = WRITTEN.lock().unwrap_or_else(PoisonError::into_inner);
        let before = written.get(&folder).copied().unwrap_or(0);
        written.insert(folder.clone(), before + size);
        if before == 0 || before / TRIM_EVERY != (before + size) / TRIM_EVERY {
            drop(std::thread::Builder::new().spawn(move || trim(&folder, MOST_BYTES)));
        }
    }
}

/// It may be the user's code, so it is private.
fn write(folder: &Path, key: &Key, content: &[u8]) -> io::Result<()> {
    backstay_journal::create_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::with_prefix_in(UNFINISHED, folder)?;
    file.write_all(content)?;
    file.write_all(&key.checksum(content))?;
    file.persist(folder.join(&key.0))?;
    Ok(())
}

/// Keeps the entries that were used last, as far as they fit in `room` bytes. The folder may have been the user's
/// before it was the cache, so what is neither an entry nor half of one stays.
fn trim(folder: &Path, room: u64) {
    let facts = |entry: std::fs::DirEntry| {
        let is_key = |name: &str| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        entry.file_name().to_str().filter(|name| is_key(name) || name.starts_with(UNFINISHED))?;
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), metadata.len(), entry.path()))
    };
    let mut entries: Vec<(Duration, u64, PathBuf)> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(facts).collect();
    entries.sort();
    let mut taken = 0;
    for (age, size, path) in entries {
        taken += size.max(LEAST_BYTES);
        if taken > room || age > KEPT_FOR {
            drop(std::fs::remove_file(path));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_keeps_what_was_used_last_as_far_as_it_fits_and_for_a_month() {
        let store = tempfile::TempDir::new().unwrap();
        let path = |letter: &str| store.path().join(letter.repeat(64));
        // No entry has a name like the last.
        for (name, days) in [("a", 0), ("b", 1), ("c", 2), ("d", 31), ("z", 31)] {
            let file = File::create(path(name)).unwrap();
            file.set_len(1 << 20).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(24 * days)).unwrap();
        }
        for (room, kept) in [(9 << 20, &["a", "b", "c", "z"][..]), (2 << 20, &["a", "b", "z"])] {
            trim(store.path(), room);
            assert_eq!(
                ["a", "b", "c", "d", "z"].into_iter().filter(|name| path(name).exists()).collect::<Vec<_>>(),
                kept
            );
        }
    }
}
