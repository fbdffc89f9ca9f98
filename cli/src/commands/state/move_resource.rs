//! `state move`.

use backstay_engine::command;
use backstay_engine::plan::Move;
use backstay_engine::run::Options;
use clap::Args;

use crate::app::App;
use crate::commands::together::engine;
use crate::exit::{Outcome, Problem};
use crate::render;

#[derive(Args)]
pub struct MoveArgs {
    /// Its logical id in the state
    old: String,
    /// Its logical id in the template
    new: String,
}

pub async fn run(app: &App, MoveArgs { old, new }: &MoveArgs) -> Result<Outcome, Problem> {
    let engine = engine(app).await?;
    let ids = Move { from: old.clone(), to: new.clone() };
    let mut report = command::move_resource(&engine, ids).run(&Options::default()).await?;
    report.notes.push(format!("Rename {old} to {new} in the template too, before the next deploy."));
    Ok(render::reported(&app.terminal, &engine.stack_name, "Changed", report))
}
