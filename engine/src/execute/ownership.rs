//! What a job does when its object is no longer there, or no longer the stack's.

use std::sync::Arc;

use backstay_journal::{Condition, Disposal, Event, Object};
use futures::future::join_all;

use super::job::Job;
use super::{Run, Stop};
use crate::plan::Plan;
use crate::progress::{Change, LeftAlone};
use crate::provider::ownership::Stranger;
use crate::provider::{Failure, Signal};
use crate::session::retry::Circumstances;
use crate::session::{Driver, Ownership, Proof, unreadable};
use crate::value::Diagnostic;
use crate::value::marker::mask_identifier;

impl Run<'_> {
    pub(super) async fn ownership(&self, driver: &Driver, object: &Object) -> Ownership {
        let hosts = self.state(|state| self.session.hosts(state, object));
        self.session.ownership(driver, object, &hosts).await
    }

    /// For a call that is about to be made, or made again. `None` if the resource is gone, or another has its name.
    pub(super) async fn proof(&self, driver: &Driver, object: &Object) -> Result<Option<Proof>, Failure> {
        match self.ownership(driver, object).await {
            Ownership::Ours(proof) => Ok(Some(proof)),
            Ownership::Foreign(_) | Ownership::Gone => Ok(None),
            Ownership::Unknown(failure) => Err(Failure::rejected(failure.kind, unreadable(object, &failure).message)),
        }
    }
}

/// Once the stack has let go of a retained resource, nothing says whose it is. So what lies on it is asked about first.
pub(super) async fn check_before_release(run: &Run<'_>, plan: &Plan) -> Vec<Stop> {
    let is_released = |host: &Arc<Object>| plan.disposals.get(&host.generation) == Some(&Disposal::Release);
    let doomed = plan.disposals.iter().filter(|(_, disposal)| disposal.deletes());
    let guests = doomed.filter_map(|(generation, _)| run.object(*generation)).filter(|object| {
        object.condition == Condition::Whole
            && run.state(|state| run.session.hosts(state, object).iter().any(is_released))
    });
    let checks = guests.map(async |guest| {
        let job = Job::new(run, run.session.catalog.of(&guest)?, Circumstances::default(), &Signal::default());
        match run.ownership(&job.driver, &guest).await {
            Ownership::Foreign(stranger) => job.leave_alone(&guest, &stranger),
            Ownership::Unknown(failure) => Err(unreadable(&guest, &failure).into()),
            Ownership::Ours(_) | Ownership::Gone => Ok(()),
        }
    });
    join_all(checks).await.into_iter().filter_map(Result::err).collect()
}

impl Job<'_> {
    /// Whether the resource is sure not to exist any more.
    pub async fn is_lost(&self, object: &Object) -> bool {
        matches!(self.driver.is_absent(object).await, Ok(true))
            || matches!(self.run.ownership(&self.driver, object).await, Ownership::Foreign(_))
    }

    /// Ends the delete of an object that a stranger has taken the place of.
    pub fn leave_alone(&self, object: &Arc<Object>, stranger: &Stranger) -> Result<(), Stop> {
        let run = self.run;
        let generation = object.generation;
        let reason = format!("{} {stranger}", mask_identifier(&object.physical.identifier));
        let warning = format!("`{}` was left alone, and the stack has forgotten it: {reason}", object.logical_id());
        run.session.engine.observer.diagnosed(&Diagnostic::warning(&self.span, warning));
        run.left_alone.borrow_mut().push(LeftAlone { change: Change::deletion(object), reason });
        // A rollback would make a dropped one again, under the name that is taken.
        if run.state(|state| state.run.is_some()) && object.condition == Condition::Whole {
            run.withdraw(generation)?;
            return Ok(run.record(Event::Vanished { generation })?);
        }
        Ok(run.record(Event::Dropped { generation })?)
    }
}
