//! The command line. These doc comments are its `--help`.

mod common;
mod consent;
mod deploy;
mod examples;
mod export;
mod habits;
mod import;
pub mod moves;
mod paths;
mod permissions;
mod pictures;
mod pipeline;
#[cfg(test)]
mod reference;
mod stack;
mod types;
mod values;

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser, Subcommand};
pub use common::Common;
pub use consent::{Adopt, Consent, Replace};
pub use deploy::{Checks, DeployArgs, PlanArgs, SourceArgs};
pub use export::ExportArgs;
pub use habits::{Capability, Habits, Level, Overrides};
pub use import::ImportArgs;
pub use permissions::PermissionsArgs;
pub use pictures::{GraphArgs, GraphFormat, ReportArgs};
pub use pipeline::PipelineArgs;
pub use stack::{DriftArgs, Every, LocalCommand, RollbackArgs, StateCommand, Timing};
pub use types::TypesArgs;
pub use values::{LONGEST_STACK_NAME, duration, stack_name};

/// Deploys CloudFormation templates straight through the AWS service APIs, journaling every step first.
#[derive(Parser)]
#[command(name = "backstay", version, max_term_width = 120, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

const EXIT_CODES: &str = "Exit codes:
  0  done, or nothing to do
  1  failed, and the stack is as it was
  2  bad usage
  3  differences found
  4  not settled: a run is unfinished, a delete is pending, or a read failed
  5  another run holds the stack";

#[derive(Subcommand)]
pub enum Command {
    /// Check a template offline, with no parameters and no credentials
    Validate(SourceArgs),
    /// Show what a deploy would do
    #[command(visible_alias = "diff")]
    Plan {
        #[command(flatten)]
        plan: PlanArgs,
        /// Save the plan, for `deploy --plan`
        #[arg(long, value_name = "FILE", conflicts_with_all = ["refresh", "adopt"])]
        out: Option<PathBuf>,
        /// Plan from the template and a local state alone, with no credentials and no network
        #[arg(long, conflicts_with_all = ["out", "refresh", "adopt"])]
        offline: bool,
    },
    /// Bring the stack to a template, and roll back if that fails
    Deploy(DeployArgs),
    /// Finish a deploy that was made with --no-commit
    Commit(Every),
    /// Undo a run that failed or was killed, or return to an earlier revision
    Rollback(RollbackArgs),
    /// Compare the stack's resources with what is live
    Drift(DriftArgs),
    /// Take existing resources into the stack, without changing them
    Import(ImportArgs),
    /// Hand the stack to CloudFormation, or write it as a template
    Export(ExportArgs),
    /// Delete the stack's resources
    Destroy {
        /// Show what would be deleted, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        timing: Timing,
        #[command(flatten)]
        every: Every,
        #[command(flatten)]
        consent: Consent,
    },
    /// Print the stack's outputs
    Outputs(Every),
    /// List the stack's resources
    Resources(Every),
    /// List the stack's runs: who, when, what changed and how it ended
    History,
    /// List the steps of the last run
    Events {
        /// Of the run that made this revision
        #[arg(long, value_name = "N", conflicts_with = "all")]
        revision: Option<u64>,
        /// Of every run that is kept
        #[arg(long)]
        all: bool,
    },
    /// Draw the resources of a template or a stack and what each needs, for Mermaid or Graphviz
    Graph(GraphArgs),
    /// Write a run as one HTML page: its timeline, critical path, changes and rollback
    Report(ReportArgs),
    /// Keep resources from being deleted or replaced; with no ID, keep the stack from being destroyed
    Protect {
        /// Logical ids
        #[arg(value_name = "ID")]
        ids: Vec<String>,
    },
    /// Lift a protection
    Unprotect {
        /// Logical ids
        #[arg(value_name = "ID")]
        ids: Vec<String>,
    },
    /// List resource types, with the route that each is deployed by
    Types(TypesArgs),
    /// Print the IAM policy that deploying a template needs
    Permissions(PermissionsArgs),
    /// Make a private, encrypted, versioned bucket for shared state
    Bootstrap {
        /// Its name [default: the one in --state, else backstay-state-ACCOUNT-REGION]
        #[arg(long, value_name = "NAME")]
        bucket: Option<String>,
    },
    /// Free a stack on S3 at once, and stop the run that holds it
    #[command(visible_alias = "force-unlock")]
    Unlock {
        /// The stack, in place of --stack-name
        #[arg(value_parser = stack_name)]
        stack: Option<String>,
    },
    /// Discard the history of old revisions
    Gc {
        /// How many revisions to keep [default: `keep_revisions` in backstay.toml, else 50]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
        keep: Option<u64>,
    },
    /// Look at or change the state
    #[command(subcommand)]
    State(StateCommand),
    /// Manage the emulator behind --local
    #[command(subcommand)]
    Local(LocalCommand),
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command
    Man {
        /// The folder for the pages
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

/// The whole command line, for parsing, completions and the manual.
pub fn definition() -> clap::Command {
    examples::attach(Cli::command(), "")
}

impl Command {
    pub fn is_timed(&self) -> bool {
        match self {
            Self::Deploy(DeployArgs { timing, .. })
            | Self::Rollback(RollbackArgs { timing, .. })
            | Self::Destroy { timing, .. } => timing.timings,
            _ => false,
        }
    }

    /// The template that was named, if one was.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Validate(source) | Self::Permissions(PermissionsArgs { source, .. }) => source.location(),
            Self::Graph(args) => args.source.location(),
            Self::Import(args) => args.template.as_deref(),
            Self::Plan { plan, .. } | Self::Deploy(DeployArgs { plan, .. }) => plan.source.location(),
            _ => None,
        }
    }
}
