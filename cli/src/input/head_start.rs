//! The slow local work that a stack is likely to need, begun while the first calls to AWS are on their way.

use std::io;
use std::path::{Path, PathBuf};

use backstay_engine::template::MAX_FILE_BYTES;
use backstay_local::{emulator, sam};
use backstay_providers::assets::HeadStart;

use super::{Input, built, project, sources, text};
use crate::app::{App, DEFAULT_STATE};

/// What fails here fails again when it matters, and is told then.
pub fn begin(app: &App, inputs: &[Input], region: Option<&str>) {
    let Ok(cache) = emulator::cache_dir() else { return };
    for input in inputs.iter().filter(|input| input.template.is_serverless() && input.file.is_file()) {
        if let (Some(region), Ok(template)) = (region, text::start_of(&input.file, MAX_FILE_BYTES)) {
            sam::expect(&cache, &template, region);
        }
    }
    let zip = |first: &Input| -> io::Result<()> {
        let folder = first.cdk.as_ref().map_or_else(|| built::project_of(&first.file), |cdk| cdk.assembly.clone());
        let state = Path::new(app.settings.state.as_deref().unwrap_or(DEFAULT_STATE));
        let mut head_start = HeadStart::new(&project::around(&folder)?, app.bounds(&[state]))?;
        for input in inputs {
            for folder in folders(input) {
                head_start.add(folder, input.cdk.is_some());
            }
        }
        head_start.begin();
        Ok(())
    };
    drop(inputs.first().filter(|_| app.publishes.get()).map(zip));
}

fn folders(input: &Input) -> Vec<PathBuf> {
    if let Some(cdk) = &input.cdk {
        return cdk.staged_folders().map(|(_, folder)| folder).collect();
    }
    let file = input.file.to_string_lossy();
    input.template.zipped_paths().iter().filter_map(|path| sources::resolve(path, &file).ok()).collect()
}
