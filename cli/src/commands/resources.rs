//! `resources`: prints a stack's resources.

use super::together::selected;
use crate::app::App;
use crate::args::Every;
use crate::exit::{Outcome, Problem};
use crate::render;

pub async fn run(app: &App, every: &Every) -> Result<Outcome, Problem> {
    selected(app, every, async |site, key| Ok(render::resources(&app.terminal, &key.name, &site.state(key).await?)))
        .await
}
