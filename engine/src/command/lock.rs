//! Holding stacks for the length of a command.

use std::time::Duration;

use backstay_journal::{Decider, Event, Journal, State, fold};
use futures::future::{join_all, select_all, try_join_all};

use super::{Engine, interrupted};
use crate::error::{Error, ErrorKind};
use crate::execute::Run;
use crate::session::Session;

/// After an interrupt, calls in flight get this long. CI runners kill a job ten seconds after they signal it.
const GRACE: Duration = Duration::from_secs(6);

impl Engine {
    /// Runs `work` as the stack's only writer.
    pub(super) async fn locked<T>(&self, work: impl AsyncFnOnce(&Run<'_>) -> Result<T, Error>) -> Result<T, Error> {
        locked(&[self], async |runs| work(&runs[0]).await).await
    }
}

/// Runs `work` as the only writer of all the stacks, of which there is at least one. They share one interrupt.
pub(super) async fn locked<T>(
    engines: &[&Engine],
    work: impl AsyncFnOnce(&[Run<'_>]) -> Result<T, Error>,
) -> Result<T, Error> {
    hold(engines, open(engines).await?, work).await.0
}

/// The same, but stacks that `work` leaves as they are need not be locked. If another command comes between the read
/// and the lock, nothing has been done yet, and `work` starts again.
pub(super) async fn locked_late<T>(
    engines: &[&Engine],
    work: impl AsyncFn(&[Run<'_>]) -> Result<T, Error>,
) -> Result<T, Error> {
    let glances = engines.iter().map(|it| Journal::open_unlocked(&*it.store, &it.actor, it.clock.clone()));
    let journals = tokio::select! {
        biased;
        () = engines[0].interrupt.raised() => return Err(interrupted(&State::default())),
        journals = try_join_all(glances) => journals?,
    };
    if let Some(journals) = journals.into_iter().collect()
        && let (outcome, false) = Box::pin(hold(engines, journals, &work)).await
    {
        return outcome;
    }
    Box::pin(locked(engines, work)).await
}

/// Also says whether a journal was overtaken before it was locked.
async fn hold<T>(
    engines: &[&Engine],
    journals: Vec<Journal>,
    work: impl AsyncFnOnce(&[Run<'_>]) -> Result<T, Error>,
) -> (Result<T, Error>, bool) {
    let runs: Vec<Run<'_>> =
        engines.iter().zip(&journals).map(|(engine, journal)| Run::new(Session::new(engine), journal)).collect();
    let work = async {
        for run in &runs {
            run.session.engine.unseal(&run.state(Clone::clone)).await;
            run.learn_decision(&runs).await?;
        }
        work(&runs).await
    };
    let cut_off = async {
        engines[0].interrupt.raised().await;
        tokio::time::sleep(GRACE).await;
    };
    let outcome = tokio::select! {
        biased;
        _ = select_all(journals.iter().map(|journal| Box::pin(journal.lost()))) => Err(Error::fenced()),
        outcome = Box::pin(work) => outcome,
        () = cut_off => Err(interruption(&runs)),
    };
    let healed = runs.into_iter().try_for_each(|run| run.record_heals());
    // One that has only just been asked for the lock has yet to learn whether it gets it.
    join_all(journals.iter().map(Journal::lock_decided)).await;
    let overtaken = journals.iter().any(Journal::is_overtaken);
    let closed = join_all(journals.into_iter().map(Journal::close)).await.into_iter().collect::<Result<(), _>>();
    let outcome = match (outcome, healed.and(closed)) {
        (Ok(_), Err(error)) => Err(Error::mid_run(&error)),
        (Err(undone), Err(error)) if undone.kind == ErrorKind::RolledBack => {
            Err(Error::mid_run(&error).caused_by(undone.causes))
        }
        (outcome, _) => outcome,
    };
    (outcome, overtaken)
}

/// In the order of their names, so that two commands cannot each hold what the other waits for.
async fn open(engines: &[&Engine]) -> Result<Vec<Journal>, Error> {
    let mut turns: Vec<usize> = (0..engines.len()).collect();
    turns.sort_by_key(|&index| (&engines[index].stack_name, &engines[index].cloud.environment().region));
    let mut journals = Vec::new();
    for index in turns {
        let engine = engines[index];
        let opened = tokio::select! {
            biased;
            () = engine.interrupt.raised() => Err(interrupted(&State::default())),
            journal = Journal::open(&*engine.store, &engine.actor, engine.clock.clone()) => journal.map_err(Error::from),
        };
        match opened {
            Ok(journal) => journals.push((index, journal)),
            Err(error) => {
                join_all(journals.into_iter().map(|(_, journal)| journal.close())).await;
                return Err(error);
            }
        }
    }
    journals.sort_by_key(|(index, _)| *index);
    Ok(journals.into_iter().map(|(_, journal)| journal).collect())
}

/// Says that nothing was changed only if that holds for every stack.
pub(super) fn interruption<'a>(runs: impl IntoIterator<Item = &'a Run<'a>>) -> Error {
    let errors = runs.into_iter().map(|run| run.state(interrupted));
    errors.max_by_key(|error| error.kind == ErrorKind::Unsettled).unwrap_or_else(|| interrupted(&State::default()))
}

impl Run<'_> {
    /// A run that was killed while it committed with other stacks ends as the deciding stack's journal says.
    async fn learn_decision(&self, held: &[Run<'_>]) -> Result<(), Error> {
        let Some(closing) = self.state(|state| state.window().cloned()) else { return Ok(()) };
        let Some(decider) = &closing.decider else { return Ok(()) };
        let at_hand = held.iter().find(|run| run.state(|state| state.stack.as_ref() == Some(&decider.stack)));
        let committed = match at_hand {
            Some(run) => run.state(|state| state.decided.contains(&decider.group)),
            None => self.session.engine.ask(decider).await?,
        };
        self.write_durably(if committed { Event::Committed(closing) } else { Event::Undecided }).await
    }
}

impl Engine {
    async fn ask(&self, decider: &Decider) -> Result<bool, Error> {
        let name = &decider.stack.name;
        let lost = || {
            Error::unsettled(
                format!("the last run committed together with `{name}`, whose state is not here"),
                "put it back",
            )
        };
        let store = self.neighbours.as_ref().ok_or_else(lost)?.store(&decider.stack.region, name);
        let mut state = fold(&store.read().await?)?;
        if !state.decided.contains(&decider.group) {
            // Only once the old run has been fenced there too is it sure never to commit.
            let (writer, segments) = store.lock(&self.actor).await?;
            writer.release().await;
            state = fold(&segments)?;
        }
        state.stack.as_ref().filter(|stack| **stack == decider.stack).ok_or_else(lost)?;
        Ok(state.decided.contains(&decider.group))
    }
}
