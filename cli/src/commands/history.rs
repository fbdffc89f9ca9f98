//! `history`: lists a stack's runs.

use backstay_journal::history;

use crate::app::App;
use crate::exit::{Outcome, Problem};
use crate::render;

pub async fn run(app: &App) -> Result<Outcome, Problem> {
    let (site, key) = app.stack().await?;
    let (state, store) = (site.state(&key), site.backend.store(&key));
    let (state, segments) = tokio::join!(state, history::read_all(&*store));
    state?;
    Ok(render::history(&key.name, &history::entries(&segments?)?))
}
