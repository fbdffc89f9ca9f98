//! Files that are hashed and compressed together, and whose results are cached together.
//!
//! An entry for each file would make a first zip of many small ones slow. Where a batch ends hangs on the names and sizes
//! of the files there, so that an edit, a new file or a deletion leaves the other batches as they are.

use std::collections::BTreeSet;
use std::io::{self, Cursor, Seek, Write};

use backstay_local::cache::{Cache, Key};
use zip::{ZipArchive, ZipWriter};

use super::lock;
use super::stamp::Stamp;
use super::tree::Member;

/// What it costs to open a file, in bytes of content.
const FILE_WEIGHT: u64 = 4 << 10;
/// A lighter batch is made as quickly as it is looked up.
const LEAST_WEIGHT: u64 = 32 << 10;
const USUAL_WEIGHT: u64 = 256 << 10;
const MOST_WEIGHT: u64 = 4 << 20;
/// A batch is compressed in memory. A larger file is streamed each time.
const LARGEST_FILE: u64 = 64 << 20;

pub(super) struct Batch<'a> {
    members: &'a [Member],
    cache: Cache,
}

impl<'a> Batch<'a> {
    pub fn all(members: &'a [Member], cache: &'a Cache) -> impl Iterator<Item = Self> {
        let mut so_far = 0;
        let batches = members.chunk_by(move |last, next| {
            so_far += weight(last);
            let is_chosen = u64::from(crc32fast::hash(last.name.as_bytes())) % USUAL_WEIGHT < weight(last);
            let ends = is_chosen || weight(next) >= USUAL_WEIGHT || so_far >= MOST_WEIGHT;
            if ends {
                so_far = 0;
            }
            !ends
        });
        batches.map(|members| {
            let is_light = members.iter().map(weight).sum::<u64>() < LEAST_WEIGHT;
            Self { members, cache: if is_light { Cache::default() } else { cache.clone() } }
        })
    }

    /// Of each file's content.
    pub fn hashes(&self) -> io::Result<Vec<String>> {
        let key = self.key_of_stamps();
        if let Some(known) = key.as_ref().and_then(|key| serde_json::from_slice(&self.cache.get(key)?).ok()) {
            return Ok(known);
        }
        let hashes: Vec<String> = self.members.iter().map(Member::hash).collect::<io::Result<_>>()?;
        if let Some(key) = key {
            self.cache.put(&key, &serde_json::to_vec(&hashes)?);
        }
        Ok(hashes)
    }

    /// Gives the hashes of what is really in the entries. A file whose name is `taken` is only hashed.
    pub fn add_to(
        &self,
        zip: &mut ZipWriter<impl Write + Seek>,
        prefix: &str,
        taken: &mut BTreeSet<String>,
    ) -> io::Result<Vec<String>> {
        let mut free_name =
            |member: &Member| Some(format!("{prefix}{}", member.name)).filter(|name| taken.insert(name.clone()));
        if let Some(large) = self.large_file() {
            return Ok(vec![free_name(large).map_or_else(|| large.hash(), |name| large.add_to(zip, &name))?]);
        }
        let (compressed, hashes) = self.compressed(self.hashes()?)?;
        let mut entries = ZipArchive::new(Cursor::new(compressed))?;
        for (index, member) in self.members.iter().enumerate() {
            if let Some(name) = free_name(member) {
                zip.raw_copy_file_rename(entries.by_index_raw(index)?, name)?;
            }
        }
        Ok(hashes)
    }

    /// Sees to it that the cache has what a zip will need.
    pub fn cache_ahead(&self) -> io::Result<()> {
        let hashes = self.hashes()?;
        if self.large_file().is_none() && !self.cache.has(&self.key_of_contents(&hashes)) {
            self.compressed(hashes)?;
        }
        Ok(())
    }

    /// A zip of these files alone, and the hashes of what is in it. A file may have changed since it was `hashed`.
    fn compressed(&self, hashed: Vec<String>) -> io::Result<(Vec<u8>, Vec<String>)> {
        let key = self.key_of_contents(&hashed);
        let turn = key.turn();
        let _turn = lock(&turn);
        if let Some(known) = self.cache.get(&key) {
            return Ok((known, hashed));
        }
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let read = self.members.iter().enumerate().map(|(index, member)| member.add_to(&mut zip, &index.to_string()));
        let read: Vec<String> = read.collect::<io::Result<_>>()?;
        let compressed = zip.finish()?.into_inner();
        self.cache.put(&self.key_of_contents(&read), &compressed);
        Ok((compressed, read))
    }

    fn large_file(&self) -> Option<&Member> {
        self.members.first().filter(|member| member.metadata.len() > LARGEST_FILE)
    }

    /// `None` if a file could change without its stamp.
    fn key_of_stamps(&self) -> Option<Key> {
        let line = |member: &Member| {
            let stamp = Some(Stamp::of(&member.metadata)).filter(Stamp::is_reliable)?;
            Some(format!("{}\0{stamp:?}\0", member.path.to_str()?))
        };
        Some(Key::of(&self.members.iter().map(line).collect::<Option<String>>()?))
    }

    /// No path is part of it, since the CDK stages each edition of a folder in a new place.
    fn key_of_contents(&self, hashes: &[String]) -> Key {
        let lines = self.members.iter().zip(hashes).map(|(member, hash)| format!("{:o} {hash}", member.mode()));
        Key::of(&lines.collect::<Vec<_>>().join("\0"))
    }
}

fn weight(member: &Member) -> u64 {
    member.metadata.len().saturating_add(FILE_WEIGHT)
}
