//! `import`: takes existing resources into a stack, by their ids or from another tool.

mod cdkd;
mod cloudformation;

use std::collections::BTreeMap;
use std::fmt::Write;

use backstay_engine::command;
use backstay_engine::live::Known;
use backstay_engine::progress::{Preview, Report};
use backstay_engine::run::{Options, StackRequest};

use super::prepare::{Prepared, prepare};
use crate::app::App;
use crate::args::ImportArgs;
use crate::exit::{Outcome, Problem};
use crate::input;

pub async fn import(app: &App, args: &ImportArgs) -> Result<Outcome, Problem> {
    if let Some(name) = &args.from_cloudformation {
        return Box::pin(cloudformation::import(app, args, name)).await;
    }
    input::pairs("import", &args.resources)?;
    let (site, stacks) = Box::pin(prepare(app, &args.plan())).await?;
    let Ok([mut stack]) = <[Prepared; 1]>::try_from(stacks) else {
        return Err(Problem::usage("an import is for one stack", "choose it with --cdk-stack"));
    };
    let known = match &args.from_cdkd {
        Some(place) => cdkd::read(place, &app.assets(&stack.engine), &stack.engine.cloud.environment().region).await?,
        None => BTreeMap::new(),
    };
    let known = with_given(known, args)?;
    if !args.dry_run {
        stack.engine = app.for_writing(&site, stack.engine)?;
    }
    let report = carry_out(command::import(&stack.engine, stack.input(), known, None), args.dry_run).await?;
    Ok(reported(app, &stack.engine.stack_name, report, args.dry_run))
}

async fn carry_out(request: StackRequest<'_>, dry_run: bool) -> Result<Report, Problem> {
    if !dry_run {
        return Ok(request.run(&Options::default()).await?);
    }
    let Preview { revision, changes, outputs, notes, .. } = request.dry_run(&Options::default()).await?;
    Ok(Report { revision, changes, outputs, notes, ..Report::default() })
}

/// Adds the command line's `ID=PHYSICAL_ID` and `ID.ATTRIBUTE=VALUE` pairs. An id sorts before its attributes.
fn with_given(mut known: BTreeMap<String, Known>, args: &ImportArgs) -> Result<BTreeMap<String, Known>, Problem> {
    for (key, value) in input::pairs("import", &args.resources)? {
        let Some((id, attribute)) = key.split_once('.') else {
            known.insert(key, Known { physical_id: value, ..Known::default() });
            continue;
        };
        let stray =
            || Problem::usage(format!("{key} is of no resource that is imported"), format!("add {id}=PHYSICAL_ID"));
        known.get_mut(id).ok_or_else(stray)?.attributes.insert(attribute.to_owned(), value.into());
    }
    Ok(known)
}

fn reported(app: &App, stack: &str, report: Report, dry_run: bool) -> Outcome {
    let mut listed = String::new();
    for change in &report.changes {
        let _ = writeln!(listed, "  > adopt {}  {}", change.id, change.resource_type);
    }
    listed.lines().for_each(|line| app.terminal.say(&app.terminal.plain(line)));
    app.terminal.reported(stack, if dry_run { "Would import into" } else { "Imported into" }, report)
}
