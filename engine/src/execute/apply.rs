//! The apply phase: each step is resolved again once its dependencies are ready, and does no more than was planned.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;

use backstay_journal::{ChangeType, Closing, Disposal, Generation, Object, Operation};

use super::job::Job;
use super::put::Put;
use super::walk::walk_on;
use super::{Run, Stop, Until, let_go};
use crate::plan::{Action, Conflict, Desired, Kind, Plan, Staleness, Step, Task, are_distinct};
use crate::progress::Card;
use crate::provider::members::MemberId;
use crate::provider::meter::{Meter, Use};
use crate::provider::{Claim, Failure, Signal};
use crate::schema::spread::fails_if_early;
use crate::session::Driver;
use crate::template::Reference;
use crate::value::{Diagnostic, Span};

/// What has started is seen to its end, so this is also how much can follow a failure.
const IN_FLIGHT: usize = 128;

pub(super) struct Apply<'a> {
    pub run: &'a Run<'a>,
    pub plan: &'a Plan,
    pub halt: Signal,
    /// The steps that are done.
    pub finished: RefCell<BTreeSet<&'a str>>,
    changes: RefCell<BTreeMap<String, ChangeType>>,
    pub holders: BTreeMap<Claim, Vec<Generation>>,
    taken: RefCell<BTreeMap<Claim, &'a str>>,
    members: OnceCell<BTreeSet<MemberId>>,
    /// The attributes that are read, by logical id.
    pub read_attributes: BTreeMap<String, BTreeSet<String>>,
    /// The types of which something was, or will be, deleted before the commit.
    pub freed_types: BTreeSet<String>,
    /// See [`only_awaited`].
    pub only_awaited: BTreeSet<&'a String>,
    /// The logical ids that need not be waited for.
    pub unneeded: BTreeSet<&'a str>,
    /// The objects that the creates which were journaled early are to make.
    pub early_creates: RefCell<BTreeMap<&'a str, Generation>>,
    /// When each new nested stack that has a timeout was begun.
    pub nested_starts: RefCell<BTreeMap<&'a str, tokio::time::Instant>>,
}

/// Gives what the record that ends the run is to say. A deploy stops at its first failure; a rollback undoes
/// all that it can. `halt` is raised by that failure, or by one in another stack.
pub async fn apply(run: &Run<'_>, plan: &Plan, halt: &Signal) -> Result<Closing, Vec<Stop>> {
    run.record_edits(&plan.goal).map_err(|error| vec![error.into()])?;
    let apply = Apply::new(run, plan, halt.clone());
    run.session.lists.forget_neighbours();
    run.session.consistency.forget_others();
    run.handovers.start(plan);
    let steps_in_group = || run.state(|state| state.group().and(state.run.as_ref()).map(|run| run.steps.len()));
    let steps_before = steps_in_group();
    let cloud = &run.session.engine.cloud;
    if let Some(target) = run.state(|state| state.run.as_ref()?.target.clone()) {
        let holder = run.state(|state| state.stack.as_ref().map(backstay_journal::Stack::holder));
        cloud.start_publishing(&target.blueprint, holder.as_slice());
    }
    let board = run.session.engine.observer.board();
    let card = |task: &Task| apply.card(task);
    let walk = walk_on(
        board,
        card,
        &plan.graph,
        IN_FLIGHT,
        |task| apply.journal_early(task),
        |task, meter| apply.in_time(task, Box::pin(apply.perform(task, meter))),
    );
    // Any other plan has read what it updates.
    let undone = plan.steps.values().filter(|step| plan.goal.undoes() && step.diff.action == Action::Update);
    let mut stops = run.proving(undone.filter_map(|step| step.subject.clone()).collect(), walk).await;
    stops.extend(run.withdraw_early().err().map(Stop::from));
    if stops.is_empty() {
        stops = Box::pin(let_go(run, Until::StackIsApplied)).await;
    }
    if steps_before.is_some() && steps_in_group() == steps_before && !matches!(plan.goal.kind, Kind::Destroy) {
        // No intent has made the group durable, and the stacks that come next are about to use this one's outputs.
        stops.extend(run.journal.sync().await.err().map(Stop::from));
    }
    if stops.is_empty() {
        stops.extend(apply.await_assets(cloud.all_published(), &Span::default()).await.err());
        if stops.is_empty() {
            stops = super::unadopt::unadopt(run, plan).await;
            stops.extend(super::ownership::check_before_release(run, plan).await);
        }
        run.report(&stops);
    }
    if stops.is_empty() {
        match apply.closing().await {
            Ok(closing) => return run.record_heals().map(|()| closing).map_err(|error| vec![error.into()]),
            Err(diagnostic) => stops.push(diagnostic.into()),
        }
        run.report(&stops);
    }
    stops.extend(run.record_heals().err().map(Stop::from));
    Err(stops)
}

/// The logical ids whose attributes nothing reads, and that are followed by steps which are all tried again if they
/// come too soon.
fn only_awaited<'a>(plan: &'a Plan, read_attributes: &BTreeMap<String, BTreeSet<String>>) -> BTreeSet<&'a String> {
    let awaited_by = |has_one_try: bool| -> BTreeSet<_> {
        let steps = plan.steps.values().filter(|step| fails_if_early(&step.desired.resource_type) == has_one_try);
        steps.flat_map(|step| &step.dependencies).collect()
    };
    let mut ids = &awaited_by(false) - &awaited_by(true);
    ids.retain(|id| read_attributes.get(*id).is_none_or(BTreeSet::is_empty) && plan.deferred().is_empty());
    ids
}

impl<'a> Apply<'a> {
    fn new(run: &'a Run<'a>, plan: &'a Plan, halt: Signal) -> Self {
        let state = run.state(Clone::clone);
        let blueprint = &plan.goal.blueprint;
        let holders = run.session.catalog.holders(&state);
        let mut read_attributes = BTreeMap::<_, BTreeSet<_>>::new();
        let nodes = blueprint
            .resources
            .values()
            .map(|each| &each.properties)
            .chain(plan.checks.values().map(|check| &check.node))
            .chain(blueprint.outputs.values().map(|each| &each.value));
        for reference in nodes.flat_map(crate::template::Node::references) {
            read_attributes.entry(reference.resource).or_default().extend(reference.attribute);
        }
        let deletes = state.run.iter().flat_map(|run| &run.steps).filter(|step| step.operation == Operation::Delete);
        let mut freed_types: BTreeSet<String> = deletes.map(|step| step.resource_type.clone()).collect();
        for (generation, conflicts) in &plan.delete_first {
            freed_types.extend(state.objects.get(generation).map(|object| object.resource_type.clone()));
            let waiting = conflicts.iter().filter_map(|conflict| plan.steps.get(&conflict.to));
            freed_types.extend(waiting.map(|step| step.desired.resource_type.clone()));
        }
        let unneeded = run.state(|state| super::no_wait::unneeded(plan, state, |id| read_attributes.contains_key(id)));
        let (finished, changes, taken, early_creates) = Default::default();
        Self {
            run,
            plan,
            halt,
            finished,
            changes,
            holders,
            taken,
            members: OnceCell::new(),
            only_awaited: only_awaited(plan, &read_attributes),
            read_attributes,
            freed_types,
            unneeded,
            early_creates,
            nested_starts: RefCell::default(),
        }
    }

    fn card(&self, task: &Task) -> Card {
        match task {
            Task::Put(id) => {
                let step = &self.plan.steps[id];
                Card::new(id, step.change_type(step.diff.action).map(ChangeType::name))
            }
            Task::DeleteFirst(old) | Task::Prune(old) => {
                Card::new(self.run.object(*old).as_deref().map_or("", Object::logical_id), Some("delete"))
            }
        }
    }

    async fn perform(&self, task: &'a Task, meter: Meter) -> Result<(), Stop> {
        if self.halt.is_raised() || self.run.is_interrupted() {
            return Err(Stop::Halted);
        }
        let outcome = match task {
            Task::Put(id) => {
                super::trace::step(self.run.session.engine, id, &meter, pin!(self.put(&self.plan.steps[id], &meter)))
                    .await
            }
            Task::DeleteFirst(generation) => self.clear(*generation, &meter).await,
            Task::Prune(generation) => self.prune(*generation, &meter).await,
        };
        let undoes = self.plan.goal.undoes();
        if let Err(stop) = &outcome {
            if !undoes || matches!(stop, Stop::Journal(_)) {
                self.halt.raise();
            }
            if !(undoes && matches!(stop, Stop::Unforeseen(_))) {
                Box::pin(self.run.read_logs([stop])).await;
                self.run.report([stop]);
            }
        }
        outcome
    }

    async fn clear(&self, generation: Generation, meter: &Meter) -> Result<(), Stop> {
        let mut needed = false;
        for conflict in &self.plan.delete_first[&generation] {
            needed = needed || self.is_real(conflict).await?;
        }
        if needed { self.delete(generation, meter).await } else { Ok(()) }
    }

    /// An API Gateway route that might have been replaced may turn out to serve on.
    async fn prune(&self, generation: Generation, meter: &Meter) -> Result<(), Stop> {
        let serves = self.run.state(|state| {
            let object = state.objects.get(&generation);
            object.is_some_and(|object| state.is_current(object) && self.plan.goal.declares(object.logical_id()))
        });
        if serves { Ok(()) } else { self.delete(generation, meter).await }
    }

    async fn delete(&self, generation: Generation, meter: &Meter) -> Result<(), Stop> {
        let disposal = self.plan.disposals.get(&generation).filter(|disposal| disposal.deletes());
        let (Some(object), Some(&disposal)) = (self.run.object(generation), disposal) else { return Ok(()) };
        let driver = self.run.session.catalog.of(&object)?.metered(meter);
        let mut job = Job::new(self.run, driver, &self.halt);
        let delete = pin!(job.delete(&object, disposal == Disposal::Snapshot));
        super::trace::step(self.run.session.engine, object.logical_id(), meter, delete).await.map(drop)
    }

    /// Whether a conflict that hung on unknown values has turned out to be one.
    async fn is_real(&self, conflict: &Conflict) -> Result<bool, Stop> {
        let step = &self.plan.steps[&conflict.to];
        let is_ready = |id: &String| self.finished.borrow().contains(id.as_str()) || !self.plan.steps.contains_key(id);
        let decidable = !conflict.certain && step.dependencies.iter().all(is_ready);
        let Some(holder) = self.run.object(conflict.holder).filter(|_| decidable) else { return Ok(true) };
        let desired = self.resolve(step).await?;
        let driver = self.run.session.catalog.of(&holder)?;
        if step.subject_is(holder.generation) && self.action(&desired, &holder, &driver) < Action::Create {
            return Ok(false);
        }
        let distinct = are_distinct(&step.driver.claims(&desired.properties), &driver.held_claims(&holder));
        Ok(!distinct || driver.schema.deletes_before_creating())
    }

    async fn put(&self, step: &'a Step, meter: &Meter) -> Result<(), Stop> {
        let id = step.desired.logical_id.as_str();
        // Resolving waits only where it reads a missing attribute or a dynamic reference.
        let calls = meter.start(Use::Calls);
        let desired = self.resolve(step).await?;
        drop(calls);
        let subject = step.subject.as_ref().and_then(|subject| self.run.object(subject.generation));
        let is_stale = matches!(&step.staleness, Staleness::IfChanged(sources)
            if sources.iter().any(|source| self.changes.borrow().contains_key(source)));
        let action = match subject.as_ref().filter(|_| !is_stale) {
            Some(subject) => self.action(&desired, subject, &self.run.session.catalog.of(subject)?),
            None => Action::Create,
        };
        if action > step.diff.action {
            let message = format!("`{id}` needs more than the plan showed, because a value that it reads has changed");
            return Err(Stop::Unforeseen(Diagnostic::error(&desired.span, message).with_hint("deploy again")));
        }
        let change_type = step.change_type(action);
        let put =
            Put { apply: self, step, desired: &desired, meter, change_type: change_type.unwrap_or(ChangeType::Update) };
        let upload = || self.await_assets(self.run.session.engine.cloud.published(&desired.properties), &desired.span);
        match subject {
            Some(subject) if action == Action::Nothing => {
                put.keep(&subject)?;
                self.catch_up(step, &subject, meter).await?;
            }
            Some(subject) if action == Action::Update => {
                Box::pin(put.journal_during(&subject, upload())).await?;
                put.update(&subject).await?;
            }
            _ => {
                upload().await?;
                put.create().await?;
            }
        }
        if desired.goes_back {
            Box::pin(put.finish_undo()).await?;
        }
        self.await_readiness(id, action, meter).await?;
        // The handler of a custom resource may answer an update with a new resource.
        let replaced = action == Action::Update && self.serving(id).is_some_and(|now| !step.subject_is(now.generation));
        let change_type = if replaced { Some(ChangeType::Replace) } else { change_type };
        self.changes.borrow_mut().extend(change_type.map(|change_type| (id.to_owned(), change_type)));
        self.finished.borrow_mut().insert(id);
        Ok(())
    }

    async fn await_readiness(&self, id: &str, action: Action, meter: &Meter) -> Result<(), Stop> {
        let goal = &self.plan.goal;
        let session = &self.run.session;
        let Some(check) = self.plan.checks.get(id).filter(|check| action > Action::Nothing || check.is_owed) else {
            return Ok(());
        };
        let source = |reference: &Reference| self.serving(&reference.resource);
        // A check may take long, and the write should not have to be looked up if the run dies meanwhile.
        meter.spend(Use::Journal, self.run.journal.sync()).await?;
        let _busy = meter.start(Use::Readiness);
        tokio::select! {
            biased;
            () = self.halt.raised() => Err(Stop::Halted),
            () = session.engine.interrupt.raised() => Err(Stop::Halted),
            verdict = Box::pin(check.run(session, &goal.blueprint, id, &source)) => Ok(verdict?),
        }
    }

    /// The way back needs only what earlier runs published.
    async fn await_assets(&self, published: impl Future<Output = Result<(), Failure>>, at: &Span) -> Result<(), Stop> {
        if self.plan.goal.undoes() {
            return Ok(());
        }
        let engine = self.run.session.engine;
        tokio::select! {
            biased;
            outcome = published => Ok(outcome.map_err(|failure| Diagnostic::error(at, failure.message))?),
            () = self.halt.raised() => Err(Stop::Halted),
            () = engine.interrupt.raised() => Err(Stop::Halted),
        }
    }

    fn action(&self, desired: &Desired, object: &Object, driver: &Driver) -> Action {
        let goal = &self.plan.goal;
        if goal.leaves_alone(object) {
            return Action::Nothing;
        }
        let action = desired.diff(object, driver, goal.replace().named.contains(&desired.logical_id)).action;
        if self.run.state(|state| goal.must_rewrite(state, object)) { action.max(Action::Update) } else { action }
    }

    async fn resolve(&self, step: &Step) -> Result<Desired, Stop> {
        if step.dependencies.is_empty() {
            return Ok(step.desired.clone());
        }
        let source = |reference: &Reference| self.serving(&reference.resource);
        Desired::resolve(&self.run.session, &self.plan.goal, &step.desired.logical_id, step.literal, &source)
            .await
            .map_err(Stop::Failed)
    }

    pub fn serving(&self, logical_id: &str) -> Option<Arc<Object>> {
        self.run.state(|state| self.plan.goal.orphan(state, logical_id).or_else(|| state.serving(logical_id).cloned()))
    }

    /// Whether a step declares this member of a shared list.
    pub fn expects(&self, member: &MemberId) -> bool {
        self.members.get_or_init(|| self.plan.member_ids(&self.run.session)).contains(member)
    }

    /// Takes `claims` for a step, unless another object or step of the stack has one of them.
    pub fn claim(
        &self,
        step: &'a Step,
        desired: &Desired,
        claims: Vec<Claim>,
        own: Option<Generation>,
    ) -> Result<(), Stop> {
        let id = step.desired.logical_id.as_str();
        for claim in claims {
            let others = self.holders.get(&claim).into_iter().flatten().filter(|holder| Some(**holder) != own);
            let holds = |object: &Arc<Object>| {
                self.run.session.catalog.of(object).is_ok_and(|driver| driver.held_claims(object).contains(&claim))
                    && !self.run.session.lists.can_take_from(
                        object,
                        &claim,
                        &desired.resource_type,
                        &desired.properties,
                    )
            };
            let holder = others.filter_map(|holder| self.run.object(*holder)).find(holds);
            let holder = holder.map(|holder| holder.logical_id().to_owned());
            let taker = self.taken.borrow_mut().insert(claim.clone(), id).filter(|taker| *taker != id);
            if let Some(other) = holder.or(taker.map(str::to_owned)) {
                return Err(self.collision(step, &claim.to_string(), &other));
            }
        }
        Ok(())
    }

    async fn closing(&self) -> Result<Closing, Diagnostic> {
        let goal = &self.plan.goal;
        let source = |reference: &Reference| self.serving(&reference.resource);
        let planned = &self.plan.preview.outputs;
        let outputs = if goal.undoes() && self.plan.preview.output_changes.is_empty() && !goal.has_stale_output(&source)
        {
            planned.clone()
        } else {
            self.run.session.outputs(&goal.blueprint, &source).await?
        };
        let serving: BTreeSet<Generation> =
            goal.blueprint.resources.keys().filter_map(|id| Some(self.serving(id)?.generation)).collect();
        let mut changes = self.changes.take();
        let leaving = self.plan.preview.changes.iter().filter(|change| !self.plan.steps.contains_key(&change.id));
        changes.extend(leaving.map(|change| (change.id.clone(), change.action)));
        Ok(self.run.state(|state| {
            let left = state.objects.keys().filter(|generation| !serving.contains(generation));
            // An object that the plan does not dispose of was replaced by its own update, or is the remnant of a
            // create in this very run.
            let disposal = |generation: &Generation| {
                let updated = || self.plan.steps.values().find(|step| step.subject_is(*generation));
                let planned = self.plan.disposals.get(generation).copied();
                planned.or_else(|| updated().map(Step::disposal_if_replaced)).unwrap_or(Disposal::Delete)
            };
            let disposals = left.map(|generation| (*generation, disposal(generation))).collect();
            let unrestored = super::exact::unrestored(state, goal);
            Closing { revision: state.committed.number, outputs, disposals, changes, unrestored, ..Closing::default() }
        }))
    }

    pub fn collision(&self, step: &Step, claimed: &str, holder: &str) -> Stop {
        let id = &step.desired.logical_id;
        let disposal = step.predecessor.as_ref().and_then(|old| self.plan.disposals.get(&old.generation));
        let hint = match disposal {
            _ if holder != id => "choose another name, or free this one in a deploy of its own".to_owned(),
            Some(disposal) if !disposal.deletes() => {
                "the old resource is to be retained, so choose another name".to_owned()
            }
            _ => format!("choose another name, or pass `--replace={id}` to delete the old resource first"),
        };
        let whose = if holder == id { "its old resource".to_owned() } else { format!("`{holder}`") };
        let message = format!("`{id}` needs {claimed}, which {whose} holds");
        Stop::Unforeseen(Diagnostic::error(&step.desired.span, message).with_hint(hint))
    }
}
