//! `bootstrap`: makes a bucket for shared state.

use backstay_engine::provider::Cloud;
use backstay_providers::client::Client;
use backstay_providers::{Aws, state_bucket};
use clap::Args;
use serde::Serialize;

use crate::app::App;
use crate::exit::{Outcome, Problem};

#[derive(Args)]
pub struct BootstrapArgs {
    /// Its name [default: the one in --state, else backstay-state-ACCOUNT-REGION]
    #[arg(long, value_name = "NAME")]
    bucket: Option<String>,
}

pub async fn run(app: &App, args: &BootstrapArgs) -> Result<Outcome, Problem> {
    let config = if app.local { app.site().await?.config } else { app.aws_config().await? };
    let aws = Aws::connect(&config).await?;
    let configured = app.settings.state.as_deref().and_then(|state| state.strip_prefix("s3://")?.split('/').next());
    let bucket = args
        .bucket
        .as_deref()
        .or(configured)
        .map_or_else(|| state_bucket::default_bucket(aws.environment()), str::to_owned);
    let created = state_bucket::bootstrap(&Client::new(&config), aws.environment(), &bucket).await?;
    let state = app.settings.state.clone().filter(|_| configured == Some(&bucket));
    let (state, found) = (state.unwrap_or(format!("s3://{bucket}")), if created { "Made" } else { "Found" });
    let advice = format!(
        "{found} the bucket {bucket}: private, encrypted and versioned. Pass it as --state, or set `state` in backstay.toml."
    );
    app.terminal.say(&app.terminal.plain(&advice));
    Ok(Outcome::done(app.terminal.plain(&state), Document { bucket, state, created }))
}

#[derive(Serialize)]
struct Document {
    bucket: String,
    state: String,
    created: bool,
}
