//! A file that is appended to, or stdout.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::exit::Problem;
use crate::render::{Terminal, screen, writer};

pub struct Sink {
    flag: &'static str,
    /// `None` for stdout.
    file: Option<fs_err::File>,
    is_broken: AtomicBool,
    terminal: Terminal,
}

pub fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl Sink {
    pub fn open(flag: &'static str, path: &Path, terminal: &Terminal) -> Result<Self, Problem> {
        let file = (!is_stdout(path)).then(|| fs_err::OpenOptions::new().create(true).append(true).open(path));
        let refused =
            |error| Problem::refused(format!("{flag}: {error}"), "name a file in a folder that you can write to");
        Ok(Self { flag, file: file.transpose().map_err(refused)?, is_broken: false.into(), terminal: terminal.clone() })
    }

    pub fn is_stdout(&self) -> bool {
        self.file.is_none()
    }

    /// Unbuffered, so that a run which is killed has told all that it did. Nothing follows a write that failed.
    pub fn write(&self, text: &str) {
        if self.is_broken.load(Ordering::Relaxed) {
            return;
        }
        let Some(mut file) = self.file.as_ref() else { return screen::print(text.strip_suffix('\n').unwrap_or(text)) };
        if let Err(error) = file.write_all(writer::safe(text).as_bytes()) {
            self.is_broken.store(true, Ordering::Relaxed);
            let message = format!("what {} writes is cut short: {error}", self.flag);
            super::warn(&self.terminal, message, "`backstay events` lists every step, from the journal");
        }
    }
}
