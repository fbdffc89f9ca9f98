//! `validate`, `plan` and `deploy`.

use std::collections::BTreeMap;
use std::path::Path;

use backstay_engine::{DeployOptions, Finish, SavedPlan, TemplateInput};
use backstay_providers::client::{self, Client};
use serde_json::json;

use crate::app::App;
use crate::args::{DeployArgs, PlanArgs};
use crate::exit::{Exit, Outcome, Problem};
use crate::gate::Verifier;
use crate::input::{self, Input};

/// AWS allows 50 on a resource, and four are backstay's own.
const MOST_TAGS: usize = 46;

pub fn validate(app: &App, path: Option<&Path>) -> Result<Outcome, Problem> {
    let input = load(app, path)?;
    let warnings: Vec<_> = input.warnings.iter().map(|warning| app.terminal.diagnostic_json(warning)).collect();
    let text = app.terminal.plain(&format!("{} is valid.", input.file.display()));
    Ok(Outcome::done(text, json!({"valid": true, "warnings": warnings})))
}

pub async fn plan(app: &App, args: &PlanArgs, out: Option<&Path>) -> Result<Outcome, Problem> {
    let input = load(app, args.path.as_deref())?;
    let (wanted, name) = (wanted(app, args, &input)?, stack_name(app, &input)?);
    let engine = app.engine_for(&app.site().await?, name).await?;
    let (preview, saved) = engine.plan_to_save(&wanted, &args.replace.selection()).await?;
    if let Some(out) = out {
        fs_err::write(out, saved.encode())?;
        app.terminal
            .say(&app.terminal.plain(&format!("Saved. `backstay deploy --plan {}` applies it.", out.display())));
    }
    let exit = if args.exit_code && !preview.is_empty() { Exit::Differences } else { Exit::Done };
    Ok(Outcome { exit, ..app.terminal.planned(&engine.stack_name, &preview) })
}

/// What a deploy starts from.
enum Origin<'a> {
    Template(TemplateInput<'a>),
    Saved(Box<SavedPlan>),
}

pub async fn deploy(app: &App, args: &DeployArgs) -> Result<Outcome, Problem> {
    let input;
    let (name, origin) = if let Some(file) = &args.saved {
        let saved = SavedPlan::decode(&file.display().to_string(), &fs_err::read(file)?)?;
        app.vault.recall(input::pairs("-p", &args.plan.parameters)?);
        let name = crate::args::stack_name(app.settings.stack_name.as_ref().unwrap_or(&saved.stack.name));
        (name.map_err(|rule| Problem::refused("the saved plan names no stack", rule))?, Origin::Saved(Box::new(saved)))
    } else {
        input = load(app, args.plan.path.as_deref())?;
        (stack_name(app, &input)?, Origin::Template(wanted(app, &args.plan, &input)?))
    };
    let mut site = app.site().await?;
    if let (Origin::Saved(saved), None) = (&origin, site.config.region()) {
        site.config = client::in_region(&site.config, &saved.stack.region);
    }
    let engine = app.for_writing(&site, app.engine_for(&site, name).await?)?;
    let checks = &args.checks;
    let verifier =
        Verifier { checks, client: Client::new(&site.config), vault: app.vault.clone(), terminal: &app.terminal };
    let options = DeployOptions {
        allow_data_loss: args.plan.consent.selection(),
        replace: args.plan.replace.selection(),
        no_rollback: args.no_rollback,
        finish: match (args.no_commit, checks.verify.is_some() || checks.bake.is_some()) {
            (true, _) => Finish::Wait,
            (false, true) => Finish::Check(&verifier),
            (false, false) => Finish::Commit,
        },
        within: None,
    };
    let report = match &origin {
        Origin::Template(wanted) => engine.deploy(wanted, &options).await?,
        Origin::Saved(saved) => engine.deploy_saved(saved, options).await?,
    };
    Ok(app.terminal.reported(&engine.stack_name, "Deployed", report))
}

fn load(app: &App, path: Option<&Path>) -> Result<Input, Problem> {
    let input = Input::load(path.or(app.settings.template.as_deref()).unwrap_or(Path::new(".")))?;
    for warning in &input.warnings {
        app.terminal.diagnose(warning);
    }
    Ok(input)
}

fn stack_name(app: &App, input: &Input) -> Result<String, Problem> {
    match (&app.settings.stack_name, &app.settings.unchosen[..]) {
        (Some(name), _) => Ok(name.clone()),
        (None, unchosen) if unchosen.is_empty() || app.local => input.default_stack_name(),
        (None, unchosen) => Err(Problem::usage(
            "backstay.toml has environments, and none is chosen",
            format!("pass --env with one of: {}", unchosen.join(", ")),
        )),
    }
}

fn wanted<'a>(app: &App, args: &PlanArgs, input: &'a Input) -> Result<TemplateInput<'a>, Problem> {
    let over =
        |file: &BTreeMap<String, String>, flags| file.clone().into_iter().chain(flags).collect::<BTreeMap<_, _>>();
    let parameters = over(&app.settings.parameters, input::pairs("-p", &args.parameters)?);
    let tags = over(&app.settings.tags, input::pairs("--tag", &args.tags)?);
    let is_reserved = |key: &&String| ["aws:", "backstay:"].iter().any(|prefix| key.to_lowercase().starts_with(prefix));
    if let Some(key) = tags.keys().find(is_reserved) {
        return Err(Problem::usage(
            format!("the tag `{key}` has a reserved prefix"),
            "choose a key that starts with neither aws: nor backstay:",
        ));
    }
    if tags.len() > MOST_TAGS {
        return Err(Problem::usage(format!("the stack has {} tags", tags.len()), format!("use at most {MOST_TAGS}")));
    }
    Ok(TemplateInput { template: &input.template, parameters, tags })
}
