//! `commit`, `rollback` and `destroy`: the commands that CI may run whether or not there is anything to do.

use backstay_engine::plan::Selection;
use backstay_engine::{DeployOptions, Engine, Report, RollbackOptions};

use crate::app::{App, Site};
use crate::args::RollbackArgs;
use crate::exit::{Outcome, Problem};
use crate::input;
use crate::render::Progress;

pub async fn commit(app: &App) -> Result<Outcome, Problem> {
    let (site, key) = app.live_stack().await?;
    let engine = app.for_writing(&site, app.engine_of(&site, &key).await??)?;
    Ok(app.terminal.reported(&key.name, "Committed", engine.commit().await?))
}

pub async fn rollback(app: &App, args: &RollbackArgs) -> Result<Outcome, Problem> {
    app.vault.recall(input::pairs("-p", &args.parameters)?);
    let (allow_data_loss, replace) = (args.consent.selection(), args.replace.selection());
    let options = RollbackOptions {
        uncommitted: args.uncommitted,
        orphans: args.orphan.iter().cloned().collect(),
        allow_data_loss,
    };
    if args.every.all {
        return super::together::rollback(app, &options, args.dry_run).await;
    }
    let site = app.site().await?;
    let Some(engine) = existing(app, &site).await? else {
        return match args.to {
            Some(_) => Err(Problem::refused(app.absence(&site), "check --state and --stack-name")),
            None => Ok(nothing_to_do(app, &site)),
        };
    };
    let name = engine.stack_name.clone();
    if args.dry_run {
        let preview = match args.to {
            Some(to) => engine.plan_revert(to, &replace).await?,
            None => engine.plan_rollback(&options).await?,
        };
        return Ok(app.terminal.planned(&name, &preview));
    }
    let engine = app.for_writing(&site, engine)?;
    let report = match args.to {
        Some(to) => {
            engine
                .revert(
                    to,
                    &DeployOptions { allow_data_loss: options.allow_data_loss, replace, ..DeployOptions::default() },
                )
                .await?
        }
        None => engine.rollback(&options).await?,
    };
    Ok(app.terminal.reported(&name, "Rolled back", report))
}

pub async fn destroy(app: &App, dry_run: bool) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let Some(mut engine) = existing(app, &site).await? else { return Ok(nothing_to_do(app, &site)) };
    let (name, terminal) = (engine.stack_name.clone(), &app.terminal);
    if dry_run {
        return Ok(terminal.planned(&name, &engine.plan_destroy().await?));
    }
    if !app.yes && !engine.state().await?.is_vacant() {
        engine.observer.planned(&engine.plan_destroy().await?);
        if !terminal.confirm(&format!("Destroy {name}, and the data in it?")).await {
            return Err(Problem::refused(
                format!("{name} was not destroyed"),
                "pass --yes to destroy it without being asked",
            ));
        }
        engine.observer = Box::new(Progress::after_plan(terminal.clone(), &name));
    }
    Ok(terminal.reported(&name, "Destroyed", app.for_writing(&site, engine)?.destroy(Selection::all()).await?))
}

async fn existing(app: &App, site: &Site) -> Result<Option<Engine>, Problem> {
    match app.reach_stack(site).await? {
        Some(key) => Ok(Some(app.engine_of(site, &key).await??)),
        None => Ok(None),
    }
}

/// A stack that was never deployed has nothing to undo, and CI asks that after any failure.
fn nothing_to_do(app: &App, site: &Site) -> Outcome {
    let report = Report { notes: vec![format!("Nothing to do: {}.", app.absence(site))], ..Report::default() };
    app.terminal.reported(&app.stack_name().unwrap_or_default(), "", report)
}
