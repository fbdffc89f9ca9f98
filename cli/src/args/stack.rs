//! The arguments of the commands that work on a deployed stack, without its template.

use backstay_engine::command::Destination;
use clap::{Args, Subcommand};

use super::values::destination;
use super::{Consent, Replace};

#[derive(Args)]
pub struct RollbackArgs {
    /// Return to a committed revision, from the journal alone
    #[arg(long, value_name = "previous|N", value_parser = destination, conflicts_with_all = ["uncommitted", "orphan", "all"])]
    pub to: Option<Destination>,
    /// Undo a deploy that is waiting to be committed
    #[arg(long)]
    pub uncommitted: bool,
    /// Give the earlier value of a NoEcho parameter again, where the key that sealed it is not at hand
    #[arg(short = 'p', long = "parameter", value_name = "KEY=VALUE")]
    pub parameters: Vec<String>,
    #[command(flatten)]
    pub replace: Replace,
    /// Make no call for this resource, and go on without it
    #[arg(long, value_name = "ID", value_delimiter = ',', conflicts_with = "all")]
    pub orphan: Vec<String>,
    /// Always so: the step that failed is undone along with those that succeeded
    #[arg(long)]
    revert_failed: bool,
    #[command(flatten)]
    pub every: Every,
    /// Show what each journaled step would become, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub timing: Timing,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Args)]
pub struct DriftArgs {
    #[command(flatten)]
    pub every: Every,
    /// Only these resources, by logical id. A * stands for any text
    #[arg(long, value_name = "ID,...", value_delimiter = ',')]
    pub resource: Vec<String>,
    /// Write the deployed values back, and create again what was deleted
    #[arg(long, conflicts_with = "accept")]
    pub revert: bool,
    /// Record the live values, and print the template edit that matches them
    #[arg(long)]
    pub accept: bool,
    /// Also list what has the tags of the stack and is not in its state
    #[arg(long, conflicts_with_all = ["revert", "accept"])]
    pub owned: bool,
    #[command(flatten)]
    pub replace: Replace,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Args)]
pub struct Every {
    /// Every stack in the state
    #[arg(long, conflicts_with = "stack_name")]
    pub all: bool,
}

#[derive(Args)]
pub struct Timing {
    /// Print the critical path, and where its time went
    #[arg(long, conflicts_with = "dry_run")]
    pub timings: bool,
}

#[derive(Subcommand)]
pub enum StateCommand {
    /// List the stacks in the state
    List,
    /// Print what is recorded of the stack, or of one resource
    Show {
        /// A logical id
        id: Option<String>,
    },
    /// Check every record of the stack's journal
    Verify,
    /// Move the stack's state, with its history, to a folder or to `s3://BUCKET/PREFIX`
    Migrate {
        /// Where to keep it from now on
        #[arg(value_name = "PLACE", required_unless_present = "to_flag")]
        to: Option<String>,
        /// The same as PLACE
        #[arg(long = "to", value_name = "PLACE", conflicts_with = "to")]
        to_flag: Option<String>,
    },
    /// Let go of resources without deleting them
    Forget {
        /// Logical ids
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
    },
    /// Give a resource another logical id
    Move {
        /// Its logical id in the state
        old: String,
        /// Its logical id in the template
        new: String,
    },
}

#[derive(Subcommand)]
pub enum LocalCommand {
    /// Stop the emulator. It keeps its contents
    Stop,
    /// Stop the emulator, and forget its contents and its stacks
    Reset,
}
