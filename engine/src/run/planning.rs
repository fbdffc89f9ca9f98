//! From requests to checked plans. It only reads, so a dry run and a run share all of it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use backstay_journal::{ChangeType, Closing, Output, Stack, State};
use futures::{StreamExt, TryStreamExt, join, stream};

use super::arrivals::Intake;
use super::drafting::{ImportsInTurn, Turn, draft_all};
use super::order::order;
use super::turns::AT_ONCE;
use super::{Compiling, Options, StackRequest, keys, origin, transfers, way_back};
use crate::live::adopt::check_unheld;
use crate::live::collisions::Collisions;
use crate::live::edits::Edits;
use crate::live::exports::{Exports, PendingExports};
use crate::live::preflight::{self, Watched};
use crate::live::{lost_edits, strangers};
use crate::plan::{Action, Goal, Kind, Plan, Selection, Step, readiness};
use crate::progress::{Change, Direction, Preview};
use crate::session::{Engine, Refusal, Session};
use crate::value::Diagnostic;
use crate::value::marker::UNKNOWN;

const OWN_CONSENT: &str = "That plan is shown then, and needs its own consent.";
const READ_AGAIN: &str = "An earlier stack may write parameters or secrets that this one reads, so they are read again after \
    it. If that calls for more than this plan shows, the new plan is shown and needs its own consent.";

/// One request on its way through the pipeline.
pub(crate) struct PlannedStack<'a> {
    /// Its place among the requests.
    pub index: usize,
    pub request: &'a StackRequest<'a>,
    pub session: &'a Session<'a>,
    /// As it is recorded, or as its first run is to record it.
    pub stack: Stack,
    /// As it was when the plan was made.
    pub state: State,
    pub exports: Exports<'a>,
    pub(super) intake: Intake<'a>,
    /// The requests that are applied before it.
    pub waits_for: Vec<usize>,
    pub plan: Plan,
    /// The logical ids that the stages before that plan have applied.
    pub applied: BTreeSet<String>,
    /// What its last record is to say, once it has been applied. `None` if there was nothing to apply.
    pub closing: Option<Closing>,
}

/// The refusals that the states alone decide.
pub(super) fn admit(requests: &[StackRequest<'_>], states: &[State], options: &Options<'_>) -> Result<(), Refusal> {
    let stacks = || requests.iter().map(|request| request.engine).zip(states);
    requests.iter().zip(states).try_for_each(|(request, state)| request.input.admit(request.engine, state))?;
    requests.iter().zip(states).try_for_each(|(request, state)| origin::admit(request, state))?;
    let keyed = requests.iter().zip(states).filter(|(request, state)| request.input.needs_key() && !state.is_vacant());
    keyed.map(|(request, _)| &request.engine.vault).try_for_each(|vault| vault.keys.require())?;
    let known = stacks().flat_map(|(engine, state)| state.known_ids().map(move |id| (engine, id)));
    let known: Vec<(&Engine, &str)> = known.filter(|_| !options.orphans.named.is_empty()).collect();
    for orphan in options.orphans.named.iter().filter(|_| states.iter().any(|state| state.run.is_some())) {
        let is_meant =
            |(engine, id): &(&Engine, &str)| orphan == id || *orphan == format!("{}:{id}", engine.stack_name);
        if !known.iter().any(is_meant) {
            let error = Diagnostic::general(format!("`{orphan}` cannot be orphaned: the stack has no such resource"));
            return Err(error.with_near_miss(orphan, known.iter().map(|(_, id)| *id)).into());
        }
    }
    refuse_ambiguous("--orphan", &options.orphans, known)
}

/// The plans, with each stack after those that it depends on.
pub(super) async fn plan_all<'a>(
    requests: &'a [StackRequest<'a>],
    sessions: Vec<&'a Session<'a>>,
    states: Vec<State>,
    pending: &'a PendingExports,
    options: &Options<'_>,
) -> Result<Vec<PlannedStack<'a>>, Refusal> {
    let looking = origin::look_out(requests, &states);
    let engines: Vec<&Engine> = requests.iter().map(|request| request.engine).collect();
    let order = order(&engines, &states, |index| requests[index].after.as_ref())?;
    let intakes = transfers::intakes(&engines, &states);
    let mut stacks: Vec<_> = (states.into_iter().zip(order.waits_for).zip(intakes).enumerate())
        .map(|(index, ((state, waits_for), intake))| PlannedStack {
            index,
            request: &requests[index],
            session: sessions[index],
            stack: identity(sessions[index], &state, requests[index].input.stack_id()),
            exports: Exports::new(engines[index], pending, &state),
            intake,
            state,
            waits_for,
            plan: Plan::only_showing(Goal::nothing(), Preview::default()),
            applied: BTreeSet::new(),
            closing: None,
        })
        .collect();
    stacks.sort_by_key(|stack| order.places[stack.index]);
    let (notes, planned) = join!(looking, plan_together(&mut stacks, &engines, options));
    // A twin explains what the plan would report as names that are taken.
    let mut notes = notes?;
    planned?;
    check_selections(&stacks, options)?;
    Box::pin(super::alarms::check(&stacks, options)).await?;
    super::containers::settle(&mut stacks, options.empty).await?;
    for stack in &mut stacks {
        stack.plan.preview.notes.append(&mut notes[stack.index]);
        origin::check_unrecorded(stack)?;
    }
    Ok(stacks)
}

/// Resources and exports may change hands, so only all the plans together say whether each holds.
async fn plan_together(
    stacks: &mut [PlannedStack<'_>],
    engines: &[&Engine],
    options: &Options<'_>,
) -> Result<(), Refusal> {
    transfers::anticipate(stacks)?;
    draft_all(stacks, engines, options).await?;
    while transfers::reconcile(stacks, options)? {
        draft_all(stacks, engines, options).await?;
    }
    stream::iter(stacks.iter()).map(|stack| stack.check(&stack.plan)).buffered(AT_ONCE).try_collect().await
}

impl PlannedStack<'_> {
    /// For a stack whose fellows have their plans.
    pub(super) async fn make_plan(&self, options: &Options<'_>) -> Result<Plan, Refusal> {
        let plan = Box::pin(self.draft(options, Turn::default())).await?;
        self.check(&plan).await?;
        Ok(plan)
    }

    async fn check(&self, plan: &Plan) -> Result<(), Refusal> {
        self.request.input.check(plan)?;
        let last = &self.state.committed.outputs;
        if plan.goal.undoes() || self.request.input.reason_to_skip(&self.state).is_some() {
            return Ok(());
        }
        self.exports.check(last, &plan.forecast(last)).await
    }

    pub(super) async fn draft(&self, options: &Options<'_>, turn: Turn<'_>) -> Result<Plan, Refusal> {
        let Self { request, session, state, exports, .. } = self;
        if let Some(reason) = request.input.reason_to_skip(state) {
            let preview = Preview { notes: vec![reason.to_owned()], ..Preview::of_cleanup(state) };
            return Ok(Plan { disposals: state.disposals.clone(), ..Plan::only_showing(Goal::nothing(), preview) });
        }
        let (plan, mut findings) = Box::pin(self.compile_and_plan(options, turn)).await?;
        turn.come().await;
        if let Some(plan) = plan.as_ref().ok().filter(|plan| reads_the_cloud(session, &plan.goal)) {
            let preflight = preflight::check(session, state, plan, exports.ledger(), &mut findings);
            let ((), lacking) = futures::join!(preflight, Box::pin(way_back::check(session, state, plan, options)));
            findings.extend(lacking);
        }
        let deploy = plan.iter().filter(|plan| matches!(plan.goal.kind, Kind::Deploy { .. }));
        findings.extend(deploy.flat_map(Plan::misread_attributes));
        exports.ledger().judge(session, findings)?;
        let mut plan = request.input.review(plan?, state)?;
        keys::check(&session.engine.vault, state, &mut plan)?;
        plan.preview.notes.extend(session.references.waits.get().then(|| READ_AGAIN.to_owned()));
        if matches!(plan.goal.kind, Kind::Deploy { .. }) {
            self.check_progress(&plan)?;
            let later = plan.preview.deferred.join(", ");
            let note = format!("Planned later, once the values that they need are known: {later}. {OWN_CONSENT}");
            plan.preview.notes.extend((!plan.deferred().is_empty()).then_some(note));
            readiness::schedule(session, state, &mut plan, &self.applied)?;
            options.approver.map_or(Ok(()), |approver| approver.accepts(&plan.goal.blueprint))?;
        }
        if !plan.goal.undoes() {
            let mut outputs = plan.preview.outputs.clone();
            // What is deferred may export anything.
            let any = Output { value: UNKNOWN.to_owned(), export: Some(UNKNOWN.to_owned()), clear: None };
            outputs.extend((!plan.deferred().is_empty()).then(|| (String::new(), any)));
            exports.post(&outputs);
        }
        Ok(plan)
    }

    /// Compiling may need values of resources, and only a plan can tell which of those stay as they are. So the goal is
    /// planned without what needs them, and compiled again for as long as that tells more. Also gives what is missing.
    async fn compile_and_plan(
        &self,
        options: &Options<'_>,
        turn: Turn<'_>,
    ) -> Result<(Result<Plan, Refusal>, Vec<Diagnostic>), Refusal> {
        let Self { session, state, .. } = self;
        session.learnt.take();
        let mut compiled = self.compile(options, turn).await?;
        turn.has_compiled();
        loop {
            let (goal, mut findings) = compiled;
            let (plan, unreadable) = session.references.collecting(Box::pin(self.plan_for(goal, options))).await;
            findings.extend(unreadable);
            let mut next: Option<(Goal, _)> = None;
            if let Ok(plan) = &plan {
                let start = plan.goal.start(state);
                while plan.tell(next.as_ref().map_or(&plan.goal, |(goal, _)| goal), session, &start).await? {
                    next = Some(self.compile(options, turn).await?);
                }
            }
            let Some(next) = next else { return Ok((plan, findings)) };
            compiled = next;
        }
    }

    /// What arrives from other stacks is read and checked as if the stack had it already.
    async fn plan_for(&self, mut goal: Goal, options: &Options<'_>) -> Result<Plan, Refusal> {
        let Self { session, state, intake, .. } = self;
        Box::pin(intake.prepare(session, state, &mut goal)).await?;
        let mut state = Cow::Borrowed(state);
        for object in &goal.arrivals {
            state.to_mut().objects.insert(object.generation, object.clone());
        }
        intake.review(Box::pin(plan(session, &state, goal.clone(), options)).await, &goal)
    }

    /// The goal, and an error for each import that is missing.
    async fn compile(&self, options: &Options<'_>, turn: Turn<'_>) -> Result<(Goal, Vec<Diagnostic>), Refusal> {
        let Self { request, session, state, stack, exports, applied, .. } = self;
        let in_turn = ImportsInTurn { exports, turn };
        let imports = Watched::new(&in_turn);
        let mut replace = options.replace.in_stack(&stack.name);
        replace.named.retain(|id| !applied.contains(id));
        let orphans = options.orphans.in_stack(&stack.name).named;
        let due = options.once.iter().filter(|once| once.is_due(&stack.name, state));
        let moves = due.flat_map(|once| once.moves_in(state)).collect();
        let constructs = request.constructs.as_ref();
        let ceded = &self.intake.ceded;
        let at = Compiling { session, state, stack, imports: &imports, replace, orphans, constructs, moves, ceded };
        let (mut goal, findings) = imports.compiling(async || request.input.goal(&at).await).await?;
        // What an earlier stage has put right is not written again.
        for generation in applied.iter().filter_map(|id| state.current.get(id)) {
            if let Some(mut edit) = state.run.as_ref().and_then(|run| run.edits.get(generation)).cloned() {
                edit.before = edit.after.clone();
                goal.edits.insert(*generation, edit);
            }
        }
        Ok((goal, findings))
    }

    /// Refuses to defer anything if nothing that comes first could decide it.
    fn check_progress(&self, plan: &Plan) -> Result<(), Refusal> {
        let Self { session, exports, applied, .. } = self;
        let is_next = |(id, step): (&String, &Step)| step.diff.action > Action::Nothing && !applied.contains(id);
        let may_learn = exports.waits.get() || session.references.waits.get() || plan.steps.iter().any(is_next);
        if plan.deferred().is_empty() || may_learn || session.engine.cloud.offline().is_some() {
            return Ok(());
        }
        let at = plan.deferred().needs.values().next().map(|need| need.value.span.clone()).unwrap_or_default();
        let ids = plan.preview.deferred.join(", ");
        let error = Diagnostic::error(&at, format!("this value is needed to plan {ids}, but hangs on one of those"));
        Err(error.with_hint("name the stack that exports what is imported in the importer's `DependsOn`").into())
    }

    pub fn is_destroy(&self) -> bool {
        matches!(self.plan.goal.kind, Kind::Destroy)
    }

    pub(super) fn is_import(&self) -> bool {
        matches!(self.plan.goal.kind, Kind::Import { .. })
    }

    /// Whether a resource moves from it to another stack.
    pub(super) fn is_source(&self) -> bool {
        !self.intake.ceded.is_empty()
    }

    pub(super) fn has_changed(&self) -> bool {
        self.closing.as_ref().is_some_and(|closing| closing.revision > self.state.committed.number)
    }
}

/// The only loop of plan, read, plan again. Each read can only add to what the goal knows, so it ends.
pub(super) async fn plan(
    session: &Session<'_>,
    state: &State,
    mut goal: Goal,
    options: &Options<'_>,
) -> Result<Plan, Refusal> {
    let reads = reads_the_cloud(session, &goal);
    goal.allowed_values = options.allow_values.in_stack(&session.engine.stack_name);
    let mut edits = Edits::new(session, state);
    let mut collisions = Collisions::new(session, state, options.adopt.in_stack(&session.engine.stack_name));
    for (generation, edit) in state.run.iter().flat_map(|run| &run.edits) {
        goal.edits.entry(*generation).or_insert_with(|| edit.clone());
    }
    Box::pin(lost_edits::read_again(session, state, &mut goal)).await?;
    if let Some(scope) = options.refresh.as_ref().filter(|_| reads) {
        edits.overrule(&scope.in_stack(state), &mut goal).await?;
    }
    loop {
        let plan = Plan::make(session, &goal.start(state), goal.clone()).await;
        let mut plan = plan.map_err(|errors| [collisions.refusals(), errors].concat())?;
        if !plan.is_idle(state) {
            session.expect_to_write();
            if options.is_eager {
                way_back::publish_early(session, state, &plan)?;
            }
        }
        let mut learn = async || {
            let (is_edited, ()) = join!(edits.keep(&plan, &mut goal), strangers::look_ahead(session, state, &plan));
            let has_news = is_edited? || strangers::search(session, state, &plan, &mut goal).await?;
            Ok::<_, Refusal>(has_news || collisions.search(&plan, &mut goal).await?)
        };
        if !reads || !learn().await? {
            check_unheld(session.engine, goal.adopted.iter().chain(goal.retained())).await?;
            let offline = session.engine.cloud.offline().into_iter().flat_map(crate::template::Offline::notes);
            let notes = edits.notes.into_iter().chain(collisions.notes).chain(offline);
            plan.preview.notes.extend(notes);
            return Ok(plan);
        }
    }
}

/// A rollback must not hang on a read, a destroy reads as it deletes, and an import has read already.
fn reads_the_cloud(session: &Session<'_>, goal: &Goal) -> bool {
    let is_forward = goal.direction() == Direction::Forward && !matches!(goal.kind, Kind::Import { .. });
    is_forward && session.engine.cloud.offline().is_none()
}

fn check_selections(stacks: &[PlannedStack<'_>], options: &Options<'_>) -> Result<(), Refusal> {
    let declared = || stacks.iter().flat_map(|stack| stack.plan.steps.keys().map(String::as_str));
    let is_declared = |id: &&String| {
        let id = id.rsplit(':').next().unwrap_or_default();
        stacks.iter().any(|stack| stack.plan.steps.contains_key(id) || stack.plan.goal.defers(id))
    };
    if let Some(stray) = options.adopt.named.iter().find(|id| !is_declared(id)) {
        let error = Diagnostic::general(format!("`{stray}` cannot be adopted: the template has no such resource"));
        return Err(error.with_near_miss(stray, declared()).into());
    }
    let changed = |counts: fn(&Change) -> bool| {
        stacks.iter().flat_map(move |stack| {
            let changes = stack.plan.preview.changes.iter().filter(move |change| counts(change));
            // A later stage may do anything to what is deferred.
            let deferred = stack.state.current.keys().filter(|id| stack.plan.goal.defers(id));
            changes.map(|change| &change.id).chain(deferred).map(|id| (stack.request.engine, id.as_str()))
        })
    };
    refuse_ambiguous("--allow-data-loss", &options.allow_data_loss, changed(|change| change.loses_data))?;
    refuse_ambiguous("--replace", &options.replace, changed(|change| change.deletes_first))?;
    refuse_ambiguous("--adopt", &options.adopt, changed(|change| change.action == ChangeType::Adopt))
}

/// An id with no stack before it stands for one resource. `affected` has those that the flag would bear on.
fn refuse_ambiguous<'a>(
    flag: &str,
    selection: &Selection,
    affected: impl IntoIterator<Item = (&'a Engine, &'a str)>,
) -> Result<(), Refusal> {
    let named: Vec<_> =
        affected.into_iter().filter(|(_, id)| !selection.all && selection.named.contains(*id)).collect();
    for (engine, id) in &named {
        if let Some((other, _)) = named.iter().find(|(other, same)| same == id && other.stack_name != engine.stack_name)
        {
            let (one, other) = (&engine.stack_name, &other.stack_name);
            return Err(Refusal::new(
                format!("`{flag}={id}` could mean the `{id}` of `{one}` or that of `{other}`, so nothing was changed"),
                format!("name each with its stack, as in `{flag}={one}:{id}`"),
            ));
        }
    }
    Ok(())
}

fn identity(session: &Session<'_>, state: &State, given: Option<&str>) -> Stack {
    state.stack.clone().unwrap_or_else(|| {
        let key = session.engine.key();
        let hex = format!("{:016x}{:016x}", session.random(), session.random());
        let uuid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
        let partition = &session.engine.cloud.environment().partition;
        let id = format!("arn:{partition}:cloudformation:{}:{}:stack/{}/{uuid}", key.region, key.account, key.name);
        Stack { id: given.map_or(id, str::to_owned), name: key.name, account: key.account, region: key.region }
    })
}
