//! `state migrate`.

use backstay_engine::command;
use backstay_engine::session::Engine;
use backstay_engine::value::{Diagnostic, Span};
use backstay_journal::upkeep::Place;
use clap::Args;
use serde::Serialize;

use crate::actor;
use crate::app::{App, Site};
use crate::backend::{Account, Backend};
use crate::exit::{Outcome, Problem};
use crate::project::Selected;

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
    let site = Site { backend: destination, ..site };
    if let Err(problem) = share_key(app, &site, &key).await {
        let cause = problem.diagnostics.first().map(|it| it.message.as_str()).unwrap_or_default();
        let warning = Diagnostic::warning(&Span::default(), format!("the stack's key is not shared yet: {cause}"));
        app.terminal.diagnose(
            &warning.with_hint("run `backstay bootstrap`, and then `backstay state rekey` with the key file"),
        );
    }
    let text =
        app.terminal.plain(&format!("Moved the state of {} to {to}. Pass that as --state from now on.", key.name));
    Ok(Outcome::done(text, Document { stack: &key.name, from: &from, to: &to }))
}

/// Whoever can use a bucket's state must be able to open it.
async fn share_key(app: &App, site: &Site, stack: &Selected) -> Result<(), Problem> {
    if site.backend.bucket().is_some() {
        let engine = app.engine_of(site, stack).await??;
        command::rekey(&Engine { store: app.store(&site.backend, stack), actor: actor::current(), ..engine }, false)
            .await?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Document<'a> {
    stack: &'a str,
    from: &'a str,
    to: &'a str,
}
