//! `rollback`: undoes an unfinished run, or returns to an earlier revision.

use backstay_engine::command::{self, Destination};
use backstay_engine::plan::Selection;
use backstay_engine::run::Options;
use clap::Args;

use super::together::{carry_out, engines, with_fellows};
use crate::app::App;
use crate::args::{Consent, Every, Replace, Timing};
use crate::exit::{Outcome, Problem};
use crate::input;
use crate::project::Choice;

#[derive(Args)]
pub struct RollbackArgs {
    /// Return to a committed revision, from the journal alone
    #[arg(long, value_name = "previous|N", value_parser = destination, conflicts_with_all = ["uncommitted", "orphan", "all"])]
    pub to: Option<Destination>,
    /// Undo a deploy that is waiting to be committed
    #[arg(long)]
    pub uncommitted: bool,
    /// Give the earlier value of a NoEcho parameter again, where the key that sealed it is not at hand
    #[arg(short = 'p', long = "parameter", value_name = "KEY=VALUE")]
    pub parameters: Vec<String>,
    #[command(flatten)]
    pub replace: Replace,
    /// Make no call for this resource, and go on without it. With several stacks, write STACK:ID
    #[arg(long, value_name = "ID", value_delimiter = ',', conflicts_with = "all")]
    pub orphan: Vec<String>,
    /// Always so: the step that failed is undone along with those that succeeded
    #[arg(long)]
    revert_failed: bool,
    #[command(flatten)]
    pub every: Every,
    /// Show what each journaled step would become, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub timing: Timing,
    #[command(flatten)]
    pub consent: Consent,
}

fn destination(text: &str) -> Result<Destination, String> {
    match text {
        "previous" => Ok(Destination::Previous),
        _ => text.parse().map(Destination::Revision).map_err(|_| "write `previous`, or a revision's number".to_owned()),
    }
}

pub async fn run(app: &App, args: &RollbackArgs) -> Result<Outcome, Problem> {
    app.vault.recall(input::pairs("-p", &args.parameters)?);
    let site = app.site().await?;
    let engines = match args.to {
        Some(_) => engines(app, &site, Choice::Recorded { all: false }, args.dry_run).await?,
        None => with_fellows(app, &site, args.every.all, args.dry_run).await?,
    };
    if args.to.is_some() && engines.is_empty() {
        return Err(Problem::refused(app.absence(&site), "check --state and --stack-name"));
    }
    let options = Options {
        allow_data_loss: args.consent.selection(),
        replace: args.replace.selection(),
        orphans: Selection { all: false, named: args.orphan.iter().cloned().collect() },
        ..Options::default()
    };
    let requests = engines.iter().map(|engine| match args.to {
        Some(to) => command::rollback_to(engine, to),
        None => command::rollback(engine, args.uncommitted),
    });
    let verb = (!args.dry_run).then_some("Rolled back");
    carry_out(app, &site, requests.collect(), &options, verb, args.every.all).await
}
