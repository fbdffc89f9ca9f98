//! The arguments of `import`.

use std::path::PathBuf;

use clap::Args;

use super::{PlanArgs, SourceArgs};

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
    pub paths: super::paths::Paths,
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
