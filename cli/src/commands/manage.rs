//! Commands that look after the state and the emulator.

use backstay_engine::command;
use backstay_engine::plan::Move;
use backstay_engine::run::Options;
use backstay_engine::session::Engine;
use backstay_providers::emulator::Emulator;
use serde_json::json;

use crate::app::App;
use crate::args::LocalCommand;
use crate::exit::{Outcome, Problem};

pub async fn protect(app: &App, ids: &[String], on: bool) -> Result<Outcome, Problem> {
    let engine = engine(app).await?;
    command::protect(&engine, ids, on).await?;
    let what = if ids.is_empty() { format!("the stack {}", engine.stack_name) } else { ids.join(", ") };
    let text = format!("{} {what}.", if on { "Protected" } else { "Lifted the protection of" });
    Ok(Outcome::done(app.terminal.plain(&text), json!({"stack": engine.stack_name, "ids": ids, "protected": on})))
}

pub async fn move_resource(app: &App, old: &str, new: &str) -> Result<Outcome, Problem> {
    let engine = engine(app).await?;
    let ids = Move { from: old.to_owned(), to: new.to_owned() };
    let mut report = command::move_resource(&engine, ids).run(&Options::default()).await?;
    report.notes.push(format!("Rename {old} to {new} in the template too, before the next deploy."));
    Ok(app.terminal.reported(&engine.stack_name, "Changed", report))
}

pub async fn forget(app: &App, ids: &[String]) -> Result<Outcome, Problem> {
    let engine = engine(app).await?;
    command::forget(&engine, ids).await?;
    let text =
        format!("Forgot {}. Nothing was deleted; a deploy that still declares it creates it anew.", ids.join(", "));
    Ok(Outcome::done(app.terminal.plain(&text), json!({"stack": engine.stack_name, "forgotten": ids})))
}

pub async fn local(command: &LocalCommand) -> Result<Outcome, Problem> {
    let emulator = Emulator::in_user_cache()?;
    let text = match command {
        LocalCommand::Stop if emulator.stop().await? => {
            "Stopped the emulator. It keeps its contents for the next --local."
        }
        LocalCommand::Stop => "The emulator is not running.",
        LocalCommand::Reset => {
            emulator.reset().await.map(|()| "Stopped the emulator, and forgot its contents and its stacks.")?
        }
    };
    Ok(Outcome::done(text, json!({"running": false})))
}

async fn engine(app: &App) -> Result<Engine, Problem> {
    let (site, key) = app.live_stack().await?;
    app.for_writing(&site, app.engine_of(&site, &key).await??)
}
