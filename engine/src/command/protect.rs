//! `protect` and `unprotect`.

use backstay_journal::{Event, Generation};

use super::{committed, require_deployed};
use crate::run::lock;
use crate::session::{Engine, Error, Refusal};

/// Protects the resources from deletion and replacement, or with none named, the stack from `destroy`.
pub async fn protect(engine: &Engine, logical_ids: &[String], on: bool) -> Result<(), Error> {
    lock::hold_alone(engine, async |run| {
        let generations: Vec<Option<Generation>> = run.state(|state| {
            require_deployed(state)?;
            logical_ids.iter().map(|id| Ok(Some(committed(state, id)?.generation))).collect::<Result<_, Refusal>>()
        })?;
        let mut subjects = generations.into_iter().chain(logical_ids.is_empty().then_some(None));
        Ok(subjects.try_for_each(|generation| run.write(Event::Protected { generation, on }))?)
    })
    .await
}
