//! Hashes and compresses code from a command's first instant, before it knows its account or what is missing there.
//!
//! That only fills the cache. So it does not matter if a folder is not needed, is built first or changes meanwhile.

use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::bounds::Bounds;
use super::filter::Purpose;
use super::lock;
use super::tree::{Links, Tree};

const MOST_THREADS: usize = 4;

static IS_OVER: AtomicBool = AtomicBool::new(false);

pub struct HeadStart {
    bounds: Bounds,
    folders: Vec<(PathBuf, Purpose)>,
}

impl HeadStart {
    /// It reads nothing outside the `project`.
    pub fn new(project: &Path, mut bounds: Bounds) -> io::Result<Self> {
        bounds.allow(project)?;
        Ok(Self { bounds, folders: Vec::new() })
    }

    /// A folder that no other tool has staged may yet be built, so what a build would leave out is passed over.
    pub fn add(&mut self, folder: PathBuf, is_staged: bool) {
        let entry = (folder, if is_staged { Purpose::Staged } else { Purpose::Source });
        if !self.folders.contains(&entry) {
            self.folders.push(entry);
        }
    }

    /// Leaves a core to the rest of the command.
    pub fn begin(self) {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = (cores - 1).clamp(1, MOST_THREADS).min(self.folders.len());
        let queue = Arc::new(Mutex::new(self.folders.into_iter()));
        for _ in 0..threads {
            let (queue, bounds) = (queue.clone(), self.bounds.clone());
            let work = move || {
                let next = || lock(&queue).next().filter(|_| goes_on());
                while let Some((folder, purpose)) = next() {
                    // What fails here fails again when it matters, and is told then.
                    drop(cache_ahead(&folder, purpose, &bounds));
                }
            };
            drop(std::thread::Builder::new().spawn(work));
        }
    }
}

/// It is known by now what has to be zipped, and that needs the cores.
pub(super) fn end() {
    IS_OVER.store(true, Ordering::Relaxed);
}

fn goes_on() -> bool {
    !IS_OVER.load(Ordering::Relaxed)
}

fn cache_ahead(folder: &Path, purpose: Purpose, bounds: &Bounds) -> io::Result<()> {
    if !folder.is_dir() {
        return Ok(());
    }
    bounds.admit(folder)?;
    let tree = Tree::read(folder, Links::Followed, purpose, bounds)?;
    tree.batches().take_while(|_| goes_on()).try_for_each(|batch| batch.cache_ahead())
}
