//! The part of AWS's JavaScript SDK that Lambda's runtime has, CDK's own handlers use, and the emulator lacks.

use std::io;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use crate::python::{Say, files};
use crate::tail;

const PACKAGE: &str = include_str!("package.json");
const LOCK: &str = include_str!("package-lock.json");

/// Where functions look for it. Each looks as it starts, so it can be installed while the emulator runs.
pub(super) fn modules(root: &Path) -> PathBuf {
    root.join("node/node_modules")
}

pub(super) async fn install_sdk(root: &Path, say: Say<'_>) -> io::Result<()> {
    let folder = root.join("node");
    if !has_packages(&folder, LOCK) {
        say(&format!("Installing AWS's JavaScript SDK for the emulator into {}. This happens once", folder.display()));
    }
    install_packages(&folder, PACKAGE, LOCK).await
}

fn has_packages(folder: &Path, lock: &str) -> bool {
    fs_err::read_to_string(folder.join("installed")).is_ok_and(|installed| installed == lock)
}

/// Brings `folder/node_modules` to a lock file, unless it is there. No package's scripts are run.
pub async fn install_packages(folder: &Path, package: &str, lock: &str) -> io::Result<()> {
    fs_err::create_dir_all(folder)?;
    let turn = files::lock(&folder.join("install.lock"), || {}).await?;
    if has_packages(folder, lock) {
        return Ok(());
    }
    files::removed(fs_err::remove_file(folder.join("installed")))?;
    fs_err::write(folder.join("package.json"), package)?;
    fs_err::write(folder.join("package-lock.json"), lock)?;
    let mut npm = Command::new("npm");
    npm.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]).current_dir(folder).stdin(turn.try_clone()?);
    let output =
        npm.output().await.map_err(|error| io::Error::new(error.kind(), format!("npm does not run: {error}")))?;
    if !output.status.success() {
        return Err(io::Error::other(format!("npm could not install the packages\n{}", tail(&output.stderr))));
    }
    fs_err::write(folder.join("installed"), lock)
}
