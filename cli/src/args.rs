//! The command line. These doc comments are its `--help`.

mod export;
mod import;
mod permissions;

use std::path::{Path, PathBuf};
use std::time::Duration;

use backstay_engine::Destination;
use backstay_engine::plan::Selection;
use clap::{Args, Parser, Subcommand};
pub use export::ExportArgs;
pub use import::ImportArgs;
pub use permissions::PermissionsArgs;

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
    #[arg(long, global = true, env = "BACKSTAY_STACK_NAME", value_name = "NAME", value_parser = stack_name)]
    pub stack_name: Option<String>,
    /// Where journals are kept: a folder, or `s3://BUCKET/PREFIX` [default: .backstay]
    #[arg(long, global = true, env = "BACKSTAY_STATE", value_name = "PLACE")]
    pub state: Option<String>,
    /// The environment in backstay.toml to take settings from
    #[arg(long, global = true, env = "BACKSTAY_ENV", value_name = "NAME")]
    pub env: Option<String>,
    /// The settings file [default: backstay.toml, here or beside the template]
    #[arg(long, global = true, env = "BACKSTAY_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The AWS region
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// The AWS profile
    #[arg(long, global = true)]
    pub profile: Option<String>,
    /// A role to assume for every call
    #[arg(long, global = true, env = "BACKSTAY_ROLE_ARN", value_name = "ARN")]
    pub role_arn: Option<String>,
    /// The KMS key that guards NoEcho values in the state [default: a private key file]
    #[arg(long, global = true, env = "BACKSTAY_KMS_KEY", value_name = "KEY")]
    pub kms_key: Option<String>,
    /// How long to wait for another run to free the stack, such as 90s or 10m
    #[arg(long, global = true, env = "BACKSTAY_LOCK_TIMEOUT", value_name = "DURATION", value_parser = duration)]
    pub lock_timeout: Option<Duration>,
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
    Unlock,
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
}

#[derive(Args)]
pub struct SourceArgs {
    /// A template, a folder with template.yaml, .yml or .json, a CDK app or a cdk.out [default: .]
    pub path: Option<PathBuf>,
    /// Stacks of a CDK app, by name or glob. The stacks that they depend on come too
    #[arg(value_name = "STACK", conflicts_with = "all")]
    pub stacks: Vec<String>,
    /// Every stack of a CDK app
    #[arg(long)]
    pub all: bool,
    /// Leave out the stacks that the named ones depend on
    #[arg(short, long)]
    pub exclusively: bool,
    /// Set a context value of a CDK app
    #[arg(short, long, value_name = "KEY=VALUE")]
    pub context: Vec<String>,
}

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub source: SourceArgs,
    /// Set a template parameter, or with STACK:KEY that of one CDK stack. One that is not given keeps its last value
    #[arg(short = 'p', long = "parameter", value_name = "KEY=VALUE")]
    pub parameters: Vec<String>,
    #[command(flatten)]
    pub consent: Consent,
    #[command(flatten)]
    pub replace: Replace,
    #[command(flatten)]
    pub adopt: import::Adopt,
    /// Set a tag on every resource that can have tags
    #[arg(long = "tag", value_name = "KEY=VALUE")]
    pub tags: Vec<String>,
    /// Read every resource first, and put right what has drifted too
    #[arg(long)]
    pub refresh: bool,
    /// In a plan, exit with 3 if there are changes
    #[arg(long)]
    pub exit_code: bool,
}

#[derive(Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct DeployArgs {
    #[command(flatten)]
    pub plan: PlanArgs,
    /// Only show the plan
    #[arg(long)]
    pub dry_run: bool,
    /// Leave a failed run as it is, for a later `deploy` or `rollback`
    #[arg(long)]
    pub no_rollback: bool,
    /// Stop before cleanup, for a later `commit` or `rollback --uncommitted`
    #[arg(long, conflicts_with_all = ["verify", "bake"])]
    pub no_commit: bool,
    /// Do not wait until a resource is ready, where nothing in the stack depends on that
    #[arg(long, conflicts_with_all = ["verify", "bake"])]
    pub no_wait: bool,
    #[command(flatten)]
    pub timing: Timing,
    #[command(flatten)]
    pub checks: Checks,
    /// Apply a plan that `plan --out` saved
    #[arg(long = "plan", value_name = "FILE", conflicts_with_all = ["path", "all", "context", "dry_run", "replace", "tags", "refresh", "adopt"])]
    pub saved: Option<PathBuf>,
}

#[derive(Args)]
pub struct Checks {
    /// Commit only if this shell command succeeds. The outputs are in its environment
    #[arg(long, value_name = "COMMAND")]
    pub verify: Option<String>,
    /// Commit only if no --alarm goes off for this long, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "alarm")]
    pub bake: Option<Duration>,
    /// A CloudWatch alarm to watch during --bake
    #[arg(long, value_name = "NAME", requires = "bake")]
    pub alarm: Vec<String>,
    /// Let the readiness checks of the template run their commands on this machine
    #[arg(long)]
    pub allow_commands: bool,
}

#[derive(Args)]
#[group(skip)]
pub struct Replace {
    /// Delete the old resource first where the new one needs its name
    #[arg(long, value_name = "ID,...", num_args = 0..=1, require_equals = true, default_missing_value = ALL)]
    replace: Vec<String>,
}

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
pub struct Timing {
    /// Print the critical path, and where its time went
    #[arg(long, conflicts_with = "dry_run")]
    pub timings: bool,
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
    pub consent: Consent,
}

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

#[derive(Args)]
pub struct Every {
    /// Every stack in the state
    #[arg(long, conflicts_with = "stack_name")]
    pub all: bool,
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
    /// List the stacks in the state
    List,
    /// Print what is recorded of the stack, or of one resource
    Show { id: Option<String> },
    /// Check every record of the stack's journal
    Verify,
    /// Move the stack's state, with its history, to a folder or to `s3://BUCKET/PREFIX`
    Migrate {
        #[arg(value_name = "PLACE", required_unless_present = "to_flag")]
        to: Option<String>,
        /// The same as PLACE
        #[arg(long = "to", value_name = "PLACE", conflicts_with = "to")]
        to_flag: Option<String>,
    },
    /// Let go of resources without deleting them
    Forget {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
    },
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
            Self::Validate(source) | Self::Permissions(PermissionsArgs { source, .. }) => source.path.as_deref(),
            Self::Import(args) => args.template.as_deref(),
            Self::Plan { plan, .. } | Self::Deploy(DeployArgs { plan, .. }) => plan.source.path.as_deref(),
            _ => None,
        }
    }
}

impl Replace {
    pub fn selection(&self) -> Selection {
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

/// A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_hours(7 * 24);
    let spelt = || Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok();
    let duration = text.parse().ok().map(Duration::from_secs).or_else(spelt).filter(|duration| *duration <= LONGEST);
    duration.ok_or_else(|| "write a duration of up to a week, such as 45s, 10m or 1h30m".to_owned())
}

fn destination(text: &str) -> Result<Destination, String> {
    match text {
        "previous" => Ok(Destination::Previous),
        _ => text.parse().map(Destination::Revision).map_err(|_| "write `previous`, or a revision's number".to_owned()),
    }
}
