//! `state verify`.

use backstay_journal::history;
use serde::Serialize;

use crate::app::App;
use crate::exit::{Outcome, Problem};

pub async fn run(app: &App) -> Result<Outcome, Problem> {
    let (site, key) = app.stack().await?;
    let (state, records) = history::verify(&*site.backend.store(&key)).await?;
    let ending = if state.run.is_some() { " It ends in a run that has not committed." } else { "" };
    let revision = state.committed.number;
    let text = format!("The journal of {} is sound: {records} records, up to revision {revision}.{ending}", key.name);
    Ok(Outcome::done(text, Document { stack: &key.name, records, revision }))
}

#[derive(Serialize)]
struct Document<'a> {
    stack: &'a str,
    records: usize,
    revision: u64,
}
