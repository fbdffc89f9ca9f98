//! The arguments of `types`.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct TypesArgs {
    /// Only types with this text in their name, native or not [default: the native types]
    #[arg(value_name = "TEXT")]
    pub filter: Option<String>,
    /// Every type that backstay knows
    #[arg(long)]
    pub all: bool,
    /// Count how many of the properties in these templates, or folders of them, the native providers map
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["filter", "all"])]
    pub coverage: Vec<PathBuf>,
}
