//! `validate`: checks a template offline.

use serde_json::json;

use super::prepare::load;
use crate::app::App;
use crate::args::SourceArgs;
use crate::exit::{Outcome, Problem};

pub async fn run(app: &App, args: &SourceArgs) -> Result<Outcome, Problem> {
    let inputs = load(app, args, None).await?;
    let warnings = inputs.iter().flat_map(|input| &input.warnings);
    let warnings: Vec<_> = warnings.map(|warning| app.terminal.diagnostic_json(warning)).collect();
    let lines: Vec<_> = inputs.iter().map(|input| format!("{} is valid.", input.file.display())).collect();
    Ok(Outcome::done(app.terminal.plain(&lines.join("\n")), json!({"valid": true, "warnings": warnings})))
}
