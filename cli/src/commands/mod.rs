//! One function for each command, from its arguments to its [`Outcome`].

mod deploy;
mod inspect;
mod manage;
mod undo;

use crate::app::App;
use crate::args::{Command, StateCommand};
use crate::exit::{Outcome, Problem};

pub async fn run(app: &App, command: Command) -> Result<Outcome, Problem> {
    match command {
        Command::Validate { path } => deploy::validate(app, &path),
        Command::Plan(args) => deploy::plan(app, &args).await,
        Command::Deploy(args) if args.dry_run => deploy::plan(app, &args.plan).await,
        Command::Deploy(args) => deploy::deploy(app, &args).await,
        Command::Rollback(args) => undo::rollback(app, &args).await,
        Command::Destroy { dry_run, .. } => undo::destroy(app, dry_run).await,
        Command::Drift => inspect::drift(app).await,
        Command::Outputs => inspect::outputs(app).await,
        Command::Resources => inspect::resources(app).await,
        Command::Protect { ids } => manage::protect(app, &ids, true).await,
        Command::Unprotect { ids } => manage::protect(app, &ids, false).await,
        Command::State(StateCommand::Move { old, new }) => manage::move_resource(app, &old, &new).await,
        Command::Local(command) => manage::local(&command).await,
    }
}
