//! Takes over a CloudFormation stack's resources. Only `--retire` changes that stack itself.

use std::collections::BTreeMap;

use backstay_engine::command;
use backstay_engine::command::{StackTags, TemplateInput};
use backstay_engine::live::drift::Scope;
use backstay_engine::progress::Report;
use backstay_engine::session::Engine;
use backstay_engine::template::Template;
use backstay_providers::cloudformation::{self, Stack};
use backstay_providers::{SdkConfig, client};

use super::{ImportArgs, carry_out, reported, with_given};
use crate::app::App;
use crate::commands::prepare::{Prepared, prepare};
use crate::exit::{Outcome, Problem};
use crate::input;

type Pairs = BTreeMap<String, String>;

pub async fn import(app: &App, args: &ImportArgs, name: &str) -> Result<Outcome, Problem> {
    if args.retire && input::pairs("import", &args.resources)?.keys().any(|key| !key.contains('.')) {
        return Err(Problem::usage("--retire needs the stack's own resources", "leave out the ID=PHYSICAL_ID pairs"));
    }
    if args.template.is_some() || args.cdk_stack.is_some() {
        return Box::pin(with_own_template(app, args, name)).await;
    }
    let parameters = layered(&app.settings.parameters, input::pairs("-p", &args.parameters)?);
    let tags = StackTags { settings: app.settings.tags.clone(), flags: Some(input::pairs("--tag", &args.tags)?) };
    let site = app.site().await?;
    let plain_name = name.split('/').nth(1).unwrap_or(name);
    let engine = app.engine_for(&site, app.stack_name().unwrap_or_else(|| plain_name.to_owned())).await?;
    let Some(source) = Box::pin(read(args, &site.config, &engine, name)).await? else {
        return gone(app, &engine).await;
    };
    let template = Template::parse(&source.name, source.template.as_bytes())?.with_sources(app.sources(&engine));
    let engine = if args.dry_run { engine } else { app.for_writing(&site, engine)? };
    let input = inherit(TemplateInput { template: &template, parameters, tags }, &source)?;
    Box::pin(take(app, args, &site.config, &engine, input, &source)).await
}

async fn with_own_template(app: &App, args: &ImportArgs, name: &str) -> Result<Outcome, Problem> {
    let (site, stacks) = Box::pin(prepare(app, &args.plan())).await?;
    let Ok([mut stack]) = <[Prepared; 1]>::try_from(stacks) else {
        return Err(Problem::usage("an import is for one stack", "choose it with --cdk-stack"));
    };
    let config = client::in_region(&site.config, &stack.engine.cloud.environment().region);
    let Some(source) = Box::pin(read(args, &config, &stack.engine, name)).await? else {
        return gone(app, &stack.engine).await;
    };
    if !args.dry_run {
        stack.engine = app.for_writing(&site, stack.engine)?;
    }
    let input = inherit(stack.input(), &source)?;
    Box::pin(take(app, args, &config, &stack.engine, input, &source)).await
}

/// Nothing, if an earlier run has retired the stack.
async fn read(args: &ImportArgs, config: &SdkConfig, engine: &Engine, name: &str) -> Result<Option<Stack>, Problem> {
    let is_again = args.retire && engine.stack_name == name && !engine.state().await?.is_vacant();
    if is_again && !cloudformation::settle(config, name).await? {
        return Ok(None);
    }
    let source = cloudformation::read(config, name).await?;
    if engine.stack_name != source.name {
        let message = format!("the stack must keep the name `{}`, which its template can read", source.name);
        return Err(Problem::usage(message, format!("pass --stack-name {}", source.name)));
    }
    if args.retire {
        cloudformation::check_retirable(config, &source).await?;
    }
    Ok(Some(source))
}

async fn gone(app: &App, engine: &Engine) -> Result<Outcome, Problem> {
    let notes = vec![format!("CloudFormation has no stack `{}` to retire.", engine.stack_name)];
    let report = Report { revision: engine.state().await?.committed.number, notes, ..Report::default() };
    Ok(reported(app, &engine.stack_name, report, false))
}

/// What the user gives beats what the stack has.
fn inherit<'a>(mut input: TemplateInput<'a>, source: &Stack) -> Result<TemplateInput<'a>, Problem> {
    for (key, value) in &source.parameters {
        if input.template.has_parameter(key) && !input.parameters.contains_key(key) {
            let hidden = format!("CloudFormation does not show the NoEcho parameter `{key}`");
            let value = value.clone().ok_or_else(|| Problem::usage(hidden, format!("give it with -p {key}=VALUE")))?;
            input.parameters.insert(key.clone(), value);
        }
    }
    // They stay as those of flags do, unless the settings have taken them over.
    let mut inherited = source.tags.clone();
    inherited.retain(|key, _| !input.tags.settings.contains_key(key));
    input.tags.flags = Some(layered(&inherited, input.tags.flags.take().unwrap_or_default()));
    Ok(input)
}

async fn take(
    app: &App,
    args: &ImportArgs,
    config: &SdkConfig,
    engine: &Engine,
    input: TemplateInput<'_>,
    source: &Stack,
) -> Result<Outcome, Problem> {
    let (name, known) = (&source.name, with_given(source.resources.clone(), args)?);
    let mut report = carry_out(command::import(engine, input, known, Some(source.id.clone())), args.dry_run).await?;
    if source.protected && !args.dry_run {
        Box::pin(command::protect(engine, &[], true)).await?;
    }
    report.notes.push(if args.retire && !args.dry_run {
        let drift = command::drift(engine, &engine.state().await?, &Scope::default()).await;
        Box::pin(cloudformation::retire(config, &app.assets(engine), source, &drift)).await?;
        format!("CloudFormation's stack `{name}` is deleted, and its resources are kept.")
    } else {
        format!("CloudFormation still has `{name}`. Deleting it there would delete the resources.")
    });
    Ok(reported(app, name, report, args.dry_run))
}

fn layered(under: &Pairs, over: Pairs) -> Pairs {
    under.clone().into_iter().chain(over).collect()
}
