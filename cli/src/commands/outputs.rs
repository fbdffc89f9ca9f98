//! `outputs`: prints a stack's outputs.

use super::together::selected;
use crate::app::App;
use crate::args::Every;
use crate::exit::{Outcome, Problem};
use crate::render;

pub async fn run(app: &App, every: &Every) -> Result<Outcome, Problem> {
    selected(app, every, async |site, key| Ok(render::outputs(&app.terminal, &key.name, &site.state(key).await?))).await
}
