//! What `cdk.json` and `~/.cdk.json` say to `cdk deploy`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{MANIFEST, PROJECT, read_json};
use crate::args::{Defaults, Level};
use crate::exit::Problem;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CdkOptions {
    pub profile: Option<String>,
    pub region: Option<String>,
    require_approval: Option<Level>,
    rollback: Option<bool>,
    outputs_file: Option<PathBuf>,
}

impl CdkOptions {
    /// For what `path` stands for. A template has none. `is_app` if the command line says that it is an app.
    pub fn load(path: &Path, is_app: bool) -> Result<Self, Problem> {
        let is_assembly = path.join(MANIFEST).is_file();
        let folders = [
            Some(path.to_owned()),
            is_assembly.then(|| path.join("..")),
            // In an app's folder, the first word can be a stack.
            (is_assembly || !path.exists()).then(PathBuf::new),
        ];
        let own = folders.into_iter().flatten().map(|folder| folder.join(PROJECT)).find(|file| file.is_file());
        if own.is_none() && !is_assembly && !is_app {
            return Ok(Self::default());
        }
        let mut project: Self = own.as_deref().map(read_json).transpose()?.unwrap_or_default();
        project.outputs_file = own.zip(project.outputs_file).map(|(own, file)| own.with_file_name(file));
        let personal: Self = personal_file().as_deref().map(read_json).transpose()?.unwrap_or_default();
        Ok(Self {
            profile: project.profile.or(personal.profile),
            region: project.region.or(personal.region),
            require_approval: project.require_approval.or(personal.require_approval),
            rollback: project.rollback.or(personal.rollback),
            outputs_file: project.outputs_file.or(personal.outputs_file),
        })
    }

    pub fn over(&self, defaults: Defaults) -> Defaults {
        Defaults {
            approval: self.require_approval.or(defaults.approval),
            no_rollback: self.rollback.map_or(defaults.no_rollback, |rollback| !rollback),
            outputs_file: self.outputs_file.clone(),
            ..defaults
        }
    }
}

pub(super) fn personal_file() -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(".cdk.json")).filter(|file| file.is_file())
}
