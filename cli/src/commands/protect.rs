//! `protect` and `unprotect`.

use backstay_engine::command;
use clap::Args;
use serde::Serialize;

use super::together::engine;
use crate::app::App;
use crate::exit::{Outcome, Problem};

#[derive(Args)]
pub struct ProtectArgs {
    /// Logical ids
    #[arg(value_name = "ID")]
    ids: Vec<String>,
}

pub async fn run(app: &App, ProtectArgs { ids }: &ProtectArgs, on: bool) -> Result<Outcome, Problem> {
    let engine = engine(app).await?;
    command::protect(&engine, ids, on).await?;
    let what = if ids.is_empty() { format!("the stack {}", engine.stack_name) } else { ids.join(", ") };
    let text = format!("{} {what}.", if on { "Protected" } else { "Lifted the protection of" });
    Ok(Outcome::done(app.terminal.plain(&text), Document { stack: &engine.stack_name, ids, protected: on }))
}

#[derive(Serialize)]
struct Document<'a> {
    stack: &'a str,
    ids: &'a [String],
    protected: bool,
}
