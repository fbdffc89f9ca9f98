//! Flags that several commands on deployed stacks share.

use clap::Args;

#[derive(Args)]
pub struct Every {
    /// Every stack of the project here, narrowed by --env and --region. Outside a project, a command that only reads
    /// takes every stack in the state
    #[arg(long, conflicts_with = "stack_name")]
    pub all: bool,
}

#[derive(Args)]
pub struct Timing {
    /// Print the critical path, and where its time went
    #[arg(long, conflicts_with = "dry_run")]
    pub timings: bool,
}
