//! `import`: takes existing resources into a stack, by their ids or from another tool.

mod cdkd;
mod cloudformation;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use backstay_engine::command;
use backstay_engine::live::Known;
use backstay_engine::progress::{Preview, Report};
use backstay_engine::run::{Options, StackRequest};
use clap::Args;

use super::prepare::{Prepared, prepare};
use crate::app::App;
use crate::args::{Paths, PlanArgs, SourceArgs};
use crate::exit::{Outcome, Problem};
use crate::input;
use crate::render;

#[derive(Args)]
pub struct ImportArgs {
    /// A logical id of the template, and what `Ref` gives for the resource that exists; or ID.ATTRIBUTE=VALUE for a custom one
    #[arg(value_name = "ID=PHYSICAL_ID", required_unless_present_any = ["from_cloudformation", "from_cdkd"])]
    pub resources: Vec<String>,
    /// Take over the resources of this CloudFormation stack
    #[arg(long, value_name = "STACK", conflicts_with = "from_cdkd")]
    pub from_cloudformation: Option<String>,
    /// Then set all its resources to Retain, and delete the CloudFormation stack
    #[arg(long, requires = "from_cloudformation")]
    pub retire: bool,
    /// Take over the resources in cdkd's state: a state.json, or its `s3://BUCKET/KEY`
    #[arg(long, value_name = "PLACE")]
    pub from_cdkd: Option<String>,
    /// A template, a folder with one, a CDK app or a cdk.out [default: .]
    #[arg(long, value_name = "PATH")]
    pub template: Option<PathBuf>,
    /// The stack of a CDK app, if it has several
    #[arg(long, value_name = "STACK")]
    pub cdk_stack: Option<String>,
    /// Set a context value of a CDK app
    #[arg(short, long, value_name = "KEY=VALUE")]
    pub context: Vec<String>,
    /// Set a template parameter
    #[arg(short = 'p', long = "parameter", value_name = "KEY=VALUE")]
    pub parameters: Vec<String>,
    /// A tag that the stack has
    #[arg(long = "tag", value_name = "KEY=VALUE")]
    pub tags: Vec<String>,
    #[command(flatten)]
    pub paths: Paths,
    /// Show what would be imported, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl ImportArgs {
    /// The same template, parameters and tags, as `plan` takes them.
    pub fn plan(&self) -> PlanArgs {
        PlanArgs {
            source: SourceArgs {
                path: self.template.clone(),
                stacks: self.cdk_stack.iter().cloned().collect(),
                exclusively: true,
                context: self.context.clone(),
                ..SourceArgs::default()
            },
            parameters: self.parameters.clone(),
            tags: self.tags.clone(),
            paths: self.paths.clone(),
            ..PlanArgs::default()
        }
    }
}

pub async fn run(app: &App, args: &ImportArgs) -> Result<Outcome, Problem> {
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
        stack.engine = app.for_deploying(&site, stack.engine).await?;
    }
    let mut request = command::import(&stack.engine, stack.input(), known, None);
    request.origin = Some(stack.origin.clone());
    let report = if args.dry_run { rehearse(request).await? } else { request.run(&Options::default()).await? };
    Ok(reported(app, &stack.engine.stack_name, report, args.dry_run))
}

async fn rehearse(request: StackRequest<'_>) -> Result<Report, Problem> {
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
    render::reported(&app.terminal, stack, if dry_run { "Would import into" } else { "Imported into" }, report)
}
