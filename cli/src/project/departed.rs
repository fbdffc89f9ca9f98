//! The stacks that an app had, and has no more. No deploy removes them.

use backstay_engine::value::{Diagnostic, Span};
use backstay_journal::Origin;

use super::select::{self, Entry};
use crate::app::{App, Site};
use crate::exit::Problem;
use crate::input::cdk::CdkStack;

/// `stack` is any stack of the app, and `origin` is its own.
pub async fn name_departed(app: &App, site: &Site, stack: &CdkStack, origin: &Origin) {
    let warn = |message: String| Diagnostic::warning(&Span::default(), message);
    match departed(app, site, stack, origin).await {
        Ok(entries) => {
            for Entry { key, .. } in entries {
                let hint = format!("`backstay destroy --stack-name {} --region {}` removes it", key.name, key.region);
                app.terminal.diagnose(&warn(format!("{key} is deployed, but is not in the app")).with_hint(hint));
            }
        }
        Err(problem) => {
            let reason = problem.diagnostics.first().map(|it| it.message.as_str()).unwrap_or_default();
            app.terminal.diagnose(&warn(format!("cannot tell whether a stack has left the app: {reason}")));
        }
    }
}

async fn departed(app: &App, site: &Site, stack: &CdkStack, origin: &Origin) -> Result<Vec<Entry>, Problem> {
    let backend = site.backend.detached();
    let mut keys = backend.keys(None).await?;
    keys.retain(|key| key.name != stack.name && !stack.app_stacks.contains(&key.name));
    let mut entries = select::read(&backend, keys).await?;
    let holds_state = super::holds_state(app, site, &fs_err::canonicalize(".")?, false);
    let was_in_app = |old: &Origin| old.source.is(&origin.source) && old.environment == origin.environment;
    entries.retain(|entry| entry.is_living && entry.origin.as_ref().map_or(holds_state, was_in_app));
    Ok(entries)
}
