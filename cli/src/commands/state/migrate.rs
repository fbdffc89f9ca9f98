//! `state migrate`.

use backstay_engine::command;
use backstay_journal::upkeep::Place;
use clap::Args;
use serde::Serialize;

use crate::actor;
use crate::app::App;
use crate::backend::{Account, Backend};
use crate::exit::{Outcome, Problem};

#[derive(Args)]
pub struct MigrateArgs {
    /// Where to keep it from now on
    #[arg(value_name = "PLACE", required_unless_present = "to_flag")]
    to: Option<String>,
    /// The same as PLACE
    #[arg(long = "to", value_name = "PLACE", conflicts_with = "to")]
    to_flag: Option<String>,
}

pub async fn run(app: &App, args: &MigrateArgs) -> Result<Outcome, Problem> {
    let to = args.to.as_deref().or(args.to_flag.as_deref()).unwrap_or_default();
    if app.local {
        return Err(Problem::usage("the state of --local stays with its emulator", "leave out --local"));
    }
    let (site, key) = app.stack_to_change().await?;
    let destination = Backend::open(to, &site.config)?;
    let (from, to) = (site.backend.to_string(), destination.to_string());
    if from == to {
        return Err(Problem::usage(format!("the state is already in {to}"), "name where it is now with --state"));
    }
    let source = Place { store: &*app.store(&site.backend, &key), name: &from };
    let copy = Place { store: &*app.store(&destination, &key), name: &to };
    let neighbours = Account { backend: site.backend.clone(), account: key.account.clone() };
    command::migrate(&neighbours, &source, &copy, &actor::current(), jiff::Timestamp::now()).await?;
    let text =
        app.terminal.plain(&format!("Moved the state of {} to {to}. Pass that as --state from now on.", key.name));
    Ok(Outcome::done(text, Document { stack: &key.name, from: &from, to: &to }))
}

#[derive(Serialize)]
struct Document<'a> {
    stack: &'a str,
    from: &'a str,
    to: &'a str,
}
