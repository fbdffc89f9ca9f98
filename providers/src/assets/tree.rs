//! What a local file or folder holds: its hash, and its zip. Neither depends on times, owners or the umask.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use backstay_local::cache::Cache;
use backstay_local::hash::hex;
#[cfg(unix)]
use fs_err::os::unix::fs::symlink;
#[cfg(windows)]
use fs_err::os::windows::fs::symlink_file as symlink;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter};

use super::batch::Batch;
use super::bounds::Bounds;
use super::filter::{Filter, Purpose, Verdict};

const MAX_DEPTH: usize = 128;
/// Files and folders that are reached through links. A few links to each other's folders can stand for billions.
const MAX_LINKED: usize = 100_000;
/// A file of such a size is mostly a bundle, which each edit makes anew. A quick level takes half the time.
const BUNDLE_BYTES: Range<u64> = (2 << 20)..(16 << 20);
/// The one below it saves less time than its larger upload takes.
const QUICK_LEVEL: i64 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Links {
    /// A link stands for what it points at, which may lie outside the folder, but not out of bounds.
    Followed,
    /// As in a build context.
    Kept,
}

/// The files of a folder, sorted by name, or one file.
#[derive(Default)]
pub(super) struct Tree {
    members: Vec<Member>,
    /// Each after those in it.
    folders: Vec<Folder>,
    /// What is left out although the code may expect it.
    pub withheld: Vec<String>,
    cache: Cache,
}

struct Folder {
    member: Member,
    /// When the newest of its entries that are left out was changed.
    left_out: Option<SystemTime>,
}

pub(super) struct Member {
    pub name: String,
    pub path: PathBuf,
    pub metadata: Metadata,
}

struct Walk<'a> {
    links: Links,
    bounds: &'a Bounds,
    filter: Filter<'a>,
    root: PathBuf,
    /// The real paths of the folders that it is in.
    above: Vec<PathBuf>,
    linked: usize,
    tree: Tree,
}

impl Tree {
    pub fn read(path: &Path, links: Links, purpose: Purpose, bounds: &Bounds) -> io::Result<Self> {
        let (metadata, root) = (fs_err::metadata(path)?, fs_err::canonicalize(path)?);
        let name = if metadata.is_dir() { String::new() } else { name_of(path)? };
        let filter = Filter::new(&root, purpose, bounds)?;
        let tree = Self { cache: bounds.cache().clone(), ..Self::default() };
        let mut walk = Walk { links, bounds, filter, root: root.clone(), above: Vec::new(), linked: 0, tree };
        walk.visit(Member { name, path: root, metadata }, false)?;
        walk.tree.members.sort_by(|one, other| one.name.cmp(&other.name));
        walk.tree.withheld.sort();
        Ok(walk.tree)
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|member| member.name.as_str())
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.members.retain(|member| is_wanted(&member.name));
    }

    pub fn is_whole(&self) -> bool {
        self.folders.iter().all(|folder| folder.left_out.is_none())
    }

    /// The name of a file that was written after `time`, or of a folder in which one was renamed or deleted.
    pub fn changed_since(&self, time: SystemTime) -> Option<&str> {
        /// A file is written just before it is renamed into place.
        const SLACK: Duration = Duration::from_secs(1);
        // Making an entry that is left out changes its folder's time too.
        let is_unexplained = |folder: &&Folder| {
            let explained = folder.left_out.filter(|made| *made > time).and_then(|made| made.checked_add(SLACK));
            explained.is_none_or(|until| modified(&folder.member.metadata) > until)
        };
        let folders = self.folders.iter().filter(is_unexplained).map(|folder| &folder.member);
        self.members.iter().chain(folders).find(|each| modified(&each.metadata) > time).map(|each| each.name.as_str())
    }

    /// With the modes, links and empty folders that a build context keeps.
    pub fn copy_into(&self, target: &Path) -> io::Result<()> {
        let folders = || self.folders.iter().map(|folder| &folder.member).filter(|folder| !folder.name.is_empty());
        folders().try_for_each(|folder| fs_err::create_dir_all(target.join(&folder.name)))?;
        for Member { name, path, metadata } in &self.members {
            if metadata.is_symlink() {
                symlink(fs_err::read_link(path)?, target.join(name))?;
            } else {
                fs_err::copy(path, target.join(name))?;
            }
        }
        folders().try_for_each(|it| fs_err::set_permissions(target.join(&it.name), it.metadata.permissions()))
    }

    pub fn batches(&self) -> impl Iterator<Item = Batch<'_>> {
        Batch::all(&self.members, &self.cache)
    }

    pub fn hash(&self) -> io::Result<String> {
        self.hash_by(|batch| batch.hashes())
    }

    /// Gives the hash of what was really written.
    pub fn zip(&self, to: impl Write + Seek) -> io::Result<String> {
        let mut zip = ZipWriter::new(to);
        let hash = self.add_to(&mut zip, "", &mut BTreeSet::new())?;
        zip.finish()?.flush()?;
        Ok(hash)
    }

    /// The same into a zip that has other files. One whose name is `taken` is only hashed.
    pub fn add_to(
        &self,
        zip: &mut ZipWriter<impl Write + Seek>,
        prefix: &str,
        taken: &mut BTreeSet<String>,
    ) -> io::Result<String> {
        self.hash_by(|batch| batch.add_to(zip, prefix, taken))
    }

    fn hash_by(&self, contents: impl FnMut(Batch<'_>) -> io::Result<Vec<String>>) -> io::Result<String> {
        let contents: Vec<Vec<String>> = self.batches().map(contents).collect::<io::Result<_>>()?;
        let mut all = Sha256::new();
        for (member, content) in self.members.iter().zip(contents.iter().flatten()) {
            all.update(format!("{}\0{:o}\0{content}\0", member.name, member.mode()));
        }
        Ok(hex(&all.finalize()))
    }
}

impl Walk<'_> {
    /// The member's path is real, except for a link that is kept.
    fn visit(&mut self, member: Member, is_linked: bool) -> io::Result<()> {
        let refuse = |path: &Path, why: &str| Err(io::Error::other(format!("`{}` {why}", path.display())));
        self.linked += usize::from(is_linked);
        if self.linked > MAX_LINKED {
            let why = format!("has links that stand for more than {MAX_LINKED} files and folders. Bundle its code");
            return refuse(self.above.first().unwrap_or(&member.path), &why);
        }
        if member.metadata.is_file() || member.metadata.is_symlink() {
            self.tree.members.push(member);
            return Ok(());
        }
        if !member.metadata.is_dir() {
            return refuse(&member.path, "is neither a file nor a folder");
        }
        if self.above.len() == MAX_DEPTH {
            return refuse(&member.path, "is nested too deeply");
        }
        self.above.push(member.path.clone());
        let seen = self.root.join(&member.name);
        self.filter.enter(&seen)?;
        let mut left_out = None;
        for entry in fs_err::read_dir(&member.path)? {
            let entry = entry?.path();
            let name = name_of(&entry)?;
            let seen = seen.join(&name);
            let name = if member.name.is_empty() { name } else { format!("{}/{name}", member.name) };
            let (mut path, mut metadata) = (entry.clone(), fs_err::symlink_metadata(&entry)?);
            let changed = modified(&metadata);
            let mut verdict = self.filter.judge(&seen, &path, &metadata)?;
            let is_followed = verdict == Verdict::Taken && metadata.is_symlink() && self.links == Links::Followed;
            if is_followed {
                let broken = |error| io::Error::other(format!("the link `{}` leads nowhere: {error}", entry.display()));
                path = entry.canonicalize().map_err(broken)?;
                metadata = fs_err::metadata(&path)?;
                verdict = self.filter.judge(&seen, &path, &metadata)?;
            }
            if verdict != Verdict::Taken {
                left_out = left_out.max(Some(changed));
                self.tree.withheld.extend((verdict == Verdict::Withheld).then_some(name));
                continue;
            }
            if is_followed {
                if self.above.iter().any(|above| above.starts_with(&path)) {
                    return refuse(&entry, "is a link to a folder that holds it");
                }
                self.bounds.admit_real(&entry, &path)?;
            }
            self.visit(Member { name, path, metadata }, is_linked || is_followed)?;
        }
        self.filter.leave();
        self.above.pop();
        self.tree.folders.push(Folder { member, left_out });
        Ok(())
    }
}

impl Member {
    /// Lambda runs code as another user, so everything is readable by all. Without modes, anything may be a program.
    pub fn mode(&self) -> u32 {
        #[cfg(unix)]
        if std::os::unix::fs::PermissionsExt::mode(&self.metadata.permissions()) & 0o111 == 0 {
            return 0o644;
        }
        0o755
    }

    pub fn hash(&self) -> io::Result<String> {
        if self.metadata.is_symlink() {
            return Ok(format!("-> {}", fs_err::read_link(&self.path)?.display()));
        }
        copy(&self.path, &mut io::sink())
    }

    /// Compresses it, and gives the hash of what was read.
    pub fn add_to(&self, zip: &mut ZipWriter<impl Write + Seek>, name: &str) -> io::Result<String> {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .compression_level(BUNDLE_BYTES.contains(&self.metadata.len()).then_some(QUICK_LEVEL))
            .last_modified_time(DateTime::default())
            .unix_permissions(self.mode())
            .large_file(self.metadata.len() > u64::from(u32::MAX / 2));
        zip.start_file(name, options)?;
        if self.metadata.is_symlink() { self.hash() } else { copy(&self.path, zip) }
    }
}

/// Copies a file, and gives the hash of what was copied.
pub(super) fn copy(path: &Path, to: &mut impl Write) -> io::Result<String> {
    pour(&mut fs_err::File::open(path)?, to)
}

pub(super) fn pour(file: &mut impl Read, to: &mut impl Write) -> io::Result<String> {
    let mut hash = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = file.read(&mut buffer)?;
        if length == 0 {
            return Ok(hex(&hash.finalize()));
        }
        hash.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
}

pub(super) fn is_zip(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|file| ZipArchive::new(file).is_ok())
}

fn modified(metadata: &Metadata) -> SystemTime {
    metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)
}

fn name_of(path: &Path) -> io::Result<String> {
    let name = path.file_name().and_then(|name| name.to_str()).map(str::to_owned);
    name.ok_or_else(|| io::Error::other(format!("the name of `{}` is not UTF-8", path.display())))
}
