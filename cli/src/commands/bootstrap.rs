//! `bootstrap`: makes a bucket for shared state, and the key that goes with it.

use backstay_engine::provider::Cloud;
use backstay_providers::client::Client;
use backstay_providers::{Aws, shared_key, state_bucket};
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
    let client = Client::new(&config);
    let created = state_bucket::bootstrap(&client, aws.environment(), &bucket).await?;
    let state = app.settings.state.clone().filter(|_| configured == Some(&bucket));
    let (state, found) = (state.unwrap_or(format!("s3://{bucket}")), if created { "Made" } else { "Found" });
    let advice = format!(
        "{found} the bucket {bucket}: private, encrypted and versioned. Pass it as --state, or set `state` in backstay.toml."
    );
    app.terminal.say(&app.terminal.plain(&advice));
    let kms_key = if let Some(own) = &app.settings.kms_key {
        own.clone()
    } else {
        let (key, is_new) = shared_key::bootstrap(&client, aws.environment(), &bucket).await?;
        let found = if is_new { "Made" } else { "Found" };
        app.terminal
            .say(&app.terminal.plain(&format!("{found} the key {key}, which guards the secrets in that state.")));
        key
    };
    Ok(Outcome::done(app.terminal.plain(&state), Document { bucket, state, created, kms_key }))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    bucket: String,
    state: String,
    created: bool,
    kms_key: String,
}
