//! `state forget`.

use backstay_engine::command;
use clap::Args;
use serde::Serialize;

use crate::app::App;
use crate::commands::together::engine;
use crate::exit::{Outcome, Problem};

#[derive(Args)]
pub struct ForgetArgs {
    /// Logical ids
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
}

pub async fn run(app: &App, ForgetArgs { ids }: &ForgetArgs) -> Result<Outcome, Problem> {
    let engine = engine(app).await?;
    command::forget(&engine, ids).await?;
    let text =
        format!("Forgot {}. Nothing was deleted; a deploy that still declares it creates it anew.", ids.join(", "));
    Ok(Outcome::done(app.terminal.plain(&text), Document { stack: &engine.stack_name, forgotten: ids }))
}

#[derive(Serialize)]
struct Document<'a> {
    stack: &'a str,
    forgotten: &'a [String],
}
