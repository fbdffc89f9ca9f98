//! Commands on several stacks at once.

use backstay_engine::plan::Selection;
use backstay_engine::{DeployOptions, Engine, Member, RollbackOptions, group};
use futures::future::try_join_all;

use crate::app::{App, Site};
use crate::backend::StackKey;
use crate::exit::{Exit, Outcome, Problem};

pub async fn plan(
    app: &App,
    members: &[Member<'_>],
    options: &DeployOptions<'_>,
    exit_code: bool,
) -> Result<Outcome, Problem> {
    let previews = group::plan_with(members, options).await?;
    let planned = members.iter().zip(&previews).map(|(member, preview)| {
        let exit = if exit_code && !preview.is_empty() { Exit::Differences } else { Exit::Done };
        Outcome { exit, ..app.terminal.planned(&member.engine.stack_name, preview) }
    });
    Ok(Outcome::merge(planned))
}

pub async fn commit(app: &App) -> Result<Outcome, Problem> {
    let engines = every_engine(app, &app.site().await?, true).await?;
    let reports = match &engines.iter().collect::<Vec<_>>()[..] {
        [] => Vec::new(),
        all => group::commit_together(all).await?,
    };
    Ok(Outcome::merge(
        engines
            .iter()
            .zip(reports)
            .map(|(engine, report)| app.terminal.reported(&engine.stack_name, "Committed", report)),
    ))
}

/// A stack is undone before those that it uses, and a failure leaves those as they are.
pub async fn rollback(app: &App, options: &RollbackOptions, dry_run: bool) -> Result<Outcome, Problem> {
    let engines = every_engine(app, &app.site().await?, !dry_run).await?;
    let mut outcomes = Vec::new();
    for index in group::dependents_first(&engines.iter().collect::<Vec<_>>()).await? {
        let (engine, terminal) = (&engines[index], &app.terminal);
        outcomes.push(if dry_run {
            terminal.planned(&engine.stack_name, &engine.plan_rollback(options).await?)
        } else {
            terminal.reported(&engine.stack_name, "Rolled back", engine.rollback(options).await?)
        });
    }
    Ok(Outcome::merge(outcomes))
}

pub async fn destroy(app: &App, dry_run: bool) -> Result<Outcome, Problem> {
    let (site, terminal) = (app.site().await?, &app.terminal);
    let engines = every_engine(app, &site, false).await?;
    if engines.is_empty() {
        return Ok(Outcome::merge([]));
    }
    if dry_run || !app.yes {
        let previews = try_join_all(engines.iter().map(Engine::plan_destroy)).await?;
        let planned = Outcome::merge(
            engines.iter().zip(&previews).map(|(engine, preview)| terminal.planned(&engine.stack_name, preview)),
        );
        if dry_run {
            return Ok(planned);
        }
        terminal.say(&planned.text);
        if !terminal.confirm("Destroy all these stacks, and the data in them?").await {
            return Err(Problem::refused("nothing was destroyed", "pass --yes to destroy them without being asked"));
        }
    }
    let engines = engines.into_iter().map(|engine| app.for_writing(&site, engine)).collect::<Result<Vec<_>, _>>()?;
    let reports = group::destroy_together(&engines.iter().collect::<Vec<_>>(), Selection::all()).await?;
    Ok(Outcome::merge(
        engines.iter().zip(reports).map(|(engine, report)| terminal.reported(&engine.stack_name, "Destroyed", report)),
    ))
}

/// For the commands that only read.
pub async fn each(
    app: &App,
    command: impl AsyncFn(&Site, &StackKey) -> Result<Outcome, Problem>,
) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let keys = app.every_stack(&site).await?;
    Ok(Outcome::merge(try_join_all(keys.iter().map(|key| command(&site, key))).await?))
}

async fn every_engine(app: &App, site: &Site, writing: bool) -> Result<Vec<Engine>, Problem> {
    let mut engines = Vec::new();
    for key in app.every_stack(site).await? {
        let engine = app.engine_of(site, &key).await??;
        engines.push(if writing { app.for_writing(site, engine)? } else { engine });
    }
    Ok(engines)
}
