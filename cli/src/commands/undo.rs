//! `rollback` and `destroy`.

use backstay_engine::plan::Selection;
use backstay_engine::{Engine, Report, RollbackOptions};

use crate::app::App;
use crate::args::RollbackArgs;
use crate::exit::{Outcome, Problem};
use crate::render::Progress;

pub async fn rollback(app: &App, args: &RollbackArgs) -> Result<Outcome, Problem> {
    let engine = match existing(app).await? {
        Ok(engine) => engine,
        Err(nothing) => return Ok(nothing),
    };
    let options = RollbackOptions {
        uncommitted: false,
        orphans: args.orphan.iter().cloned().collect(),
        allow_data_loss: args.consent.selection(),
    };
    if args.dry_run {
        return Ok(app.terminal.planned(&engine.stack_name, &engine.plan_rollback(&options).await?));
    }
    let engine = app.interruptible(engine)?;
    Ok(app.terminal.reported(&engine.stack_name, "Rolled back", engine.rollback(&options).await?))
}

pub async fn destroy(app: &App, dry_run: bool) -> Result<Outcome, Problem> {
    let mut engine = match existing(app).await? {
        Ok(engine) => engine,
        Err(nothing) => return Ok(nothing),
    };
    let (name, terminal) = (engine.stack_name.clone(), &app.terminal);
    if dry_run {
        return Ok(terminal.planned(&name, &engine.plan_destroy().await?));
    }
    if !app.common.yes && !engine.state().await?.is_vacant() {
        engine.observer.planned(&engine.plan_destroy().await?);
        if !terminal.confirm(&format!("Destroy {name}, and the data in it?")).await {
            return Err(Problem::refused(
                format!("{name} was not destroyed"),
                "pass --yes to destroy it without being asked",
            ));
        }
        engine.observer = Box::new(Progress::after_plan(terminal.clone()));
    }
    let engine = app.interruptible(engine)?;
    Ok(terminal.reported(&name, "Destroyed", engine.destroy(Selection::all()).await?))
}

/// A stack that was never deployed has nothing to undo, and CI asks that after any failure.
async fn existing(app: &App) -> Result<Result<Engine, Outcome>, Problem> {
    let site = app.site().await?;
    if let Some(key) = app.find_stack(&site).await? {
        return Ok(Ok(app.engine_of(&site, &key).await??));
    }
    let report = Report { notes: vec![format!("Nothing to do: {}.", app.absence(&site))], ..Report::default() };
    Ok(Err(app.terminal.reported(&app.stack_name().unwrap_or_default(), "", report)))
}
