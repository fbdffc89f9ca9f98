//! What a local file or folder holds: its hash, and its zip. Neither depends on times, owners or the umask.

use std::fmt::Write as _;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use super::bounds::Bounds;

/// They change with every deploy or commit, and no function should be able to read them.
const LEFT_OUT: [&str; 3] = [".backstay", ".git", ".aws-sam"];
const MAX_DEPTH: usize = 128;
/// Files and folders that are reached through links. A few links to each other's folders can stand for billions.
const MAX_LINKED: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Links {
    /// A link stands for what it points at, which may lie outside the folder, but not out of bounds.
    Followed,
    /// As in a build context.
    Kept,
}

/// The files of a folder, sorted by name, or one file.
pub(super) struct Tree(Vec<Member>);

struct Member {
    name: String,
    path: PathBuf,
    metadata: Metadata,
}

struct Walk<'a> {
    links: Links,
    bounds: &'a Bounds,
    /// The real paths of the folders that it is in.
    above: Vec<PathBuf>,
    linked: usize,
    members: Vec<Member>,
}

impl Tree {
    pub fn read(path: &Path, links: Links, bounds: &Bounds) -> io::Result<Self> {
        let mut walk = Walk { links, bounds, above: Vec::new(), linked: 0, members: Vec::new() };
        let metadata = fs_err::metadata(path)?;
        let name = if metadata.is_dir() { String::new() } else { name_of(path)? };
        walk.visit(Member { name, path: fs_err::canonicalize(path)?, metadata }, false)?;
        walk.members.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(Self(walk.members))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hash(&self) -> io::Result<String> {
        let mut all = Sha256::new();
        for member in &self.0 {
            member.pour(&mut all, &mut io::sink())?;
        }
        Ok(hex(&all.finalize()))
    }

    /// Gives the hash of what was really written.
    pub fn zip(&self, to: impl Write + Seek) -> io::Result<String> {
        let (mut all, mut zip) = (Sha256::new(), ZipWriter::new(to));
        for member in &self.0 {
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Deflated)
                .last_modified_time(DateTime::default())
                .unix_permissions(member.mode())
                .large_file(member.metadata.len() > u64::from(u32::MAX / 2));
            zip.start_file(&member.name, options)?;
            member.pour(&mut all, &mut zip)?;
        }
        zip.finish()?.flush()?;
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
            self.members.push(member);
            return Ok(());
        }
        if !member.metadata.is_dir() {
            return refuse(&member.path, "is neither a file nor a folder");
        }
        if self.above.len() == MAX_DEPTH {
            return refuse(&member.path, "is nested too deeply");
        }
        self.above.push(member.path.clone());
        for entry in fs_err::read_dir(&member.path)? {
            let entry = entry?.path();
            let name = name_of(&entry)?;
            if (member.name.is_empty() && LEFT_OUT.contains(&name.as_str())) || self.bounds.leaves_out(&entry) {
                continue;
            }
            let (mut path, mut metadata) = (entry.clone(), fs_err::symlink_metadata(&entry)?);
            let is_followed = metadata.is_symlink() && self.links == Links::Followed;
            if is_followed {
                let broken = |error| io::Error::other(format!("the link `{}` leads nowhere: {error}", entry.display()));
                path = entry.canonicalize().map_err(broken)?;
                if self.bounds.leaves_out(&path) {
                    continue;
                }
                if self.above.iter().any(|above| above.starts_with(&path)) {
                    return refuse(&entry, "is a link to a folder that holds it");
                }
                self.bounds.admit_real(&entry, &path)?;
                metadata = fs_err::metadata(&path)?;
            }
            let name = if member.name.is_empty() { name } else { format!("{}/{name}", member.name) };
            self.visit(Member { name, path, metadata }, is_linked || is_followed)?;
        }
        self.above.pop();
        Ok(())
    }
}

impl Member {
    /// Lambda runs code as another user, so everything is readable by all. Without modes, anything may be a program.
    fn mode(&self) -> u32 {
        #[cfg(unix)]
        if std::os::unix::fs::PermissionsExt::mode(&self.metadata.permissions()) & 0o111 == 0 {
            return 0o644;
        }
        0o755
    }

    fn pour(&self, all: &mut Sha256, to: &mut impl Write) -> io::Result<()> {
        let content = if self.metadata.is_symlink() {
            format!("-> {}", fs_err::read_link(&self.path)?.display())
        } else {
            copy(&self.path, to)?
        };
        all.update(format!("{}\0{:o}\0{content}\0", self.name, self.mode()));
        Ok(())
    }
}

/// Copies a file, and gives the hash of what was copied.
pub(super) fn copy(path: &Path, to: &mut impl Write) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (fs_err::File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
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
    path.is_file() && File::open(path).is_ok_and(|file| zip::ZipArchive::new(file).is_ok())
}

pub(crate) fn hash_of(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

fn name_of(path: &Path) -> io::Result<String> {
    let name = path.file_name().and_then(|name| name.to_str()).map(str::to_owned);
    name.ok_or_else(|| io::Error::other(format!("the name of `{}` is not UTF-8", path.display())))
}
