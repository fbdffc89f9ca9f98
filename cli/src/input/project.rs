//! The project: the folder whose files a template may use.

use std::io;
use std::path::{Path, PathBuf};

const MARKS: [&str; 3] = [".git", crate::config::FILE, super::cdk::PROJECT];

/// The outermost folder around this one that is the working folder or is marked as a project, else the folder itself.
/// The home folder and those above it hold credentials, so they are never taken for a project around it.
pub fn around(folder: &Path) -> io::Result<PathBuf> {
    let real = |path: PathBuf| path.canonicalize().ok();
    let (working, home) = (std::env::current_dir().ok().and_then(real), std::env::home_dir().and_then(real));
    let folder = fs_err::canonicalize(Path::new(".").join(folder))?;
    let is_too_wide = |path: &Path| path.parent().is_none() || home.as_ref().is_some_and(|home| home.starts_with(path));
    let is_project = |path: &&Path| {
        working.as_deref() == Some(*path)
            || MARKS.iter().chain(&super::samconfig::FILES).any(|mark| path.join(mark).exists())
    };
    let outermost = folder.ancestors().take_while(|path| !is_too_wide(path)).filter(is_project).last();
    Ok(outermost.unwrap_or(&folder).to_owned())
}
