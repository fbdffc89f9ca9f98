//! `validate`, `plan` and `deploy`.

use std::path::Path;

use backstay_engine::{DeployOptions, Engine, Finish, TemplateInput};
use backstay_journal::Tags;
use serde_json::json;

use crate::app::App;
use crate::args::{DeployArgs, PlanArgs};
use crate::exit::{Exit, Outcome, Problem};
use crate::input::{self, Input};

pub fn validate(app: &App, path: &Path) -> Result<Outcome, Problem> {
    let input = load(app, path)?;
    let warnings: Vec<_> = input.warnings.iter().map(|warning| app.terminal.diagnostic_json(warning)).collect();
    let text = app.terminal.plain(&format!("{} is valid.", input.file.display()));
    Ok(Outcome::done(text, json!({"valid": true, "warnings": warnings})))
}

pub async fn plan(app: &App, args: &PlanArgs) -> Result<Outcome, Problem> {
    let parameters = input::pairs("-p", &args.parameters)?;
    let input = load(app, &args.path)?;
    let engine = engine(app, &input).await?;
    let wanted = TemplateInput { template: &input.template, parameters, tags: Tags::new() };
    let preview = engine.plan(&wanted, &args.replace()).await?;
    let exit = if args.exit_code && !preview.is_empty() { Exit::Differences } else { Exit::Done };
    Ok(Outcome { exit, ..app.terminal.planned(&engine.stack_name, &preview) })
}

pub async fn deploy(app: &App, args: &DeployArgs) -> Result<Outcome, Problem> {
    let parameters = input::pairs("-p", &args.plan.parameters)?;
    let input = load(app, &args.plan.path)?;
    let engine = app.interruptible(engine(app, &input).await?)?;
    let options = DeployOptions {
        allow_data_loss: args.plan.consent.selection(),
        replace: args.plan.replace(),
        no_rollback: args.no_rollback,
        finish: Finish::Commit,
    };
    let wanted = TemplateInput { template: &input.template, parameters, tags: Tags::new() };
    Ok(app.terminal.reported(&engine.stack_name, "Deployed", engine.deploy(&wanted, &options).await?))
}

fn load(app: &App, path: &Path) -> Result<Input, Problem> {
    let input = Input::load(path)?;
    for warning in &input.warnings {
        app.terminal.diagnose(warning);
    }
    Ok(input)
}

async fn engine(app: &App, input: &Input) -> Result<Engine, Problem> {
    let name = app.common.stack_name.clone().map_or_else(|| input.default_stack_name(), Ok)?;
    app.engine_for(&app.site().await?, name).await
}
