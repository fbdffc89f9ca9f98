//! `state list`.

use crate::app::App;
use crate::exit::{Outcome, Problem};

pub async fn run(app: &App) -> Result<Outcome, Problem> {
    let backend = app.site().await?.backend;
    let keys = backend.stacks(None).await?;
    let states = futures::future::join_all(keys.iter().map(|key| backend.state(key))).await;
    Ok(app.terminal.stacks(&keys.into_iter().zip(states.into_iter().map(Result::ok)).collect::<Vec<_>>()))
}
