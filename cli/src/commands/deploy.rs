//! `validate`, `plan` and `deploy`.

use std::path::Path;

use backstay_engine::command::SavedPlan;
use backstay_engine::live::drift::Scope;
use backstay_engine::progress::{Preview, Report};
use backstay_engine::run::{Finish, Options, StackRequest};
use backstay_engine::session::Engine;
use backstay_engine::{command, run};
use backstay_providers::client::{self, Client};
use serde_json::json;

use super::outputs_file;
use super::prepare::{Prepared, load, prepare, ready_for_cdk};
use crate::app::{App, Site};
use crate::approval::Approval;
use crate::args::{DeployArgs, PlanArgs, SourceArgs};
use crate::exit::{Exit, Outcome, Problem};
use crate::gate::Verifier;
use crate::input;
use crate::input::cdk::CdkStack;

pub async fn validate(app: &App, args: &SourceArgs) -> Result<Outcome, Problem> {
    let inputs = load(app, args, None).await?;
    let warnings = inputs.iter().flat_map(|input| &input.warnings);
    let warnings: Vec<_> = warnings.map(|warning| app.terminal.diagnostic_json(warning)).collect();
    let lines: Vec<_> = inputs.iter().map(|input| format!("{} is valid.", input.file.display())).collect();
    Ok(Outcome::done(app.terminal.plain(&lines.join("\n")), json!({"valid": true, "warnings": warnings})))
}

pub async fn plan(app: &App, args: &PlanArgs, out: Option<&Path>) -> Result<Outcome, Problem> {
    show_plan(app, args, &plan_options(app, args), out, args.exit_code).await
}

pub async fn dry_run(app: &App, args: &DeployArgs) -> Result<Outcome, Problem> {
    let approval = Approval::new(app, &args.habits);
    let options = Options { approver: Some(&approval), ..plan_options(app, &args.plan) };
    let outcome = show_plan(app, &args.plan, &options, None, true).await?;
    Ok(match outcome.exit {
        Exit::Done if args.habits.fail_on_empty_changeset => outcome.but(no_changes()),
        Exit::Differences if !args.plan.exit_code => Outcome { exit: Exit::Done, ..outcome },
        _ => outcome,
    })
}

async fn show_plan(
    app: &App,
    args: &PlanArgs,
    options: &Options<'_>,
    out: Option<&Path>,
    exit_code: bool,
) -> Result<Outcome, Problem> {
    let (_, stacks) = Box::pin(prepare(app, args)).await?;
    if out.is_some() && (stacks.len() > 1 || stacks.iter().flat_map(|stack| &stack.cdk).any(CdkStack::has_assets)) {
        let message = "a saved plan holds one stack, and none of a CDK app's assets";
        return Err(Problem::usage(message, "keep the cdk.out instead, and deploy that"));
    }
    let mut requests = requests(args, &stacks)?;
    let previews = match out.zip(stacks.first()) {
        Some((out, stack)) => {
            vec![save(app, &stack.engine, command::save_plan(requests.remove(0), options).await?, out).await?]
        }
        None => Box::pin(run::dry_run(&requests, options)).await?,
    };
    let planned = stacks.iter().zip(&previews).map(|(stack, preview)| {
        let exit = if exit_code && !preview.is_empty() { Exit::Differences } else { Exit::Done };
        Outcome { exit, ..app.terminal.planned(&stack.engine.stack_name, preview) }
    });
    Ok(Outcome::of_stacks(planned.collect(), stacks.len() != 1))
}

async fn save(
    app: &App,
    engine: &Engine,
    (preview, saved): (Preview, SavedPlan),
    out: &Path,
) -> Result<Preview, Problem> {
    // The plan is applied without the source, perhaps on another machine.
    engine.cloud.start_publishing(saved.blueprint());
    engine.cloud.all_published().await?;
    crate::private::write(out, saved.encode())?;
    app.terminal.say(&app.terminal.plain(&format!("Saved. `backstay deploy --plan {}` applies it.", out.display())));
    Ok(preview)
}

pub async fn deploy(app: &App, args: &DeployArgs) -> Result<Outcome, Problem> {
    args.habits.outputs_file.as_deref().map_or(Ok(()), outputs_file::check)?;
    let approval = Approval::new(app, &args.habits);
    if let Some(file) = &args.saved {
        return deploy_saved(app, args, file, &approval).await;
    }
    let (site, prepared) = Box::pin(prepare(app, &args.plan)).await?;
    if prepared.is_empty() {
        return Ok(deployed(app, args, &approval, Vec::new()));
    }
    ready_for_cdk(app, &site, &prepared).await?;
    let mut stacks = Vec::new();
    for mut stack in prepared {
        stack.engine = app.for_writing(&site, stack.engine)?;
        stacks.push(stack);
    }
    let region = stacks.first().map(|stack| stack.engine.cloud.environment().region.as_str());
    let verifier = verifier(app, args, &site, region.unwrap_or_default());
    let reports =
        Box::pin(run::run(&requests(&args.plan, &stacks)?, &options(app, args, &verifier, &approval))).await?;
    Ok(deployed(app, args, &approval, stacks.iter().map(|stack| &*stack.engine.stack_name).zip(reports).collect()))
}

async fn deploy_saved(app: &App, args: &DeployArgs, file: &Path, approval: &Approval<'_>) -> Result<Outcome, Problem> {
    let saved = SavedPlan::decode(&file.display().to_string(), &fs_err::read(file)?)?;
    app.vault.recall(input::pairs("-p", &args.plan.parameters)?);
    let name = crate::args::stack_name(app.settings.stack_name.as_ref().unwrap_or(&saved.stack.name));
    let name = name.map_err(|rule| Problem::refused("the saved plan names no stack", rule))?;
    let mut site = app.site().await?;
    if site.config.region().is_none() {
        site.config = client::in_region(&site.config, &saved.stack.region);
        crate::app::check_region(&site.config)?;
    }
    let engine = app.for_writing(&site, app.engine_for(&site, name).await?)?;
    let verifier = verifier(app, args, &site, &engine.cloud.environment().region);
    let report = command::deploy_saved(&engine, &saved).await?.run(&options(app, args, &verifier, approval)).await?;
    Ok(deployed(app, args, approval, vec![(&engine.stack_name, report)]))
}

fn deployed(app: &App, args: &DeployArgs, approval: &Approval<'_>, reports: Vec<(&str, Report)>) -> Outcome {
    let written = args.habits.outputs_file.as_deref().map_or(Ok(()), |file| outputs_file::write(file, &reports));
    let is_empty = reports.iter().all(|(stack, report)| approval.changed_nothing(stack, report.revision));
    let mut each: Vec<_> =
        reports.into_iter().map(|(stack, report)| app.terminal.reported(stack, "Deployed", report)).collect();
    let mut outcome = if each.len() == 1 { each.remove(0) } else { Outcome::merge(each) };
    match (written, &mut outcome.problem) {
        (Err(unwritten), Some(first)) => first.diagnostics.extend(unwritten.diagnostics),
        (Err(unwritten), None) => return outcome.but(unwritten),
        (Ok(()), None) if is_empty && args.habits.fail_on_empty_changeset => return outcome.but(no_changes()),
        (Ok(()), _) => {}
    }
    outcome
}

fn no_changes() -> Problem {
    Problem::refused("there are no changes to deploy", "leave out --fail-on-empty-changeset to count that as success")
}

fn requests<'a>(args: &PlanArgs, stacks: &'a [Prepared]) -> Result<Vec<StackRequest<'a>>, Problem> {
    let names: Vec<&str> = stacks.iter().map(|stack| stack.engine.stack_name.as_str()).collect();
    let moves = crate::args::moves::by_stack(&args.moves, &names)?;
    let request = |stack: &'a Prepared| {
        let moves = moves.get(&stack.engine.stack_name).cloned().unwrap_or_default();
        let mut request = command::deploy(&stack.engine, stack.input(), moves);
        request.after = stack.cdk.as_ref().map(|cdk| cdk.after.clone());
        request.termination_protection = stack.cdk.as_ref().map(|cdk| cdk.settings.termination_protection);
        request
    };
    Ok(stacks.iter().map(request).collect())
}

/// Its alarms are those of `region`.
fn verifier<'a>(app: &'a App, args: &'a DeployArgs, site: &Site, region: &str) -> Verifier<'a> {
    let client = Client::new(&site.config).in_region(region);
    Verifier { checks: &args.checks, client, vault: app.vault.clone(), terminal: &app.terminal }
}

fn plan_options(app: &App, args: &PlanArgs) -> Options<'static> {
    Options {
        allow_data_loss: args.consent.selection(),
        replace: args.replace.selection(),
        adopt: args.adopt.selection(),
        refresh: args.refresh.then(|| Scope { ignore: app.settings.ignore.clone(), ..Scope::default() }),
        ..Options::default()
    }
}

fn options<'a>(app: &App, args: &DeployArgs, verifier: &'a Verifier<'_>, approval: &'a Approval<'_>) -> Options<'a> {
    Options {
        approver: Some(approval),
        no_rollback: args.no_rollback,
        no_wait: args.no_wait,
        finish: match (args.no_commit, args.checks.verify.is_some() || args.checks.bake.is_some()) {
            (true, _) => Finish::Wait,
            (false, true) => Finish::Check(verifier),
            (false, false) => Finish::Commit,
        },
        ..plan_options(app, &args.plan)
    }
}
