//! `state rekey`.

use backstay_engine::command::{self, Rekeyed};
use clap::Args;
use serde::Serialize;

use crate::app::App;
use crate::commands::together::engine;
use crate::exit::{Outcome, Problem};
use crate::input;

#[derive(Args)]
pub struct RekeyArgs {
    /// The key is gone for good: start another. What only the old one opened stays unreadable
    #[arg(long)]
    lost: bool,
    /// Give the deployed value of a NoEcho parameter again, so that its readers are not rewritten. It cannot be checked
    #[arg(short = 'p', long = "parameter", value_name = "KEY=VALUE")]
    parameters: Vec<String>,
}

pub async fn run(app: &App, args: &RekeyArgs) -> Result<Outcome, Problem> {
    app.vault.recall(input::pairs("-p", &args.parameters)?);
    let engine = engine(app).await?;
    let stack = &engine.stack_name;
    let Rekeyed { has_key, kept_by, unreadable } = command::rekey(&engine, args.lost).await?;
    let mut lines = vec![match &kept_by {
        Some(key) => format!("The key of {stack} is kept by {key}. No resource was changed."),
        None if has_key => format!("The key of {stack} is in this machine's key file. No resource was changed."),
        None => format!("{stack} has no secrets, and needs no key."),
    }];
    if !unreadable.is_empty() {
        lines.push(format!(
            "The secrets of {} cannot be read. Give their deployed values with `backstay state rekey -p NAME=VALUE`, \
            or a deploy will ask before it overwrites them.",
            unreadable.join(", ")
        ));
    }
    Ok(Outcome::done(app.terminal.plain(&lines.join("\n")), Document { stack, kms_key: kept_by, unreadable }))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    stack: &'a str,
    kms_key: Option<String>,
    unreadable: Vec<String>,
}
