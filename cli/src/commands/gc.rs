//! `gc`: discards the history of old revisions.

use std::collections::BTreeSet;

use async_trait::async_trait;
use backstay_engine::command::{self, AssetStore, Collected};
use backstay_engine::session::Refusal;
use backstay_providers::assets;
use clap::Args;
use serde::Serialize;

use crate::actor;
use crate::app::{App, Site};
use crate::backend::StackKey;
use crate::exit::{Outcome, Problem};

const REVISIONS_KEPT: u64 = 50;

#[derive(Args)]
pub struct GcArgs {
    /// How many revisions to keep [default: `keep_revisions` in backstay.toml, else 50]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    keep: Option<u64>,
}

pub async fn run(app: &App, args: &GcArgs) -> Result<Outcome, Problem> {
    let (site, key) = app.stack_to_change().await?;
    let keep = args.keep.or(app.settings.keep_revisions).unwrap_or(REVISIONS_KEPT).max(1);
    let store = app.store(&site.backend, &key);
    let published = Published { app, site: &site, key: &key };
    let Collected { segments: discarded, assets } = command::gc(&*store, &published, &actor::current(), keep).await?;
    let text = format!(
        "Discarded {discarded} journal files and {assets} assets of {}. At least the last {keep} revisions are kept.",
        key.name
    );
    Ok(Outcome::done(text, Document { stack: &key.name, discarded, assets, keep }))
}

/// Connects to AWS only if there is something to delete.
struct Published<'a> {
    app: &'a App,
    site: &'a Site,
    key: &'a StackKey,
}

#[async_trait(?Send)]
impl AssetStore for Published<'_> {
    fn named_in(&self, text: &str) -> Vec<String> {
        assets::named_in(text, &self.key.name)
    }

    async fn discard(&self, hashes: &BTreeSet<String>) -> Result<usize, Refusal> {
        let discard = async {
            let engine = self.app.engine_of(self.site, self.key).await??;
            let state = self.site.backend.detached().state(self.key).await?;
            let Some(stack) = &state.stack else { return Ok(0) };
            Ok::<_, Problem>(self.app.assets(&engine).discard(hashes, stack, state.sequence).await?)
        };
        discard.await.map_err(|problem| problem.diagnostics.into())
    }
}

#[derive(Serialize)]
struct Document<'a> {
    stack: &'a str,
    discarded: usize,
    assets: usize,
    keep: u64,
}
