//! `commit`, `rollback` and `destroy`: the commands that CI may run whether or not there is anything to do.

use async_trait::async_trait;
use backstay_engine::plan::Selection;
use backstay_engine::progress::{Approver, Preview, Report};
use backstay_engine::run::{Options, StackRequest};
use backstay_engine::session::Engine;
use backstay_engine::value::Diagnostic;
use backstay_engine::{command, run};

use crate::app::{App, Site};
use crate::args::RollbackArgs;
use crate::exit::{Outcome, Problem};
use crate::input;

pub async fn commit(app: &App, all: bool) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let engines = with_fellows(app, &site, chosen(app, &site, all).await?).await?;
    if engines.is_empty() && !all {
        return Err(Problem::refused(app.absence(&site), "deploy it first, or check --state"));
    }
    let engines = for_writing(app, &site, engines)?;
    let reports = Box::pin(command::commit(&engines.iter().collect::<Vec<_>>())).await?;
    let each = engines
        .iter()
        .zip(reports)
        .map(|(engine, report)| app.terminal.reported(&engine.stack_name, "Committed", report));
    Ok(Outcome::of_stacks(each.collect(), all))
}

pub async fn rollback(app: &App, args: &RollbackArgs) -> Result<Outcome, Problem> {
    app.vault.recall(input::pairs("-p", &args.parameters)?);
    let site = app.site().await?;
    let mut engines = chosen(app, &site, args.every.all).await?;
    if args.to.is_none() {
        engines = with_fellows(app, &site, engines).await?;
    } else if engines.is_empty() {
        return Err(Problem::refused(app.absence(&site), "check --state and --stack-name"));
    }
    let options = Options {
        allow_data_loss: args.consent.selection(),
        replace: args.replace.selection(),
        orphans: Selection { all: false, named: args.orphan.iter().cloned().collect() },
        ..Options::default()
    };
    let engines = if args.dry_run { engines } else { for_writing(app, &site, engines)? };
    let requests = engines.iter().map(|engine| match args.to {
        Some(to) => command::rollback_to(engine, to),
        None => command::rollback(engine, args.uncommitted),
    });
    let verb = (!args.dry_run).then_some("Rolled back");
    carry_out(app, &site, requests.collect(), &options, verb, args.every.all).await
}

pub async fn destroy(app: &App, dry_run: bool, all: bool) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let engines = chosen(app, &site, all).await?;
    let engines = if dry_run { engines } else { for_writing(app, &site, engines)? };
    let options =
        Options { allow_data_loss: Selection::all(), approver: Some(&Confirmation(app)), ..Options::default() };
    let verb = (!dry_run).then_some("Destroyed");
    carry_out(app, &site, engines.iter().map(command::destroy).collect(), &options, verb, all).await
}

/// Without a `verb` it is a dry run.
async fn carry_out(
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
        return Ok(app.terminal.reported(&app.stack_name().unwrap_or_default(), "", report));
    }
    let names = requests.iter().map(|request| request.engine.stack_name.as_str());
    let outcomes = if let Some(verb) = verb {
        let reports = Box::pin(run::run(&requests, options)).await?;
        names.zip(reports).map(|(name, report)| app.terminal.reported(name, verb, report)).collect()
    } else {
        let previews = Box::pin(run::dry_run(&requests, options)).await?;
        names.zip(&previews).map(|(name, preview)| app.terminal.planned(name, preview)).collect()
    };
    Ok(Outcome::of_stacks(outcomes, all))
}

struct Confirmation<'a>(&'a App);

#[async_trait(?Send)]
impl Approver for Confirmation<'_> {
    async fn approves(&self, plans: &[(&str, &Preview)]) -> Result<(), Diagnostic> {
        let names = plans.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let (them, were) = if plans.len() == 1 { ("it", "was") } else { ("them", "were") };
        let is_idle = plans.iter().all(|(_, preview)| preview.is_empty());
        if self.0.yes || is_idle || self.0.terminal.confirm(&format!("Destroy {names}, and the data in {them}?")).await
        {
            return Ok(());
        }
        Err(Diagnostic::general(format!("{names} {were} not destroyed"))
            .with_hint(format!("pass --yes to destroy {them} without being asked")))
    }
}

async fn chosen(app: &App, site: &Site, all: bool) -> Result<Vec<Engine>, Problem> {
    let keys = if all { app.every_stack(site).await? } else { Vec::from_iter(app.reach_stack(site).await?) };
    let mut engines = Vec::new();
    for key in keys {
        engines.push(app.engine_of(site, &key).await??);
    }
    Ok(engines)
}

/// Stacks that began together end together.
async fn with_fellows(app: &App, site: &Site, mut engines: Vec<Engine>) -> Result<Vec<Engine>, Problem> {
    for key in run::fellows(&engines.iter().collect::<Vec<_>>()).await? {
        engines.push(app.engine_of(site, &key).await??);
    }
    Ok(engines)
}

fn for_writing(app: &App, site: &Site, engines: Vec<Engine>) -> Result<Vec<Engine>, Problem> {
    engines.into_iter().map(|engine| app.for_writing(site, engine)).collect()
}
