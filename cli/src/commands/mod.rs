//! One function for each command, from its arguments to its [`Outcome`].

mod deploy;
mod drift;
mod export;
mod import;
mod inspect;
mod manage;
mod manual;
mod outputs_file;
mod owned;
mod permissions;
mod pictures;
mod prepare;
mod state;
mod together;
mod types;
mod undo;
mod values;

use crate::app::{App, Site};
use crate::args::{Command, Every, StateCommand};
use crate::backend::StackKey;
use crate::exit::{Outcome, Problem};

pub async fn run(app: &App, command: &Command) -> Result<Outcome, Problem> {
    match command {
        Command::Validate(source) => deploy::validate(app, source).await,
        Command::Plan { plan, out, .. } => deploy::plan(app, plan, out.as_deref()).await,
        Command::Deploy(args) if args.dry_run => deploy::dry_run(app, args).await,
        Command::Deploy(args) => deploy::deploy(app, args).await,
        Command::Commit(every) => undo::commit(app, every.all).await,
        Command::Rollback(args) => undo::rollback(app, args).await,
        Command::Destroy { dry_run, every, .. } => undo::destroy(app, *dry_run, every.all).await,
        Command::Drift(args) if args.every.all => {
            together::each(app, async |site, key| drift::drift(app, site, key, args).await).await
        }
        Command::Drift(args) => {
            let (site, key) = app.live_stack().await?;
            drift::drift(app, &site, &key, args).await
        }
        Command::Outputs(every) => selected(app, every, async |site, key| inspect::outputs(app, site, key).await).await,
        Command::Resources(every) => {
            selected(app, every, async |site, key| inspect::resources(app, site, key).await).await
        }
        Command::Import(args) => Box::pin(import::import(app, args)).await,
        Command::Export(args) => Box::pin(export::export(app, args)).await,
        Command::Graph(args) => Box::pin(pictures::graph(app, args)).await,
        Command::Report(args) => pictures::report(app, args).await,
        Command::History => inspect::history(app).await,
        Command::Events { revision, all } => inspect::events(app, *revision, *all).await,
        Command::Protect { ids } => manage::protect(app, ids, true).await,
        Command::Unprotect { ids } => manage::protect(app, ids, false).await,
        Command::Bootstrap { bucket } => state::bootstrap(app, bucket.as_deref()).await,
        Command::Types(args) => types::types(app, args).await,
        Command::Permissions(args) => permissions::permissions(app, args).await,
        Command::Unlock { .. } => state::unlock(app).await,
        Command::Gc { keep } => state::gc(app, *keep).await,
        Command::State(StateCommand::List) => state::list(app).await,
        Command::State(StateCommand::Show { id }) => state::show(app, id.as_deref()).await,
        Command::State(StateCommand::Verify) => state::verify(app).await,
        Command::State(StateCommand::Migrate { to, to_flag }) => {
            state::migrate(app, to.as_ref().or(to_flag.as_ref()).map_or("", String::as_str)).await
        }
        Command::State(StateCommand::Move { old, new }) => manage::move_resource(app, old, new).await,
        Command::State(StateCommand::Forget { ids }) => manage::forget(app, ids).await,
        Command::Completions { shell } => Ok(manual::completions(*shell)),
        Command::Man { out } => manual::man(out),
        Command::Local(command) => manage::local(command).await,
    }
}

async fn selected(
    app: &App,
    every: &Every,
    command: impl AsyncFn(&Site, &StackKey) -> Result<Outcome, Problem>,
) -> Result<Outcome, Problem> {
    if every.all {
        return together::each(app, command).await;
    }
    let (site, key) = app.stack().await?;
    command(&site, &key).await
}
