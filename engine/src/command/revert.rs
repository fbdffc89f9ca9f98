//! Returning to a committed revision, from the journal alone. It is a deploy, and makes a new revision.

use std::sync::Arc;

use backstay_journal::{Condition, Event, HandEdits, Object, Revision, RunKind, State, history};
use futures::future::join_all;

use super::deploy::preview;
use super::{DeployOptions, Engine, Report};
use crate::error::{Error, ErrorKind};
use crate::ownership::TOKEN_TAG;
use crate::plan::{Goal, Preview, Selection, reversed};
use crate::retry::patiently;
use crate::session::Session;
use crate::template::Blueprint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// The revision before the last committed one.
    Previous,
    Revision(u64),
}

impl Engine {
    /// What [`revert`](Self::revert) would do. Takes no lock and writes nothing.
    pub async fn plan_revert(&self, to: Destination, replace: &Selection) -> Result<Preview, Error> {
        let (session, mut state) = (Session::new(self), self.state().await?);
        let revision = self.revision(&state, to).await?;
        for object in survivors(&session, &state, &revision).await {
            state.advance(Event::Reclaimed(object), (self.clock)())?;
        }
        preview(&session, &state, self.return_to(&state, &revision, replace)?).await
    }

    pub async fn revert(&self, to: Destination, options: &DeployOptions<'_>) -> Result<Report, Error> {
        self.locked(async |run| {
            run.refuse_in_window()?;
            let state = run.state(Clone::clone);
            let revision = self.revision(&state, to).await?;
            let goal = self.return_to(&state, &revision, &options.replace)?;
            let survivors = survivors(&run.session, &state, &revision).await;
            survivors.iter().try_for_each(|object| run.write(Event::Reclaimed(object.clone())))?;
            let outcome = run.advance(RunKind::Revert, None, goal, options).await;
            if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Refused) {
                survivors.iter().try_for_each(|object| run.write(Event::Forgot { generation: object.generation }))?;
            }
            outcome
        })
        .await
    }

    async fn revision(&self, state: &State, to: Destination) -> Result<Revision, Error> {
        let latest = state.committed.number;
        let number = match to {
            Destination::Previous => latest.saturating_sub(1),
            Destination::Revision(number) => number,
        };
        if !(1..=latest).contains(&number) {
            let message = match to {
                Destination::Previous => format!("there is no revision before revision {latest}"),
                Destination::Revision(_) => format!("there is no revision {number}: the last is {latest}"),
            };
            return Err(Error::refused(
                message,
                "`backstay history` lists the revisions, and `backstay destroy` removes the stack",
            ));
        }
        let segments = history::read_after(&*self.store, number).await?;
        self.refuse_across_hand_over(number, &history::entries(&segments)?)?;
        let gone = || {
            Error::refused(format!("revision {number} is no longer kept"), "`backstay history` lists those that are")
        };
        history::revision_in(&segments, number)?.ok_or_else(gone)
    }

    /// Whatever now holds a name that the revision had is deleted first, as in any rollback.
    fn return_to(&self, state: &State, revision: &Revision, replace: &Selection) -> Result<Goal, Error> {
        let target = revision.target.clone().unwrap_or_default();
        let blueprint = Blueprint::load(&target.blueprint)?;
        if state.stack_protected && blueprint.resources.is_empty() {
            let message = format!("the stack is protected, and revision {} would destroy it", revision.number);
            return Err(Error::refused(message, "`backstay unprotect` lifts the protection"));
        }
        self.vault.name_parameters(&blueprint.parameters);
        self.vault.check_recalled()?;
        Ok(Goal {
            blueprint,
            tags: target.tags.clone(),
            earlier: revision.objects.iter().map(|(id, object)| (id.clone(), object.generation)).collect(),
            returns_to: Some(revision.number),
            replace: Selection { all: true, ..replace.clone() },
            edits: if revision.number + 1 == state.committed.number {
                reversed(&state.committed.edits)
            } else {
                HandEdits::new()
            },
            ..Goal::default()
        })
    }
}

/// The revision's resources that were retained when they left the stack, and still carry its proof of ownership.
/// Taking them back brings their data back too.
async fn survivors(session: &Session<'_>, state: &State, revision: &Revision) -> Vec<Arc<Object>> {
    session.catalog.load(state, revision.objects.values().map(|object| object.resource_type.as_str())).await;
    let held = |old: &Object| {
        let is_same = |now: &Arc<Object>| {
            now.resource_type == old.resource_type && now.physical.identifier == old.physical.identifier
        };
        state.objects.contains_key(&old.generation) || state.objects.values().any(is_same)
    };
    let survivors = revision.objects.values().filter(|old| old.is_usable() && !held(old)).map(|old| async move {
        let (driver, token) = (session.catalog.of(old).ok()?, old.settings.tags.get(TOKEN_TAG)?);
        let found = patiently(|| driver.find(&old.settings, token)).await.ok()?;
        let same = found.into_iter().find(|candidate| candidate.physical.identifier == old.physical.identifier)?;
        // Anyone may have changed it since the stack let go of it, so every setting is written again.
        let partial = Object { condition: Condition::Partial, ..(**old).clone() };
        (same.tags?.get(TOKEN_TAG) == Some(token)).then(|| Arc::new(partial))
    });
    join_all(survivors).await.into_iter().flatten().collect()
}
