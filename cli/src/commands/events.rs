//! `events`: lists the steps of a run.

use backstay_journal::history::{self, Entry};
use clap::Args;

use crate::app::App;
use crate::exit::{Outcome, Problem};
use crate::render;

#[derive(Args)]
pub struct EventsArgs {
    /// Of the run that made this revision
    #[arg(long, value_name = "N", conflicts_with = "all")]
    revision: Option<u64>,
    /// Of every run that is kept
    #[arg(long)]
    all: bool,
}

/// Those of the last run, of the run that made `revision`, or all that are kept.
pub async fn run(app: &App, &EventsArgs { revision, all }: &EventsArgs) -> Result<Outcome, Problem> {
    let (site, key) = app.stack().await?;
    let since = if all { 0 } else { revision.unwrap_or(site.state(&key).await?.committed.number) };
    let segments = history::read_since(&*site.backend.store(&key), since).await?;
    let runs = history::entries(&segments)?;
    let start = |run: Option<&Entry>| run.map(|run| run.sequence);
    let wanted = match revision {
        None if all => 0..u64::MAX,
        None => start(runs.last()).unwrap_or(0)..u64::MAX,
        Some(revision) => {
            let missing = || {
                Problem::refused(
                    format!("the journal has no run that made revision {revision}"),
                    "`backstay history` lists the runs",
                )
            };
            let index = runs.iter().position(|run| run.revision == Some(revision)).ok_or_else(missing)?;
            runs[index].sequence..start(runs.get(index + 1)).unwrap_or(u64::MAX)
        }
    };
    let mut records = Vec::new();
    backstay_journal::replay(&segments, |record, _| {
        records.extend(wanted.contains(&record.seq).then(|| record.clone()));
    })?;
    Ok(render::events(&app.terminal, &key.name, &backstay_journal::timeline::as_worked(records)))
}
