//! Commands on several stacks at once.

use futures::future::try_join_all;

use crate::app::{App, Site};
use crate::backend::StackKey;
use crate::exit::{Outcome, Problem};

/// For the commands that only read.
pub async fn each(
    app: &App,
    command: impl AsyncFn(&Site, &StackKey) -> Result<Outcome, Problem>,
) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let keys = app.every_stack(&site).await?;
    Ok(Outcome::merge(try_join_all(keys.iter().map(|key| command(&site, key))).await?))
}
