//! Hands a stack to CloudFormation.

use std::fmt::Write;

use backstay_engine::command::{HandOver, hand_over, plan_hand_over};
use backstay_engine::provider::Failure;
use backstay_engine::session::{Error, RunFailure};
use backstay_engine::value::Diagnostic;
use backstay_providers::assets::Assets;
use backstay_providers::{SdkConfig, client, cloudformation};
use serde_json::{Value, json};

use crate::app::App;
use crate::exit::{Outcome, Problem};

pub async fn export(app: &App, dry_run: bool) -> Result<Outcome, Problem> {
    let (site, key) = app.stack().await?;
    let (engine, name) = (app.engine_of(&site, &key).await??, &key.name);
    if engine.state().await?.is_vacant() {
        let text = format!("The state has nothing of {name} to hand over.");
        return Ok(Outcome::done(app.terminal.plain(&text), document(name, &HandOver::default(), dry_run)));
    }
    let config = client::in_region(&site.config, &key.region);
    let stack = if dry_run {
        let stack = plan_hand_over(&engine).await?;
        cloudformation::check_receivable(&config, name, &stack).await?;
        stack
    } else {
        let engine = app.for_writing(&site, engine)?;
        hand_over(&engine, async |stack| Box::pin(give(app, &config, &app.assets(&engine), name, stack)).await).await?
    };
    Ok(Outcome::done(text(app, name, &stack, dry_run), document(name, &stack, dry_run)))
}

async fn give(app: &App, config: &SdkConfig, assets: &Assets, name: &str, stack: &HandOver) -> Result<(), Error> {
    let unsettled =
        |hint: &'static str| move |failure: Failure| Error::from(RunFailure::unsettled(failure.message, hint));
    let checked = cloudformation::check_receivable(config, name, stack).await;
    if !checked.map_err(|failure| Diagnostic::general(failure.message))? {
        app.terminal.say(&app.terminal.plain(&format!("Waiting for CloudFormation to import {name}.")));
        let hint = "the state still has every resource: put that right, and run this again";
        cloudformation::import(config, assets, name, stack).await.map_err(unsettled(hint))?;
    }
    let hint = "CloudFormation and the state both have the resources: deploy with neither, and run this again";
    cloudformation::complete(config, assets, name, stack).await.map_err(unsettled(hint))
}

fn text(app: &App, name: &str, stack: &HandOver, dry_run: bool) -> String {
    let mut text = String::new();
    for (id, handed) in &stack.resources {
        let identifier: Vec<_> = handed.identifier.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let _ = writeln!(text, "  < {id}  {}  {}", handed.type_name, identifier.join(" "));
    }
    let _ = if dry_run {
        writeln!(text, "Would hand {name} to CloudFormation. Nothing was changed.")
    } else {
        writeln!(text, "CloudFormation has {name}, and the state has let go of it.")
    };
    let lines = text.lines().chain(stack.notes.iter().map(String::as_str));
    lines.map(|line| app.terminal.plain(line)).collect::<Vec<_>>().join("\n")
}

fn document(name: &str, stack: &HandOver, dry_run: bool) -> Value {
    let resources = stack.resources.iter();
    let resources = resources.map(|(id, it)| json!({"id": id, "type": it.type_name, "identifier": it.identifier}));
    json!({
        "stack": name,
        "dryRun": dry_run,
        "resources": resources.collect::<Vec<_>>(),
        "template": (!stack.resources.is_empty()).then(|| cloudformation::handed_template(stack)),
        "notes": stack.notes,
    })
}
