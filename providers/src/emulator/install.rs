//! Installs the pinned emulator into a virtual environment of its own.

use std::fs::File;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::error::{EmulatorError, tail};
use super::{Say, files};

const REQUIREMENTS: &str = include_str!("requirements.txt");

/// The Python that has the emulator. It is installed under `root` first if need be.
pub(super) async fn python(root: &Path, say: Say<'_>) -> Result<PathBuf, EmulatorError> {
    if !cfg!(unix) {
        return Err(EmulatorError::Unsupported);
    }
    // Named after the pins, so that two versions of backstay can share a cache.
    let venv = root.join(format!("venv-{:08x}", crc32fast::hash(REQUIREMENTS.as_bytes())));
    let (python, complete) = (venv.join("bin/python"), venv.join("complete"));
    let installed = || complete.exists() && python.exists();
    if installed() {
        return Ok(python);
    }
    fs_err::create_dir_all(root)?;
    let waiting = || say("Waiting for another command to install the emulator");
    let lock = files::lock(&root.join("install.lock"), waiting).await?;
    if installed() {
        return Ok(python);
    }

    check_python().await?;
    let package = REQUIREMENTS.lines().next().unwrap_or_default().replace("==", " ");
    say(&format!("Installing the emulator ({package}) into {}. This happens once", venv.display()));
    files::removed(fs_err::remove_file(&complete))?;
    files::removed(fs_err::remove_dir_all(&venv))?;
    run(Command::new("python3").args(["-I", "-m", "venv"]).arg(&venv), &lock).await.map_err(EmulatorError::Venv)?;
    let requirements = venv.join("requirements.txt");
    fs_err::write(&requirements, REQUIREMENTS)?;
    let pip = ["-I", "-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check", "--requirement"];
    run(Command::new(&python).args(pip).arg(&requirements), &lock).await.map_err(EmulatorError::Install)?;
    fs_err::write(&complete, "")?;
    Ok(python)
}

async fn check_python() -> Result<(), EmulatorError> {
    let script = "import sys; sys.version_info >= (3, 10) or sys.exit('it is version %d.%d' % sys.version_info[:2])";
    match Command::new("python3").args(["-c", script]).output().await {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(EmulatorError::Python(tail(&output.stderr))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(EmulatorError::Python("there is none".into()))
        }
        Err(error) => Err(EmulatorError::Python(format!("it does not run: {error}"))),
    }
}

/// The child shares the lock, so one that outlives a killed backstay still keeps the next installer out.
async fn run(command: &mut Command, lock: &File) -> Result<(), String> {
    let lock = lock.try_clone().map_err(|error| error.to_string())?;
    let output = command.stdin(lock).output().await.map_err(|error| error.to_string())?;
    if output.status.success() { Ok(()) } else { Err(tail(&[output.stdout, output.stderr].concat())) }
}
