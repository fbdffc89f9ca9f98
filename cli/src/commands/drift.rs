//! `drift`: report it, revert it or accept it.

use backstay_engine::command;
use backstay_engine::live::drift::{Observation, Reason, Scope, Status};
use backstay_engine::run::Options;
use backstay_engine::session::Engine;
use backstay_engine::value::Diagnostic;
use backstay_journal::State;
use clap::Args;

use super::together;
use crate::app::{App, Site};
use crate::args::{Consent, Every, Replace};
use crate::backend::StackKey;
use crate::exit::{Exit, Outcome, Problem};
use crate::render;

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

pub async fn run(app: &App, args: &DriftArgs) -> Result<Outcome, Problem> {
    if args.every.all {
        return together::each(app, async |site, key| drift(app, site, key, args).await).await;
    }
    let (site, key) = app.live_stack().await?;
    drift(app, &site, &key, args).await
}

async fn drift(app: &App, site: &Site, key: &StackKey, args: &DriftArgs) -> Result<Outcome, Problem> {
    let scope = Scope { resources: args.resource.iter().cloned().collect(), ignore: app.settings.ignore.clone() };
    let state = site.state(key).await?;
    let ids = state.current.keys().map(String::as_str);
    if let Some(stray) = scope.stray(&ids).filter(|_| !args.every.all) {
        return Err(command::no_such_resource(stray, ids).into());
    }
    match app.engine_of(site, key).await? {
        Ok(engine) if args.revert => revert(app, &app.for_writing(site, engine)?, scope, args).await,
        Ok(engine) if args.accept => accept(app, &app.for_writing(site, engine)?, &scope).await,
        Ok(engine) if args.owned => {
            let drift = judged(app, &key.name, &state, &command::drift(&engine, &state, &scope).await);
            super::owned::after(drift, &engine, site, key, &state).await
        }
        Ok(engine) => Ok(judged(app, key.name.as_str(), &state, &command::drift(&engine, &state, &scope).await)),
        Err(failure) => {
            let serving = state.current.keys().filter_map(|id| state.serving(id));
            let unseen: Vec<_> = serving.map(|object| Observation::new(object, Status::from(&failure))).collect();
            Ok(judged(app, &key.name, &state, &unseen))
        }
    }
}

async fn revert(app: &App, engine: &Engine, scope: Scope, args: &DriftArgs) -> Result<Outcome, Problem> {
    let options = Options {
        allow_data_loss: args.consent.selection(),
        replace: args.replace.selection(),
        refresh: Some(scope.clone()),
        ..Options::default()
    };
    let done = render::reported(
        &app.terminal,
        &engine.stack_name,
        "Reverted the drift of",
        command::revert_drift(engine).run(&options).await?,
    );
    Ok(done.followed_by(what_is_left(app, engine, &scope).await?))
}

async fn accept(app: &App, engine: &Engine, scope: &Scope) -> Result<Outcome, Problem> {
    let done = render::accepted(&app.terminal, &engine.stack_name, &command::accept_drift(engine, scope).await?);
    let left = what_is_left(app, engine, scope).await?;
    if left.exit == Exit::Differences {
        app.terminal.say(
            "A deleted resource that others refer to cannot be accepted, nor can a setting that no update could write.",
        );
    }
    Ok(done.followed_by(left))
}

/// The exit code says whether the drift has ended, and not only whether the run did.
async fn what_is_left(app: &App, engine: &Engine, scope: &Scope) -> Result<Outcome, Problem> {
    let state = engine.state().await?;
    Ok(judged(app, &engine.stack_name, &state, &command::drift_after_writes(engine, &state, scope).await))
}

fn judged(app: &App, stack: &str, state: &State, observations: &[Observation]) -> Outcome {
    if state.run.is_some() {
        app.terminal.say("A run is unfinished. Drift is measured against what it has done so far.");
    }
    let outcome = render::observed(&app.terminal, stack, observations);
    let outcome = match observations.iter().find_map(read_failure) {
        None => outcome,
        Some(first) => outcome
            .but(Problem::new(Exit::Unsettled, Diagnostic::general(format!("not everything could be read: {first}")))),
    };
    let drifted = observations.iter().any(|each| matches!(each.status, Status::Drifted(_) | Status::Deleted));
    if drifted { Outcome { exit: Exit::Differences, ..outcome } } else { outcome }
}

/// A type that nobody can read is no failure.
fn read_failure(observation: &Observation) -> Option<&String> {
    match &observation.status {
        Status::Unobserved(reason, message) if *reason != Reason::UnsupportedType => message.as_ref(),
        _ => None,
    }
}
