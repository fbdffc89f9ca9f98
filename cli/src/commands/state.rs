//! Commands about the state itself: where it is kept, what it holds, and who holds it.

use std::collections::BTreeSet;

use backstay_engine::provider::Cloud;
use backstay_engine::value::Diagnostic;
use backstay_journal::upkeep::{self, MigrationError, Place};
use backstay_journal::{Error as JournalError, Segment, history};
use backstay_providers::client::Client;
use backstay_providers::{Aws, assets, state_bucket};
use serde_json::json;

use crate::actor;
use crate::app::{App, Site};
use crate::backend::{Backend, StackKey};
use crate::exit::{Exit, Outcome, Problem};

const REVISIONS_KEPT: u64 = 50;

pub async fn bootstrap(app: &App, bucket: Option<&str>) -> Result<Outcome, Problem> {
    let config = if app.local { app.site().await?.config } else { app.aws_config().await? };
    let aws = Aws::connect(&config).await?;
    let configured = app.settings.state.as_deref().and_then(|state| state.strip_prefix("s3://")?.split('/').next());
    let bucket = bucket.or(configured).map_or_else(|| state_bucket::default_bucket(aws.environment()), str::to_owned);
    let created = state_bucket::bootstrap(&Client::new(&config), aws.environment(), &bucket).await?;
    let state = app.settings.state.clone().filter(|_| configured == Some(&bucket));
    let (state, found) = (state.unwrap_or(format!("s3://{bucket}")), if created { "Made" } else { "Found" });
    let advice = format!(
        "{found} the bucket {bucket}: private, encrypted and versioned. Pass it as --state, or set `state` in backstay.toml."
    );
    app.terminal.say(&app.terminal.plain(&advice));
    Ok(Outcome::done(app.terminal.plain(&state), json!({"bucket": bucket, "state": state, "created": created})))
}

pub async fn list(app: &App) -> Result<Outcome, Problem> {
    let backend = app.site().await?.backend;
    let keys = backend.stacks(None).await?;
    let states = futures::future::join_all(keys.iter().map(|key| backend.state(key))).await;
    Ok(app.terminal.stacks(&keys.into_iter().zip(states.into_iter().map(Result::ok)).collect::<Vec<_>>()))
}

pub async fn show(app: &App, id: Option<&str>) -> Result<Outcome, Problem> {
    let (site, key) = app.stack().await?;
    let state = site.state(&key).await?;
    let known = || state.objects.values().map(|object| object.logical_id());
    if let Some(id) = id.filter(|id| !known().any(|known| known == *id)) {
        return Err(Diagnostic::general(format!("the stack has no resource `{id}`"))
            .with_near_miss(id, known())
            .into());
    }
    Ok(app.terminal.state(&key, &state, id))
}

/// Reads every record that is kept, and checks each checkpoint against the records before it.
pub async fn verify(app: &App) -> Result<Outcome, Problem> {
    let (site, key) = app.stack().await?;
    let mut records = 0;
    let state = backstay_journal::replay(&history::read_all(&*site.backend.store(&key)).await?, |_, _| records += 1)?;
    let text =
        format!("The journal of {} is sound: {records} records, up to revision {}.", key.name, state.committed.number);
    Ok(Outcome::done(text, json!({"stack": key.name, "records": records, "revision": state.committed.number})))
}

pub async fn migrate(app: &App, to: &str) -> Result<Outcome, Problem> {
    if app.local {
        return Err(Problem::usage("the state of --local stays with its emulator", "leave out --local"));
    }
    let (site, key) = app.stack().await?;
    let destination = Backend::open(to, &site.config)?;
    let (from, to) = (site.backend.to_string(), destination.to_string());
    if from == to {
        return Err(Problem::usage(format!("the state is already in {to}"), "name where it is now with --state"));
    }
    let (source, copy) = (app.store(&site.backend, &key), app.store(&destination, &key));
    let places = (Place { store: &*source, name: &from }, Place { store: &*copy, name: &to });
    upkeep::migrate(&places.0, &places.1, &actor::current(), jiff::Timestamp::now()).await.map_err(|error| {
        let refuse = |hint: &str| Problem::refused(format!("the state was not moved: {error}"), hint);
        match &error {
            MigrationError::Journal(error) => error.clone().into(),
            MigrationError::Unfinished => refuse("end it first, with `backstay deploy`, `commit` or `rollback`"),
            MigrationError::Occupied => refuse("choose another place"),
            MigrationError::Mismatch => refuse("the source is unchanged; check the destination, and try again"),
        }
    })?;
    let text =
        app.terminal.plain(&format!("Moved the state of {} to {to}. Pass that as --state from now on.", key.name));
    Ok(Outcome::done(text, json!({"stack": key.name, "from": from, "to": to})))
}

pub async fn gc(app: &App, keep: Option<u64>) -> Result<Outcome, Problem> {
    let (site, key) = app.stack().await?;
    let keep = keep.or(app.settings.keep_revisions).unwrap_or(REVISIONS_KEPT).max(1);
    let mut assets = 0;
    let sweep = async |going: &[Segment], kept: &[Segment]| {
        assets = discard_assets(app, &site, &key, going, kept).await?;
        Ok::<_, Problem>(())
    };
    let store = app.store(&site.backend, &key);
    let discarded = upkeep::collect_garbage_with(&*store, &actor::current(), keep, sweep).await?;
    let text = format!(
        "Discarded {discarded} journal files and {assets} assets of {}. At least the last {keep} revisions are kept.",
        key.name
    );
    Ok(Outcome::done(text, json!({"stack": key.name, "discarded": discarded, "assets": assets, "keep": keep})))
}

/// Only what this very journal once named goes, and only if the rest of it has no trace of the same content.
async fn discard_assets(
    app: &App,
    site: &Site,
    key: &StackKey,
    going: &[Segment],
    kept: &[Segment],
) -> Result<usize, Problem> {
    let mut unwanted = BTreeSet::new();
    for segment in going {
        unwanted.extend(assets::named_in(&String::from_utf8_lossy(&segment.bytes), &key.name));
    }
    for segment in kept {
        for hash in assets::hashes(&String::from_utf8_lossy(&segment.bytes)) {
            unwanted.remove(hash);
        }
    }
    // What was handed to CloudFormation goes on using its code and images.
    let is_export = |run: &history::Entry| run.kind == backstay_journal::RunKind::Export;
    if unwanted.is_empty() || history::entries(&[going, kept].concat())?.iter().any(is_export) {
        return Ok(0);
    }
    Ok(app.assets(&app.engine_of(site, key).await??).discard(&unwanted).await?)
}

pub async fn unlock(app: &App) -> Result<Outcome, Problem> {
    let (site, key) = app.stack().await?;
    match upkeep::unlock(&*site.backend.store(&key), &actor::current()).await {
        Err(held @ JournalError::Held { .. }) => {
            let hint = "that process is alive, and a local lock ends only with it: stop the process";
            Err(Problem::new(Exit::Held, Diagnostic::general(held.to_string()).with_hint(hint)))
        }
        Err(error) => Err(error.into()),
        Ok(()) => {
            let text = format!("{} is free. A run that held it can write nothing more, and stops.", key.name);
            Ok(Outcome::done(text, json!({"stack": key.name, "locked": false})))
        }
    }
}
