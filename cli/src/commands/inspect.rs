//! `outputs`, `resources`, `history` and `events`. They take no lock and write nothing.

use backstay_journal::history::{self, Entry};

use crate::app::{App, Site};
use crate::backend::StackKey;
use crate::exit::{Outcome, Problem};

pub async fn outputs(app: &App, site: &Site, key: &StackKey) -> Result<Outcome, Problem> {
    Ok(app.terminal.outputs(&key.name, &site.state(key).await?))
}

pub async fn resources(app: &App, site: &Site, key: &StackKey) -> Result<Outcome, Problem> {
    Ok(app.terminal.resources(&key.name, &site.state(key).await?))
}

pub async fn history(app: &App) -> Result<Outcome, Problem> {
    let (site, key) = app.stack().await?;
    let (state, store) = (site.state(&key), site.backend.store(&key));
    let (state, segments) = tokio::join!(state, history::read_all(&*store));
    state?;
    Ok(app.terminal.history(&key.name, &history::entries(&segments?)?))
}

/// Those of the last run, of the run that made `revision`, or all that are kept.
pub async fn events(app: &App, revision: Option<u64>, all: bool) -> Result<Outcome, Problem> {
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
    Ok(app.terminal.events(&key.name, &backstay_journal::timeline::as_worked(records)))
}
