//! What a job does when its object is no longer there, or no longer the stack's.

use std::sync::Arc;

use backstay_journal::{Condition, Disposal, Event, Object};
use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};

use super::job::Job;
use super::{Run, Stop};
use crate::plan::Plan;
use crate::progress::{Change, LeftAlone};
use crate::provider::members::{self, Place};
use crate::provider::ownership::Stranger;
use crate::provider::{Failure, Signal};
use crate::session::{Driver, Ownership, Proof, has_only_a_name, unreadable};
use crate::value::Diagnostic;
use crate::value::marker::mask_identifier;

impl Run<'_> {
    pub(super) async fn ownership(&self, driver: &Driver, object: &Object) -> Ownership {
        let hosts = self.state(|state| self.session.hosts(state, object));
        // An update that is under way may have written other tags than `object` knows of.
        let latest = self.object(object.generation);
        self.session.ownership(driver, latest.as_deref().unwrap_or(object), &hosts).await
    }

    /// Does `work` while all the `objects` are asked about at once, so that a chain of them takes one round of reads.
    pub(super) async fn proving<T>(&self, objects: Vec<Arc<Object>>, work: impl Future<Output = T>) -> T {
        let ask = async |object: Arc<Object>| {
            if let Ok(driver) = self.session.catalog.of(&object) {
                self.ownership(&driver, &object).await;
            }
        };
        let asking = stream::iter(objects).for_each_concurrent(None, ask).then(|()| std::future::pending());
        tokio::select! {
            biased;
            done = work => done,
            never = asking => never,
        }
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
    // What moves to another stack has been proven there, and may have its tags by now.
    let is_released = |host: &Arc<Object>| {
        plan.disposals.get(&host.generation) == Some(&Disposal::Release)
            && !plan.goal.ceded.contains_key(&host.generation)
    };
    let doomed = plan.disposals.iter().filter(|(_, disposal)| disposal.deletes());
    let guests = doomed.filter_map(|(generation, _)| run.object(*generation)).filter_map(|object| {
        let mut hosts = run.state(|state| run.session.hosts(state, &object));
        hosts.retain(is_released);
        (object.condition == Condition::Whole && !hosts.is_empty()).then_some((object, hosts))
    });
    let checks = guests.map(async |(guest, hosts)| {
        let job = Job::new(run, run.session.catalog.of(&guest)?, &Signal::default());
        match run.session.ownership(&job.driver, &guest, &hosts).await {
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
        matches!(self.driver.is_absent(object, self.run.session.consistency.unseen_until(object)).await, Ok(true))
            || matches!(self.run.ownership(&self.driver, object).await, Ownership::Foreign(_))
    }

    /// What a delete of the object may remove. If that is nothing, the object has been left alone.
    pub async fn own_part(&self, object: &Arc<Object>) -> Result<Option<Arc<Object>>, Stop> {
        let mut part = object.clone();
        let stranger = loop {
            match self.run.ownership(&self.driver, &part).await {
                Ownership::Gone => return Ok(Some(part)),
                Ownership::Unknown(failure) => return Err(unreadable(object, &failure).into()),
                Ownership::Ours(_) => match self.claimant(&part).await {
                    Some(stranger) => break stranger,
                    None => return Ok(Some(part)),
                },
                Ownership::Foreign(stranger) => match self.off_host(&part, &stranger) {
                    Some(rest) => part = Arc::new(rest),
                    None => break stranger,
                },
            }
        };
        self.leave_alone(object, &stranger).map(|()| None)
    }

    /// Nobody is asked about what has a proof of its own, or goes with its host anyway.
    async fn claimant(&self, object: &Object) -> Option<Stranger> {
        let session = &self.run.session;
        let is_settled = self.run.state(|state| {
            let is_doomed = |host: &Arc<Object>| state.disposals.get(&host.generation).is_some_and(|it| it.deletes());
            session.hosts(state, object).iter().any(is_doomed)
        });
        if is_settled || !has_only_a_name(&self.driver, object) {
            return None;
        }
        let mut members = session.lists.of(object, &object.settings.properties);
        members.retain(|member| member.place != Place::Effect);
        if members.is_empty() {
            return session.claimant(&self.driver, object).await;
        }
        // A member stays for whoever declares it. It is a stranger's only if it has their content already.
        let own = self.run.state(|state| session.lists.index_of(state, &members, Some(object.generation)));
        members.retain(|member| member.content.is_some() && own.kept(member).is_none());
        let member = members.first()?;
        let differs = session.lists.neighbours().await.ok()?.kept(member)?.content != member.content;
        if differs { session.author(&self.driver, object).await } else { None }
    }

    /// A policy on several holders, without the one that is a stranger's.
    fn off_host(&self, object: &Object, stranger: &Stranger) -> Option<Object> {
        let Stranger::Host(id) = stranger else { return None };
        let mut hosts = object.placement.dependencies.iter().filter_map(|it| self.run.object(it.on));
        let host = hosts.find(|host| host.logical_id() == id)?;
        let mut rest = object.clone();
        rest.placement.dependencies.retain(|it| it.on != host.generation);
        for settings in rest.attempted.iter_mut().chain([&mut rest.settings]) {
            let all = self.run.session.lists.of(object, &settings.properties);
            let (theirs, ours): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.id.is_held_by(&host));
            if ours.is_empty() || theirs.is_empty() {
                return None;
            }
            settings.properties = self.driver.clear(&settings.properties);
            members::remove(&mut settings.properties, &theirs);
        }
        Some(rest)
    }

    /// Ends the delete of an object that a stranger has taken the place of.
    fn leave_alone(&self, object: &Arc<Object>, stranger: &Stranger) -> Result<(), Stop> {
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
