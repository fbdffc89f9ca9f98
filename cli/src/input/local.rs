//! The nested templates of a command that has no account to look in.

use std::io;
use std::path::PathBuf;

use async_trait::async_trait;
use backstay_engine::template::{MAX_FILE_BYTES, Sources};

use super::sources::resolve;
use super::{Input, built, project, text};

/// Reads what a deploy would be allowed to: the files of the project, and of the folders that are allowed beside it.
pub struct LocalFiles(Vec<PathBuf>);

impl LocalFiles {
    pub fn of(input: &Input, allowed: &[PathBuf]) -> io::Result<Self> {
        let project = project::around(&built::project_of(&input.file));
        allowed.iter().map(fs_err::canonicalize).chain([project]).collect::<Result<_, _>>().map(Self)
    }
}

#[async_trait(?Send)]
impl Sources for LocalFiles {
    async fn read(&self, location: &str, beside: &str) -> Result<(String, Vec<u8>), String> {
        if location.contains("://") || location.contains("${") {
            return Err("it is not a local file, or not known before a deploy".into());
        }
        let path = resolve(location, beside)?;
        let real = fs_err::canonicalize(&path).map_err(|error| error.to_string())?;
        if !self.0.iter().any(|folder| real.starts_with(folder)) {
            return Err("it is outside the project. If that is meant, allow its folder with --allow-path".into());
        }
        Ok((path.display().to_string(), text::start_of(&path, MAX_FILE_BYTES).map_err(|error| error.to_string())?))
    }
}
