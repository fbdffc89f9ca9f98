//! `commit`: finishes a deploy that waits for it.

use backstay_engine::command;

use super::together::with_fellows;
use crate::app::App;
use crate::exit::{Outcome, Problem};
use crate::render;

pub async fn run(app: &App, all: bool) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let engines = with_fellows(app, &site, all, false).await?;
    if engines.is_empty() && !all {
        return Err(Problem::refused(app.absence(&site), "deploy it first, or check --state"));
    }
    let reports = Box::pin(command::commit(&engines.iter().collect::<Vec<_>>())).await?;
    let each = engines
        .iter()
        .zip(reports)
        .map(|(engine, report)| render::reported(&app.terminal, &engine.stack_name, "Committed", report));
    Ok(Outcome::of_stacks(each.collect(), all))
}
