use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum EmulatorError {
    #[error("there is no cache folder for the emulator: set BACKSTAY_CACHE_DIR")]
    NoCache,
    #[error("the emulator runs on Linux and macOS only: on Windows, use WSL")]
    Unsupported,
    #[error("the emulator needs Python 3.10 or newer as `python3` on PATH, but {0}")]
    Python(String),
    #[error(
        "python3 could not make a virtual environment for the emulator. It needs its `venv` and `ensurepip` modules \
         (on Debian and Ubuntu: `apt install python3-venv`)\n{0}"
    )]
    Venv(String),
    #[error("pip could not install the emulator. The first use needs to reach a Python package index\n{0}")]
    Install(String),
    #[error("the emulator did not start. `backstay local reset` empties it; its log is {}\n{tail}", log.display())]
    Start { log: PathBuf, tail: String },
    #[error("the emulator (process {0}) does not stop")]
    Stop(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The end of a program's output, which is where it says what went wrong.
pub(super) fn tail(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let mut lines: Vec<&str> = text.lines().rev().filter(|line| !line.trim().is_empty()).take(8).collect();
    lines.reverse();
    lines.join("\n")
}
