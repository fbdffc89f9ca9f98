//! `state list`.

use crate::app::App;
use crate::exit::{Outcome, Problem};
use crate::render;

pub async fn run(app: &App) -> Result<Outcome, Problem> {
    let backend = app.site().await?.backend;
    let keys = backend.stacks(None).await?;
    let states = futures::future::join_all(keys.iter().map(|key| backend.state(key))).await;
    Ok(render::stacks(&app.terminal, &keys.into_iter().zip(states.into_iter().map(Result::ok)).collect::<Vec<_>>()))
}
