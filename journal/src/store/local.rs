//! The journal in a folder: one file that is appended to and synced, under a lock that dies with its process.
//! Earlier volumes are numbered files in `history/`. `end` has the number of the last record that a writer left.

use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use fs_err::{File, OpenOptions};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::{Locked, Shelf, Store, Writer, segment_name, segment_number};
use crate::error::Error;
use crate::event::Actor;
use crate::record::{HEAD_LENGTH, Segment, last_sequence};

const JOURNAL: &str = "journal.jsonl";
const HISTORY: &str = "history";
const LOCK: &str = "lock";
const END: &str = "end";
const GITIGNORE: &str = ".gitignore";
/// A volume of this size takes less time to read than the process takes to start.
const SMALL_VOLUME: u64 = 64 * 1024;
/// How long connections that are about to close may keep the last open files from a write.
const SHORTAGE: Duration = Duration::from_secs(5);
/// `EMFILE`. An error that has been given its path no longer tells its number in any other way.
const OUT_OF_FILES: &str = "(os error 24)";

/// Each write in flight takes a thread and an open file, however many stacks there are.
static WRITES: Semaphore = Semaphore::const_new(8);

#[derive(Clone, Debug)]
pub struct LocalStore {
    folder: PathBuf,
}

impl LocalStore {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// Whether anything has been journaled here. A folder that may not be read counts, or its stack would seem gone.
    pub fn exists(&self) -> bool {
        let is_unreadable =
            |error: std::io::Error| ![ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind());
        self.folder.join(JOURNAL).metadata().map_or_else(is_unreadable, |file| file.len() > 0)
            || [HISTORY, END].iter().any(|name| self.folder.join(name).exists())
    }

    fn segment(&self) -> Result<Segment, Error> {
        // Before the journal, which only grows. A crash can leave it empty, and then it says nothing.
        let end = String::from_utf8_lossy(&read_if_there(&self.folder.join(END))?).trim().parse().unwrap_or(0);
        let path = self.folder.join(JOURNAL);
        let segment = Segment::new(path.display().to_string(), read_if_there(&path)?);
        // A checkpoint is written whole. Taken for a torn tail, its loss would make the stack look new.
        if segment.whole().is_empty() && (segment.starts_with("checkpoint") || !archived(&self.folder)?.is_empty()) {
            let reason = "its checkpoint is missing or cut short".to_owned();
            return Err(Error::Damaged { place: segment.place, line: 1, reason });
        }
        let whole = segment.whole();
        let last = if whole.is_empty() { Some(0) } else { last_sequence(whole) };
        // A torn tail is cut off as ever, and other damage is for the fold to name.
        if last.is_some_and(|last| last.saturating_add(u64::from(whole.len() < segment.bytes.len())) < end) {
            let witness = self.folder.join(END).display().to_string();
            return Err(Error::Truncated { place: segment.place, witness });
        }
        Ok(segment)
    }

    /// A checkout or a revert would rewind the state, and not the cloud. A file that is there already stays.
    fn keep_out_of_git(&self) -> std::io::Result<()> {
        let path = self.folder.join(GITIGNORE);
        if path.exists() { Ok(()) } else { write_whole(&path, b"*\n") }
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
        // The last holder has erased the journal, and a later one would not meet this file.
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::nlink(&lock.metadata()?) == 0 {
            return self.take_lock(holder);
        }
        lock.set_len(0)?;
        lock.write_all(format!("{holder}, process {}", std::process::id()).as_bytes())?;
        Ok(lock)
    }
}

#[async_trait]
impl Store for LocalStore {
    async fn read(&self) -> Result<Vec<Segment>, Error> {
        Ok(vec![self.segment()?])
    }

    async fn shelf(&self) -> Result<Arc<dyn Shelf>, Error> {
        let live = self.segment()?;
        let head = &live.bytes[..live.bytes.len().min(HEAD_LENGTH)];
        let mut files = Vec::new();
        for number in archived(&self.folder)? {
            let path = self.folder.join(HISTORY).join(segment_name(number));
            let mut start = Vec::new();
            File::open(&path)?.take(head.len() as u64).read_to_end(&mut start)?;
            // The live volume is archived just before it is replaced, so for a moment it is there twice.
            if start == head {
                break;
            }
            files.push(path);
        }
        Ok(Arc::new(Archive { files, live }))
    }

    async fn lock(&self, holder: &Actor) -> Result<Locked, Error> {
        let lock = self.take_lock(holder)?;
        let segment = self.segment()?;
        self.keep_out_of_git()?;
        let whole = segment.whole();
        let tail = Tail {
            folder: self.folder.clone(),
            length: whole.len() as u64,
            start_length: whole.iter().position(|&byte| byte == b'\n').unwrap_or(0) as u64,
            lacks_line_feed: whole.last().is_some_and(|&byte| byte != b'\n'),
            is_sound: false,
        };
        Ok((Box::new(LocalWriter { lock, tail: Arc::new(Mutex::new(tail)), end: None }), vec![segment]))
    }
}

struct Archive {
    files: Vec<PathBuf>,
    live: Segment,
}

#[async_trait]
impl Shelf for Archive {
    fn count(&self) -> usize {
        self.files.len() + 1
    }

    async fn fetch(&self, indexes: &[usize]) -> Result<Vec<Option<Segment>>, Error> {
        let Some(path) = self.files.get(indexes[0]) else { return Ok(vec![Some(self.live.clone())]) };
        Ok(vec![match fs_err::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            bytes => Some(Segment::new(path.display().to_string(), bytes?)),
        }])
    }
}

struct LocalWriter {
    lock: File,
    tail: Arc<Mutex<Tail>>,
    /// The number of the last record that it has made durable.
    end: Option<u64>,
}

impl Drop for LocalWriter {
    /// Closing the file is not enough: a child that is just being started holds a copy of it.
    fn drop(&mut self) {
        let _ = self.lock.file().unlock();
    }
}

impl LocalWriter {
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tail) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let (tail, turn) = (self.tail.clone(), WRITES.acquire().await);
        let work = move || {
            let _turn = turn;
            work(&mut tail.lock().unwrap_or_else(PoisonError::into_inner))
        };
        Ok(tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other)??)
    }
}

#[async_trait]
impl Writer for LocalWriter {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        let (end, lines, patience) = (last_sequence(&lines), Arc::new(lines), Instant::now() + SHORTAGE);
        loop {
            let lines = lines.clone();
            match self.blocking(move |tail| tail.append(&lines)).await {
                // The file could not be opened, so nothing was written.
                Err(Error::Storage(why)) if why.ends_with(OUT_OF_FILES) && Instant::now() < patience => {
                    sleep(SHORTAGE / 100).await;
                }
                written => return written.map(|()| self.end = end),
            }
        }
    }

    fn wants_checkpoint(&self) -> bool {
        let tail = self.tail.lock().unwrap_or_else(PoisonError::into_inner);
        tail.is_sound && tail.length > SMALL_VOLUME.max(tail.start_length * 3 / 2)
    }

    async fn start_volume(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        let end = last_sequence(&lines);
        self.blocking(move |tail| tail.replace(&lines)).await.map(|()| self.end = end)
    }

    /// The records of a first deploy are hardly longer than the state that they fold to.
    fn gains_by(&self, checkpoint: usize) -> bool {
        self.tail.lock().unwrap_or_else(PoisonError::into_inner).length > checkpoint as u64 * 3 / 2
    }

    async fn add_history(&mut self, number: u64, lines: Vec<u8>) -> Result<(), Error> {
        self.blocking(move |tail| {
            let history = tail.folder.join(HISTORY);
            create_private_folder(&history)?;
            write_whole(&history.join(segment_name(number)), &lines)
        })
        .await
    }

    async fn discard_before(&mut self, first_kept: &Segment) -> Result<usize, Error> {
        let name = Path::new(&first_kept.place).file_name().unwrap_or_default().to_string_lossy();
        // The live volume has no number, and comes after all that have.
        let first_kept = segment_number(&name).unwrap_or(u64::MAX);
        self.blocking(move |tail| {
            let doomed: Vec<u64> = archived(&tail.folder)?.into_iter().filter(|number| *number < first_kept).collect();
            for number in &doomed {
                fs_err::remove_file(tail.folder.join(HISTORY).join(segment_name(*number)))?;
            }
            Ok(doomed.len())
        })
        .await
    }

    async fn erase(self: Box<Self>, _: Option<Vec<u8>>) -> Result<(), Error> {
        self.blocking(Tail::erase).await
    }

    async fn release(self: Box<Self>) {
        let Some(end) = self.end else { return };
        let note = move |tail: &mut Tail| {
            let mut file = private_file().write(true).truncate(true).open(tail.folder.join(END))?;
            file.write_all(format!("{end}\n").as_bytes())
        };
        // It is only a witness, so the run has lost nothing if it cannot be written.
        let _ = self.blocking(note).await;
    }
}

fn read_if_there(path: &Path) -> std::io::Result<Vec<u8>> {
    match fs_err::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read,
    }
}

fn archived(folder: &Path) -> std::io::Result<Vec<u64>> {
    let entries = match fs_err::read_dir(folder.join(HISTORY)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<Result<Vec<_>, _>>()?,
    };
    let mut numbers: Vec<u64> =
        entries.iter().filter_map(|entry| segment_number(entry.file_name().to_str()?)).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

/// The end of the journal. A refused run leaves the file as it is. It is open only during a write, so that each stack
/// of a large project costs one open file, its lock.
struct Tail {
    folder: PathBuf,
    length: u64,
    /// Of the record that starts the volume.
    start_length: u64,
    lacks_line_feed: bool,
    /// Whether the last write was an append of ours that went through, so that there is no torn tail to cut off.
    is_sound: bool,
}

impl Tail {
    fn append(&mut self, lines: &[u8]) -> std::io::Result<()> {
        let mut file = if std::mem::take(&mut self.is_sound) {
            OpenOptions::new().append(true).open(self.folder.join(JOURNAL))?
        } else {
            self.open()?
        };
        file.write_all(lines)?;
        file.sync_data()?;
        self.length += lines.len() as u64;
        self.is_sound = true;
        Ok(())
    }

    /// Archives the live volume and starts another. Whenever this is cut short, `journal.jsonl` is whole.
    fn replace(&mut self, lines: &[u8]) -> std::io::Result<()> {
        let (live, history) = (self.folder.join(JOURNAL), self.folder.join(HISTORY));
        if self.length > 0 {
            self.append(b"")?;
            create_private_folder(&history)?;
            let bytes = fs_err::read(&live)?;
            let first_line = bytes.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
            let archive = |number| history.join(segment_name(number));
            let number = match archived(&self.folder)?.last() {
                // An earlier attempt got as far as archiving this same volume.
                Some(&last) if fs_err::read(archive(last))?.starts_with(first_line) => last,
                last => last.map_or(0, |last| last + 1),
            };
            write_whole(&archive(number), &bytes)?;
        }
        self.is_sound = false;
        write_whole(&live, lines)?;
        (self.length, self.start_length) = (lines.len() as u64, lines.len() as u64);
        Ok(())
    }

    /// The live volume goes after the files that would call its absence damage.
    fn erase(&mut self) -> std::io::Result<()> {
        let if_there = |removed: std::io::Result<()>| match removed {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        };
        self.is_sound = false;
        if_there(fs_err::remove_dir_all(self.folder.join(HISTORY)))?;
        if_there(fs_err::remove_file(self.folder.join(END)))?;
        sync_folder(&self.folder)?;
        for name in [JOURNAL, GITIGNORE, LOCK] {
            if_there(fs_err::remove_file(self.folder.join(name)))?;
        }
        // It stays if it holds anything else, such as the next run's lock.
        let _ = fs_err::remove_dir(&self.folder);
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

fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let draft = path.with_extension("draft");
    let mut file = private_file().write(true).truncate(true).open(&draft)?;
    // On a full disk, a draft would keep the last of the room from the journal itself.
    file.write_all(bytes).and_then(|()| file.sync_all()).inspect_err(|_| drop(fs_err::remove_file(&draft)))?;
    fs_err::rename(draft, path)?;
    sync_folder(path.parent().unwrap_or(path))
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true);
    #[cfg(unix)]
    fs_err::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// With any parents that it lacks. Each new folder's name is synced, or a power cut could take a durable journal with it.
pub fn create_private_folder(folder: &Path) -> std::io::Result<()> {
    if folder.as_os_str().is_empty() || folder.is_dir() {
        return Ok(());
    }
    let parent = folder.parent().unwrap_or(Path::new(""));
    create_private_folder(parent)?;
    let mut builder = std::fs::DirBuilder::new();
    builder.recursive(true);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let named = |error: std::io::Error| {
        std::io::Error::new(error.kind(), format!("cannot create `{}`: {error}", folder.display()))
    };
    builder.create(folder).map_err(named)?;
    sync_folder(&Path::new(".").join(parent))
}

fn sync_folder(folder: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
