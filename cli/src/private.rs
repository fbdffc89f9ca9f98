//! Files that only their user may read, and that appear whole or not at all.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// If it fails, an earlier file is still there. A pipe or a device is simply written to.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return fs_err::write(path, bytes);
    }
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let written = draft(&real, bytes.as_ref()).and_then(|draft| Ok(draft.persist(&real).map(drop)?));
    written.map_err(|error| io::Error::new(error.kind(), format!("cannot write `{}`: {error}", path.display())))
}

/// A durable temporary file beside `path`. Those are private to their user.
pub fn draft(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(Path::new(".").join(path.parent().unwrap_or(Path::new(""))))?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}
