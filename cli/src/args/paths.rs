//! The arguments that say which local files a template may use.

use std::path::PathBuf;

use clap::Args;

#[derive(Args, Clone, Default)]
pub struct Paths {
    /// Let assets, includes and nested templates come from this folder too, although it is outside the project
    #[arg(long = "allow-path", value_name = "DIR")]
    pub allowed: Vec<PathBuf>,
}
