//! `validate`: checks a template offline.

use super::prepare::load;
use crate::app::App;
use crate::args::SourceArgs;
use crate::document::Document;
use crate::exit::{Outcome, Problem};
use crate::render;

pub async fn run(app: &App, args: &SourceArgs) -> Result<Outcome, Problem> {
    let inputs = load(app, args, None).await?;
    let warnings = inputs.iter().flat_map(|input| &input.warnings);
    let warnings: Vec<_> = warnings.map(render::diagnostic_document).collect();
    let lines: Vec<_> = inputs.iter().map(|input| format!("{} is valid.", input.file.display())).collect();
    Ok(Outcome::new(app.terminal.plain(&lines.join("\n")), Document::Validated { valid: true, warnings }))
}
