//! The arguments of `graph` and `report`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::SourceArgs;
use super::paths::Paths;

#[derive(Args)]
pub struct GraphArgs {
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub paths: Paths,
    /// Draw the stack in the state [default: only if there is no template here]
    #[arg(long, conflicts_with = "SourceArgs")]
    pub deployed: bool,
    /// The language to write the graph in
    #[arg(long, value_enum, default_value = "mermaid")]
    pub format: GraphFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum GraphFormat {
    Mermaid,
    Dot,
}

#[derive(Args)]
pub struct ReportArgs {
    /// Of the run that made this revision [default: the last run]
    #[arg(long, value_name = "N")]
    pub revision: Option<u64>,
    /// Of the run that came this many before the last. A run that failed has no revision
    #[arg(long, value_name = "N", conflicts_with = "revision")]
    pub back: Option<usize>,
    /// Where to write the page [default: stdout, or backstay-report.html if that is a terminal]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
}
