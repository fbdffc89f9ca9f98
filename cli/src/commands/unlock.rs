//! `unlock`: frees a stack, and stops the run that holds it.

use backstay_engine::value::Diagnostic;
use backstay_journal::{Error as JournalError, upkeep};
use clap::Args;
use serde::Serialize;

use crate::actor;
use crate::app::App;
use crate::args::stack_name;
use crate::exit::{Exit, Outcome, Problem};

#[derive(Args)]
pub struct UnlockArgs {
    /// The stack, in place of --stack-name
    #[arg(value_parser = stack_name)]
    pub stack: Option<String>,
}

pub async fn run(app: &App) -> Result<Outcome, Problem> {
    let (site, key) = app.stack_to_change().await?;
    match upkeep::unlock(&*site.backend.writable(&key), &actor::current()).await {
        Err(held @ JournalError::Held { .. }) => {
            let hint = "that process is alive, and a local lock ends only with it: stop the process";
            Err(Problem::new(Exit::Held, Diagnostic::general(held.to_string()).with_hint(hint)))
        }
        Err(error) => Err(error.into()),
        Ok(()) => {
            let text = format!("{} is free. A run that held it can write nothing more, and stops.", key.name);
            Ok(Outcome::done(text, Document { stack: &key.name, locked: false }))
        }
    }
}

#[derive(Serialize)]
struct Document<'a> {
    stack: &'a str,
    locked: bool,
}
