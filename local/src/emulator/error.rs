use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum EmulatorError {
    #[error("there is no cache folder for the emulator: set BACKSTAY_CACHE_DIR")]
    NoCache,
    #[error(transparent)]
    Install(#[from] crate::python::InstallError),
    #[error("the emulator did not start. `backstay local reset` empties it; its log is {}\n{tail}", log.display())]
    Start { log: PathBuf, tail: String },
    #[error("the emulator (process {0}) does not stop")]
    Stop(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
}
