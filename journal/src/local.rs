//! The journal in a folder: one file that is appended to and synced, under a lock that dies with its process.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use fs_err::{File, OpenOptions};

use crate::error::Error;
use crate::event::Actor;
use crate::record::Segment;
use crate::store::{Store, Writer};

const JOURNAL: &str = "journal.jsonl";
const LOCK: &str = "lock";

#[derive(Clone, Debug)]
pub struct LocalStore {
    folder: PathBuf,
}

impl LocalStore {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// Whether anything has been journaled here.
    pub fn exists(&self) -> bool {
        self.folder.join(JOURNAL).metadata().is_ok_and(|file| file.len() > 0)
    }

    fn segment(&self) -> Result<Segment, Error> {
        let path = self.folder.join(JOURNAL);
        let bytes = match fs_err::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        Ok(Segment { place: path.display().to_string(), bytes })
    }

    fn take_lock(&self, holder: &Actor) -> Result<File, Error> {
        create_private_folder(&self.folder)?;
        let path = self.folder.join(LOCK);
        let mut lock = private_file().write(true).open(&path)?;
        match lock.file().try_lock() {
            Ok(()) => {}
            Err(std::fs::TryLockError::Error(error)) => return Err(error.into()),
            Err(std::fs::TryLockError::WouldBlock) => {
                let holder = fs_err::read_to_string(&path).ok().filter(|holder| !holder.is_empty());
                return Err(Error::Held { holder: holder.unwrap_or_else(|| "a process on this machine".to_owned()) });
            }
        }
        lock.set_len(0)?;
        lock.write_all(format!("{}, process {}", holder.name, std::process::id()).as_bytes())?;
        Ok(lock)
    }
}

#[async_trait]
impl Store for LocalStore {
    async fn read(&self) -> Result<Vec<Segment>, Error> {
        Ok(vec![self.segment()?])
    }

    async fn lock(&self, holder: &Actor) -> Result<(Box<dyn Writer>, Vec<Segment>), Error> {
        let lock = self.take_lock(holder)?;
        let segment = self.segment()?;
        let whole = segment.whole();
        let tail = Tail {
            folder: self.folder.clone(),
            length: whole.len() as u64,
            lacks_line_feed: whole.last().is_some_and(|&byte| byte != b'\n'),
            file: None,
        };
        Ok((Box::new(LocalWriter { _lock: lock, tail: Arc::new(Mutex::new(tail)) }), vec![segment]))
    }
}

struct LocalWriter {
    _lock: File,
    tail: Arc<Mutex<Tail>>,
}

#[async_trait]
impl Writer for LocalWriter {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        let tail = self.tail.clone();
        let write = move || tail.lock().unwrap_or_else(PoisonError::into_inner).append(&lines);
        Ok(tokio::task::spawn_blocking(write).await.map_err(std::io::Error::other)??)
    }
}

/// The end of the journal. The file is opened at the first write, so that a refused run leaves it as it is.
struct Tail {
    folder: PathBuf,
    length: u64,
    lacks_line_feed: bool,
    file: Option<File>,
}

impl Tail {
    fn append(&mut self, lines: &[u8]) -> std::io::Result<()> {
        let mut file = match self.file.take() {
            Some(file) => file,
            None => self.open()?,
        };
        file.write_all(lines)?;
        file.sync_data()?;
        self.length += lines.len() as u64;
        self.file = Some(file);
        Ok(())
    }

    fn open(&mut self) -> std::io::Result<File> {
        let path = self.folder.join(JOURNAL);
        private_file().write(true).open(&path)?.set_len(self.length)?;
        sync_folder(&self.folder)?;
        let mut file = private_file().append(true).open(&path)?;
        if std::mem::take(&mut self.lacks_line_feed) {
            file.write_all(b"\n")?;
            self.length += 1;
        }
        Ok(file)
    }
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true);
    #[cfg(unix)]
    fs_err::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Each new folder's name is synced, or a power cut could take a durable journal with it.
fn create_private_folder(folder: &Path) -> std::io::Result<()> {
    if folder.as_os_str().is_empty() || folder.is_dir() {
        return Ok(());
    }
    let parent = folder.parent().unwrap_or(Path::new(""));
    create_private_folder(parent)?;
    let mut builder = std::fs::DirBuilder::new();
    builder.recursive(true);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let named = |error: std::io::Error| std::io::Error::other(format!("cannot create `{}`: {error}", folder.display()));
    builder.create(folder).map_err(named)?;
    sync_folder(&Path::new(".").join(parent))
}

fn sync_folder(folder: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
