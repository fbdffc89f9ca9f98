//! The command line. These doc comments are its `--help`.

use std::path::PathBuf;

use backstay_engine::plan::Selection;
use clap::{Args, Parser, Subcommand};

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

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The stack [default: the template's folder name, or the only stack in the state]
    #[arg(long, global = true, value_name = "NAME", value_parser = stack_name)]
    pub stack_name: Option<String>,
    /// Where journals are kept [default: .backstay]
    #[arg(long, global = true, env = "BACKSTAY_STATE", value_name = "DIR")]
    pub state: Option<String>,
    /// The AWS region
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// The AWS profile
    #[arg(long, global = true)]
    pub profile: Option<String>,
    /// Use an emulator on this machine instead of AWS, with a state of its own
    #[arg(long, global = true)]
    pub local: bool,
    /// Do not ask before `destroy`. For other commands this is not consent to lose data
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Log each call to AWS; twice for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Check a template offline, with no parameters and no credentials
    Validate {
        /// A template, or a folder with template.yaml, .yml or .json
        #[arg(default_value = ".")]
        path: PathBuf,
    },
    /// Show what a deploy would do
    #[command(visible_alias = "diff")]
    Plan(PlanArgs),
    /// Bring the stack to a template, and roll back if that fails
    Deploy(DeployArgs),
    /// Undo a run that failed or was killed
    Rollback(RollbackArgs),
    /// Compare the stack's resources with what is live
    Drift,
    /// Delete the stack's resources
    Destroy {
        /// Show what would be deleted, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// Print the stack's outputs
    Outputs,
    /// List the stack's resources
    Resources,
    /// Keep resources from being deleted or replaced; with no ID, keep the stack from being destroyed
    Protect {
        #[arg(value_name = "ID")]
        ids: Vec<String>,
    },
    /// Lift a protection
    Unprotect {
        #[arg(value_name = "ID")]
        ids: Vec<String>,
    },
    /// Look at or change the state
    #[command(subcommand)]
    State(StateCommand),
    /// Manage the emulator behind --local
    #[command(subcommand)]
    Local(LocalCommand),
}

#[derive(Args)]
pub struct PlanArgs {
    /// A template, or a folder with template.yaml, .yml or .json
    #[arg(default_value = ".")]
    pub path: PathBuf,
    /// Set a template parameter. One that is not given keeps its last value
    #[arg(short = 'p', long = "parameter", value_name = "KEY=VALUE")]
    pub parameters: Vec<String>,
    #[command(flatten)]
    pub consent: Consent,
    /// Delete the old resource first where the new one needs its name
    #[arg(long, value_name = "ID,...", num_args = 0..=1, require_equals = true, default_missing_value = ALL)]
    replace: Vec<String>,
    /// In a plan, exit with 3 if there are changes
    #[arg(long)]
    pub exit_code: bool,
}

#[derive(Args)]
pub struct DeployArgs {
    #[command(flatten)]
    pub plan: PlanArgs,
    /// Only show the plan
    #[arg(long)]
    pub dry_run: bool,
    /// Leave a failed run as it is, for a later `deploy` or `rollback`
    #[arg(long)]
    pub no_rollback: bool,
}

#[derive(Args)]
pub struct RollbackArgs {
    /// Make no call for this resource, and go on without it
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub orphan: Vec<String>,
    /// Show what each journaled step would become, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Args)]
pub struct Consent {
    /// Agree to delete or replace resources that hold data
    #[arg(
        long,
        visible_alias = "force-stateful-recreation",
        value_name = "ID,...",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = ALL
    )]
    allow_data_loss: Vec<String>,
}

#[derive(Subcommand)]
pub enum StateCommand {
    /// Give a resource another logical id
    Move { old: String, new: String },
}

#[derive(Subcommand)]
pub enum LocalCommand {
    /// Stop the emulator. It keeps its contents
    Stop,
    /// Stop the emulator, and forget its contents and its stacks
    Reset,
}

/// What a flag without a list stands for. An empty list, as an unset shell variable gives, must select nothing.
const ALL: &str = "*";

fn selection(lists: &[String]) -> Selection {
    let ids = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    let named = ids.clone().filter(|id| !["", ALL].contains(id)).map(str::to_owned).collect();
    Selection { all: ids.clone().any(|id| id == ALL), named }
}

impl Consent {
    pub fn selection(&self) -> Selection {
        selection(&self.allow_data_loss)
    }
}

impl PlanArgs {
    pub fn replace(&self) -> Selection {
        selection(&self.replace)
    }
}

pub const LONGEST_STACK_NAME: usize = 128;

/// CloudFormation's rule, which also keeps the name from escaping the state folder.
pub fn stack_name(name: &str) -> Result<String, String> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if plain && name.len() <= LONGEST_STACK_NAME && name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return Ok(name.to_owned());
    }
    Err(format!("a stack name starts with a letter, and has up to {LONGEST_STACK_NAME} letters, digits and hyphens"))
}
