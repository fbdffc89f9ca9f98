//! The flags with which a command reports to a pipeline.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct PipelineArgs {
    /// Append what happens to FILE, as JSON lines. With - they go to stdout
    #[arg(long = "events", id = "events_file", global = true, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Append the result to FILE as Markdown, for a job summary or a comment. With - it goes to stdout
    #[arg(long = "summary", id = "summary_file", global = true, value_name = "FILE")]
    pub summary: Option<PathBuf>,
}
