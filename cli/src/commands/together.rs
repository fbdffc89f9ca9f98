//! Commands on several stacks at once.

use backstay_engine::progress::Report;
use backstay_engine::run::{self, Options, StackRequest};
use backstay_engine::session::Engine;
use futures::future::try_join_all;

use crate::app::{App, Site};
use crate::args::Every;
use crate::backend::StackKey;
use crate::exit::{Outcome, Problem};
use crate::render;

/// For the commands that only read.
pub async fn each(
    app: &App,
    command: impl AsyncFn(&Site, &StackKey) -> Result<Outcome, Problem>,
) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let keys = app.every_stack(&site).await?;
    Ok(Outcome::merge(try_join_all(keys.iter().map(|key| command(&site, key))).await?))
}

pub async fn selected(
    app: &App,
    every: &Every,
    command: impl AsyncFn(&Site, &StackKey) -> Result<Outcome, Problem>,
) -> Result<Outcome, Problem> {
    if every.all {
        return each(app, command).await;
    }
    let (site, key) = app.stack().await?;
    command(&site, &key).await
}

/// Without a `verb` it is a dry run.
pub async fn carry_out(
    app: &App,
    site: &Site,
    requests: Vec<StackRequest<'_>>,
    options: &Options<'_>,
    verb: Option<&str>,
    all: bool,
) -> Result<Outcome, Problem> {
    if requests.is_empty() && !all {
        // A stack that was never deployed has nothing to undo, and CI asks that after any failure.
        let report = Report { notes: vec![format!("Nothing to do: {}.", app.absence(site))], ..Report::default() };
        return Ok(render::reported(&app.terminal, &app.stack_name().unwrap_or_default(), "", report));
    }
    let names = requests.iter().map(|request| request.engine.stack_name.as_str());
    let outcomes = if let Some(verb) = verb {
        let reports = Box::pin(run::run(&requests, options)).await?;
        names.zip(reports).map(|(name, report)| render::reported(&app.terminal, name, verb, report)).collect()
    } else {
        let previews = Box::pin(run::dry_run(&requests, options)).await?;
        names.zip(&previews).map(|(name, preview)| render::planned(&app.terminal, name, preview)).collect()
    };
    Ok(Outcome::of_stacks(outcomes, all))
}

pub async fn chosen(app: &App, site: &Site, all: bool) -> Result<Vec<Engine>, Problem> {
    let keys = if all { app.every_stack(site).await? } else { Vec::from_iter(app.reach_stack(site).await?) };
    let mut engines = Vec::new();
    for key in keys {
        engines.push(app.engine_of(site, &key).await??);
    }
    Ok(engines)
}

/// Stacks that began together end together.
pub async fn with_fellows(app: &App, site: &Site, mut engines: Vec<Engine>) -> Result<Vec<Engine>, Problem> {
    for key in run::fellows(&engines.iter().collect::<Vec<_>>()).await? {
        engines.push(app.engine_of(site, &key).await??);
    }
    Ok(engines)
}

pub fn for_writing(app: &App, site: &Site, engines: Vec<Engine>) -> Result<Vec<Engine>, Problem> {
    engines.into_iter().map(|engine| app.for_writing(site, engine)).collect()
}

pub async fn engine(app: &App) -> Result<Engine, Problem> {
    let (site, key) = app.live_stack().await?;
    app.for_writing(&site, app.engine_of(&site, &key).await??)
}
