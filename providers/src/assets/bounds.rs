//! Which of this machine's files a stack may use. A template from elsewhere must not be able to publish the others.

use std::io;
use std::path::{Path, PathBuf};

use backstay_local::cache::Cache;

/// Its paths are canonical, so neither `..` nor a link leads past them.
#[derive(Clone, Default)]
pub struct Bounds {
    allowed: Vec<PathBuf>,
    /// The state and the key, which nothing brings back in.
    left_out: Vec<PathBuf>,
    own_files: Vec<PathBuf>,
    cache: Cache,
}

impl Bounds {
    pub(super) fn of(project: &Path, left_out: &[PathBuf]) -> io::Result<Self> {
        let mut bounds = Self::default();
        bounds.allow(project)?;
        for path in left_out {
            bounds.leave_out(path);
        }
        Ok(bounds)
    }

    pub fn allow(&mut self, path: &Path) -> io::Result<()> {
        let real = fs_err::canonicalize(path)?;
        if !self.allowed.contains(&real) {
            self.allowed.push(real);
        }
        Ok(())
    }

    /// Keeps a file or folder, such as the state, out of every asset.
    pub fn leave_out(&mut self, path: &Path) {
        self.left_out.extend(real_path(path));
    }

    /// Keeps hashes and compressed files in the cache folder, which is itself left out.
    pub fn use_cache(&mut self, folder: &Path) {
        self.leave_out(folder);
        self.cache = Cache::within(folder, "zips");
    }

    pub(super) fn cache(&self) -> &Cache {
        &self.cache
    }

    /// Leaves out a file that a command reads or writes, unless the template or a `.backstayignore` names it.
    pub fn withhold(&mut self, path: &Path) {
        self.own_files.extend(real_path(path));
    }

    /// What backstay's commands read or write.
    pub(super) fn own_files(&self) -> &[PathBuf] {
        &self.own_files
    }

    pub(super) fn project(&self) -> &Path {
        self.allowed.first().map_or(Path::new("/"), PathBuf::as_path)
    }

    pub(super) fn holds(&self, real: &Path) -> bool {
        self.allowed.iter().any(|allowed| real.starts_with(allowed))
    }

    pub(super) fn leaves_out(&self, real: &Path) -> bool {
        self.left_out.iter().any(|path| path == real)
    }

    /// Refuses a path that leads out of bounds. One that leads nowhere is left for its reader to report.
    pub(super) fn admit(&self, path: &Path) -> io::Result<()> {
        match path.canonicalize() {
            Ok(real) if real.is_file() && self.leaves_out(&real) => {
                Err(io::Error::other(format!("`{}` is backstay's own key, which no stack may use", path.display())))
            }
            Ok(real) => self.admit_real(path, &real),
            Err(_) if !path.exists() => Ok(()),
            Err(error) => Err(io::Error::new(error.kind(), format!("cannot locate `{}`: {error}", path.display()))),
        }
    }

    pub(super) fn admit_real(&self, path: &Path, real: &Path) -> io::Result<()> {
        if self.holds(real) {
            return Ok(());
        }
        let shown = path.display();
        let Some(project) = self.allowed.first() else {
            return Err(io::Error::other(format!("`{shown}` is a local path, but the template is no local file")));
        };
        let leads = if path == real { "is".to_owned() } else { format!("leads to {},", real.display()) };
        Err(io::Error::other(format!(
            "`{shown}` {leads} outside the project {}. If that is meant, allow its folder with --allow-path",
            project.display()
        )))
    }
}

/// Also of a file that the run is about to make.
fn real_path(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let real = |known: &Path| Some(known.canonicalize().ok()?.iter().chain(path.strip_prefix(known).ok()?).collect());
    path.ancestors().find_map(real)
}
