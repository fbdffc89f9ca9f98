//! Takes existing resources into the stack, as a new revision, with no write to the cloud.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backstay_journal::{ChangeType, Closing, Event, Generation, Object, RunKind, Stack, State, Target};
use futures::future::join_all;

use super::exchange::{Bulletin, Exchange};
use super::manage::require_finished;
use super::{Engine, Report, TemplateInput};
use crate::adopt::{Known, enrol, holder, is_called, locate};
use crate::custom::is_custom;
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::execute::placement;
use crate::heal::recorded;
use crate::plan::{Change, Goal, NESTED_STACK, Plan, Wanted};
use crate::provider::ClaimKind;
use crate::session::Session;
use crate::template::{Blueprint, Definition, Node, Reference};

/// Nothing in the cloud stands for these, so they need no physical id.
const NOTIONAL: [&str; 2] = [NESTED_STACK, "AWS::CDK::Metadata"];

/// All that an import is to record.
struct Import {
    stack: Stack,
    /// What an import that was killed had recorded.
    stale: Vec<Generation>,
    objects: Vec<Arc<Object>>,
    target: Target,
    closing: Closing,
    notes: Vec<String>,
}

impl Engine {
    /// `known` is keyed by logical id. What the stack has already is skipped, so an import can be run again.
    pub async fn import(
        &self,
        input: &TemplateInput<'_>,
        known: &BTreeMap<String, Known>,
        dry_run: bool,
    ) -> Result<Report, Error> {
        self.import_as(None, input, known, dry_run).await
    }

    /// As `import`. A stack that is new to the state keeps `id` as its `AWS::StackId`.
    pub async fn import_as(
        &self,
        id: Option<&str>,
        input: &TemplateInput<'_>,
        known: &BTreeMap<String, Known>,
        dry_run: bool,
    ) -> Result<Report, Error> {
        if dry_run {
            let state = self.state().await?;
            let report = self.prepare_import(&Session::new(self), state.clone(), id, input, known).await?.report();
            return Ok(Report { revision: state.committed.number, ..report });
        }
        self.locked(async |run| {
            run.refuse_in_window()?;
            let import = self.prepare_import(&run.session, run.state(Clone::clone), id, input, known).await?;
            let report = import.report();
            if import.objects.is_empty() {
                return Ok(report);
            }
            if run.state(|state| state.stack.is_none()) {
                run.write(Event::Opened(import.stack))?;
            }
            run.begin(RunKind::Import, Some(Arc::new(import.target)))?;
            import.stale.into_iter().try_for_each(|generation| run.write(Event::Forgot { generation }))?;
            for object in import.objects {
                let (generation, placement) = (object.generation, object.placement.clone());
                run.write(Event::Adopted(object))?;
                run.write(Event::Placed { generation, placement })?;
            }
            run.write_durably(Event::Committed(import.closing)).await?;
            Ok(report)
        })
        .await
    }

    async fn prepare_import(
        &self,
        session: &Session<'_>,
        mut state: State,
        stack_id: Option<&str>,
        input: &TemplateInput<'_>,
        known: &BTreeMap<String, Known>,
    ) -> Result<Import, Error> {
        // A run that has made no call, such as an import that was killed, leaves nothing to finish.
        if state.run.as_ref().is_some_and(|run| !run.steps.is_empty() || run.window.is_some()) {
            require_finished(&state)?;
        }
        let (mut stack, bulletin, last) = (self.stack(session, &state), Bulletin::default(), state.committed.clone());
        if let (Some(id), None) = (stack_id, &state.stack) {
            id.clone_into(&mut stack.id);
        }
        let exchange = Exchange::new(self, &bulletin, &state);
        let goal = self.compile(input, &state, &stack, &exchange).await?;
        let left = state.objects.values().filter(|object| object.is_adopted_since(last.number));
        let leftovers: Vec<Generation> = left.map(|object| object.generation).collect();
        state.objects.retain(|generation, _| !leftovers.contains(generation));
        state.current.retain(|_, generation| !leftovers.contains(generation));
        let objects = gather(session, &mut state, &goal, known).await?;
        let rest = Plan::make(session, &state, goal.clone()).await?.preview;
        let earlier = last.target.as_deref().cloned().unwrap_or_default();
        let (blueprint, tags, outputs) = if rest.changes.is_empty() {
            (goal.blueprint, goal.tags, rest.outputs)
        } else if last.target.is_some() {
            (extended(Blueprint::load(&earlier.blueprint)?, &goal, &objects)?, earlier.tags, last.outputs.clone())
        } else {
            (extended(Blueprint::default(), &goal, &objects)?, goal.tags, last.outputs.clone())
        };
        exchange.check_exports(&last.outputs, &outputs).await?;
        let closing = Closing {
            revision: last.number + u64::from(!objects.is_empty()),
            outputs: if objects.is_empty() { last.outputs } else { outputs },
            disposals: state.disposals.clone(),
            changes: objects.iter().map(|object| (object.logical_id().to_owned(), ChangeType::Adopt)).collect(),
            ..Closing::default()
        };
        let left: Vec<String> = rest.changes.iter().map(|it| format!("{} {}", it.action.name(), it.id)).collect();
        let notes = (!left.is_empty()).then(|| format!("The next deploy will {}.", left.join(", ")));
        let target =
            Target { blueprint: blueprint.store(&self.vault)?, tags, after: earlier.after, moved: earlier.moved };
        Ok(Import { stack, stale: leftovers, objects, target, closing, notes: notes.into_iter().collect() })
    }
}

impl Import {
    fn report(&self) -> Report {
        Report {
            revision: self.closing.revision,
            changes: self.objects.iter().map(|object| Change::adoption(object)).collect(),
            outputs: self.closing.outputs.clone(),
            notes: self.notes.clone(),
            ..Report::default()
        }
    }
}

/// A rollback deploys the recorded blueprint, so that must declare only what the stack has.
fn extended(mut blueprint: Blueprint, goal: &Goal, objects: &[Arc<Object>]) -> Result<Blueprint, Diagnostic> {
    let imported = objects.iter().filter_map(|object| goal.blueprint.resources.get_key_value(object.logical_id()));
    blueprint.resources.extend(imported.map(|(id, definition)| (id.clone(), definition.clone())));
    blueprint.parameters.extend(goal.blueprint.parameters.clone());
    blueprint.imports.extend(goal.blueprint.imports.clone());
    blueprint.order()?;
    Ok(blueprint)
}

fn needs(definition: &Definition) -> BTreeSet<String> {
    let read = definition.properties.references().into_iter().map(|reference| reference.resource);
    read.chain(definition.depends_on.iter().cloned()).collect()
}

/// Reads the resources into `state`, each once those that it refers to are there.
async fn gather(
    session: &Session<'_>,
    state: &mut State,
    goal: &Goal,
    known: &BTreeMap<String, Known>,
) -> Result<Vec<Arc<Object>>, Vec<Diagnostic>> {
    let resources = &goal.blueprint.resources;
    session.catalog.load(state, resources.values().map(|each| each.type_name.as_str())).await;
    let mut errors: Vec<_> =
        known.iter().filter_map(|(id, known)| check_known(session, state, goal, id, known).err()).collect();
    let unanswered = unanswered(state, &goal.blueprint, known);
    if !unanswered.is_empty() {
        return Err(errors.into_iter().chain(unanswered).collect());
    }
    let is_due = |(id, definition): &(&String, &Definition)| {
        state.serving(id).is_none() && (known.contains_key(*id) || NOTIONAL.contains(&definition.type_name.as_str()))
    };
    let (mut waiting, mut objects) = (resources.iter().filter(is_due).collect::<Vec<_>>(), Vec::new());
    loop {
        let is_ready =
            |(_, definition): &mut (_, &Definition)| needs(definition).iter().all(|id| state.serving(id).is_some());
        let ready: Vec<_> = waiting.extract_if(.., is_ready).collect();
        if ready.is_empty() {
            break;
        }
        let looks = ready.iter().map(|(id, definition)| read(session, state, goal, (id, definition), known.get(*id)));
        for outcome in join_all(looks).await {
            match outcome.and_then(|object| admit(state, object).map_err(|one| vec![one])) {
                Ok(object) => objects.push(object),
                Err(diagnostics) => errors.extend(diagnostics),
            }
        }
    }
    for (id, definition) in waiting.into_iter().filter(|(id, _)| known.contains_key(*id)) {
        let lacking: Vec<String> = needs(definition).into_iter().filter(|id| state.serving(id).is_none()).collect();
        let message = format!("`{id}` cannot be imported without {}, which it depends on", lacking.join(", "));
        errors.push(Diagnostic::error(&definition.span, message).with_hint("import them together"));
    }
    if errors.is_empty() { Ok(objects) } else { Err(errors) }
}

/// Only its handler knows a custom resource's attributes, and an import calls none.
fn unanswered(state: &State, blueprint: &Blueprint, known: &BTreeMap<String, Known>) -> Vec<Diagnostic> {
    let properties = blueprint.resources.values().map(|definition| &definition.properties);
    let outputs = blueprint.outputs.values().flat_map(|output| output.export.iter().chain([&output.value]));
    let lacking = properties.chain(outputs).flat_map(Node::references).filter_map(|reference| {
        let (id, name) = (&reference.resource, reference.attribute.as_ref()?);
        let is_new = state.serving(id).is_none() && is_custom(&blueprint.resources.get(id)?.type_name);
        (is_new && recorded(&known.get(id)?.attributes, name).is_none()).then(|| {
            let message = format!("the attribute {name} of the custom resource `{id}` cannot be read");
            let hint = format!("add {id}.{name}=VALUE, with the value that its handler last gave");
            (format!("{id}.{name}"), Diagnostic::error(&reference.span, message).with_hint(hint))
        })
    });
    lacking.collect::<BTreeMap<_, _>>().into_values().collect()
}

fn check_known(session: &Session<'_>, state: &State, goal: &Goal, id: &str, known: &Known) -> Result<(), Diagnostic> {
    let resources = &goal.blueprint.resources;
    let Some(definition) = resources.get(id) else {
        let error = Diagnostic::general(format!("`{id}` cannot be imported: the template has no such resource"));
        return Err(error.with_near_miss(id, resources.keys().map(String::as_str)));
    };
    // What fills a slot goes by another id in each tool, and the template says which slot that is.
    let is_same = |object: &Object| {
        let claims = session.catalog.of(object).map(|driver| driver.held_claims(object)).unwrap_or_default();
        is_called(&object.physical, &known.physical_id) || claims.iter().any(|claim| claim.kind == ClaimKind::Slot)
    };
    match state.serving(id).filter(|object| !is_same(object)) {
        None => Ok(()),
        Some(_) => {
            Err(Diagnostic::error(&definition.span, format!("`{id}` is another resource in this stack already"))
                .with_hint(format!("`backstay state forget {id}` lets go of that one")))
        }
    }
}

async fn read(
    session: &Session<'_>,
    state: &State,
    goal: &Goal,
    (id, definition): (&str, &Definition),
    known: Option<&Known>,
) -> Result<Object, Vec<Diagnostic>> {
    let source = |reference: &Reference| state.serving(&reference.resource).cloned();
    let wanted = Wanted::resolve(session, goal, id, false, &source).await?;
    let known = known.cloned().unwrap_or_else(|| Known { physical_id: session.token(), ..Known::default() });
    let located = async {
        let schema = session.catalog.schema(&wanted.resource_type, &wanted.span)?;
        let driver = session.catalog.route(&schema, &wanted.properties, &wanted.span)?;
        let object = locate(&wanted, &driver, &known).await?;
        let serving = |id: &str| Some(state.serving(id)?.generation);
        let placement = placement(definition, &wanted, &driver, object.placement.generated_name.clone(), serving);
        Ok(Object { placement, ..object })
    };
    located.await.map_err(|one: Diagnostic| vec![one])
}

fn admit(state: &mut State, object: Object) -> Result<Arc<Object>, Diagnostic> {
    // Handlers often give all their resources one id.
    let twin = holder(state, &object.resource_type, &object.physical.identifier);
    if let Some(twin) = twin.filter(|_| !is_custom(&object.resource_type)) {
        let (id, other) = (object.logical_id(), twin.logical_id());
        return Err(Diagnostic::general(format!("`{id}` cannot be imported: that resource is `{other}` already")));
    }
    let object = Arc::new(enrol(state, object, true));
    state.current.insert(object.logical_id().to_owned(), object.generation);
    state.objects.insert(object.generation, object.clone());
    Ok(object)
}
