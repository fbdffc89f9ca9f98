//! `destroy`: deletes the resources of stacks.

use async_trait::async_trait;
use backstay_engine::command;
use backstay_engine::plan::Selection;
use backstay_engine::progress::{Approver, Preview};
use backstay_engine::run::Options;
use backstay_engine::value::Diagnostic;
use clap::Args;

use super::together::{carry_out, engines};
use crate::app::App;
use crate::args::{Consent, Every, Timing};
use crate::exit::{Outcome, Problem};
use crate::project::Choice;

#[derive(Args)]
pub struct DestroyArgs {
    /// Show what would be deleted, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    pub timing: Timing,
    #[command(flatten)]
    every: Every,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(app: &App, args: &DestroyArgs) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let engines = engines(app, &site, Choice::Recorded { all: args.every.all }, args.dry_run).await?;
    let options =
        Options { allow_data_loss: Selection::all(), approver: Some(&Confirmation(app)), ..Options::default() };
    let verb = (!args.dry_run).then_some("Destroyed");
    carry_out(app, &site, engines.iter().map(command::destroy).collect(), &options, verb, args.every.all).await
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
