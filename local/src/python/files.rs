//! File locks, which the system frees when their last holder dies.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

pub(crate) const POLL: Duration = Duration::from_millis(25);

/// The locked file, or `None` while another process holds it.
pub(crate) fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = fs_err::OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?.into_file();
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => {
            Err(io::Error::new(error.kind(), format!("cannot lock {}: {error}", path.display())))
        }
    }
}

/// Waits for the lock, and calls `waiting` once if that takes a while.
pub(crate) async fn lock(path: &Path, waiting: impl Fn()) -> io::Result<File> {
    let mut polls = 0_u64;
    loop {
        if let Some(file) = try_lock(path)? {
            return Ok(file);
        }
        polls += 1;
        if polls == 20 {
            waiting();
        }
        tokio::time::sleep(POLL).await;
    }
}

/// The outcome of a removal, for which it is fine that there was nothing to remove.
pub(crate) fn removed(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
