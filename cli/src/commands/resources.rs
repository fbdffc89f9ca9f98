//! `resources`: prints a stack's resources.

use super::together::selected;
use crate::app::App;
use crate::args::Every;
use crate::exit::{Outcome, Problem};

pub async fn run(app: &App, every: &Every) -> Result<Outcome, Problem> {
    selected(app, every, async |site, key| Ok(app.terminal.resources(&key.name, &site.state(key).await?))).await
}
