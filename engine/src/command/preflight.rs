//! Finds what a plan, or the way back from it, needs and does not have. All of it is reported at once.

use std::cell::RefCell;
use std::collections::BTreeSet;

use async_trait::async_trait;
use backstay_journal::{ChangeType, Object, Properties, Stack, State};

use super::exchange::Exchange;
use super::{DeployOptions, TemplateInput, planning};
use crate::custom::is_custom;
use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::error::Error;
use crate::marker;
use crate::plan::{Direction, Goal, Need, Plan, Step};
use crate::provider::{Declared, Lack};
use crate::session::Session;
use crate::template::{Blueprint, Import, Imports};

/// What the stacks of one command have planned and said so far.
#[derive(Default)]
pub(super) struct Ledger {
    /// The type and the properties of each resource that is to be created.
    created: RefCell<Vec<(String, Properties)>>,
    /// A stack that waits for another is planned twice.
    warned: RefCell<BTreeSet<String>>,
}

/// The checked plan of a template.
pub(super) async fn plan_template(
    session: &Session<'_>,
    state: &State,
    (input, stack): (&TemplateInput<'_>, &Stack),
    exchange: &Exchange<'_>,
    options: &DeployOptions<'_>,
) -> Result<Plan, Error> {
    let compile = async |imports: &dyn Imports| {
        let goal = Box::pin(session.engine.compile(input, state, stack, imports)).await?;
        let moves = options.moves.get(&stack.name).cloned().unwrap_or_default();
        Ok::<_, Error>(Goal { replace: options.replace.clone(), moves, ..goal })
    };
    let mut imports = Watched { imports: exchange, missing: RefCell::default(), is_lenient: false };
    let refusal = match compile(&imports).await {
        Ok(goal) => return plan_goal(session, state, goal, exchange, options).await,
        Err(refusal) if imports.missing.borrow().is_empty() => return Err(refusal),
        Err(refusal) => refusal,
    };
    // The command is refused already. Planning on without the imports finds what else is lacking.
    imports.is_lenient = true;
    let Ok(goal) = compile(&imports).await else { return Err(refusal) };
    let found = imports.findings(&goal.blueprint);
    let refusal = if found.is_empty() { refusal } else { found.into() };
    let (_, others) = Box::pin(examine(session, state, goal, exchange.ledger(), options)).await;
    Err(refusal.and(others.into()))
}

pub(super) async fn plan_goal(
    session: &Session<'_>,
    state: &State,
    goal: Goal,
    exchange: &Exchange<'_>,
    options: &DeployOptions<'_>,
) -> Result<Plan, Error> {
    let ledger = exchange.ledger();
    let (plan, findings) = Box::pin(examine(session, state, goal, ledger, options)).await;
    if findings.iter().any(Diagnostic::is_error) {
        return Err(findings.into());
    }
    let news = findings.iter().filter(|warning| ledger.warned.borrow_mut().insert(warning.to_string()));
    news.for_each(|warning| session.engine.observer.diagnosed(warning));
    plan
}

/// The plan takes a reference that cannot be read as unknown, so it is of no use if a finding is an error.
async fn examine(
    session: &Session<'_>,
    state: &State,
    goal: Goal,
    ledger: &Ledger,
    options: &DeployOptions<'_>,
) -> (Result<Plan, Error>, Vec<Diagnostic>) {
    let (plan, mut findings) = session.references.collecting(planning::plan(session, state, goal, options)).await;
    let is_checked =
        |plan: &&Plan| plan.goal.direction == Direction::Forward && session.engine.cloud.offline().is_none();
    if let Some(plan) = plan.as_ref().ok().filter(is_checked) {
        let check = Check { session, state, plan };
        findings.extend(check.ahead(ledger).await);
        let mut back = check.way_back().await;
        // What the plan lacks too has been reported, with the same fix.
        let is_advised =
            |fix: &String| findings.iter().any(|each| each.hint.as_ref().is_some_and(|hint| hint.starts_with(fix)));
        back.retain(|warning| !warning.hint.as_ref().is_some_and(is_advised));
        findings.append(&mut back);
    }
    (plan, findings)
}

/// Notes the imports that do not exist.
struct Watched<'a> {
    imports: &'a dyn Imports,
    missing: RefCell<BTreeSet<Import>>,
    /// Answers that they are not known yet.
    is_lenient: bool,
}

#[async_trait(?Send)]
impl Imports for Watched<'_> {
    async fn import(&self, what: &Import) -> Result<Option<String>, String> {
        let is_missing = self.missing.borrow().contains(what);
        let value = if is_missing { None } else { self.imports.import(what).await? };
        self.missing.borrow_mut().extend(value.is_none().then(|| what.clone()));
        Ok(value.or_else(|| self.is_lenient.then(|| marker::UNKNOWN.to_owned())))
    }
}

impl Watched<'_> {
    fn findings(&self, blueprint: &Blueprint) -> Vec<Diagnostic> {
        let outputs = blueprint.outputs.values().flat_map(|output| output.export.iter().chain([&output.value]));
        let nodes = blueprint.resources.values().map(|definition| &definition.properties).chain(outputs);
        let standing = nodes.flat_map(crate::template::Node::standing_imports);
        standing.filter(|(what, _)| self.missing.borrow().contains(what)).map(|(what, at)| what.missing(at)).collect()
    }
}

struct Check<'a> {
    session: &'a Session<'a>,
    state: &'a State,
    plan: &'a Plan,
}

impl Check<'_> {
    /// What the settings that are to be written name.
    async fn ahead(&self, ledger: &Ledger) -> Vec<Diagnostic> {
        let written: Vec<&Step> = self.plan.steps.values().filter(|step| step.fit.need > Need::Nothing).collect();
        let new = written.iter().filter(|step| step.fit.need == Need::Create);
        let mut created = ledger.created.borrow().clone();
        created.extend(new.map(|step| (step.wanted.resource_type.clone(), step.driver.clear(&step.wanted.properties))));
        ledger.created.replace(created.clone());
        let created: Vec<Declared<'_>> = created.iter().map(|(name, properties)| (name.as_str(), properties)).collect();
        let users: Vec<Declared<'_>> =
            written.iter().map(|step| (step.wanted.resource_type.as_str(), &step.wanted.properties)).collect();
        let lacks = self.session.engine.cloud.lacks(&users, &created).await;
        lacks.into_iter().filter_map(|(user, path, lack)| Some(self.needed(written.get(user)?, &path, lack))).collect()
    }

    fn needed(&self, step: &Step, path: &str, mut lack: Lack) -> Diagnostic {
        let id = &step.wanted.logical_id;
        let is_running_handler = |each: &&Step| each.fit.need > Need::Nothing && is_custom(&each.wanted.resource_type);
        let maker = step.dependencies.iter().filter_map(|id| self.plan.steps.get(id)).find(is_running_handler);
        if let Some(maker) = maker.filter(|_| lack.is_certain) {
            let problem = format!("{}, unless the handler of `{}` sees to that", lack.problem, maker.wanted.logical_id);
            lack = Lack { problem, is_certain: false, ..lack };
        }
        let definition = self.plan.goal.blueprint.resources.get(id);
        let span = definition.map_or(&step.wanted.span, |definition| definition.properties.span_of(path));
        let severity = if lack.is_certain { Severity::Error } else { Severity::Warning };
        Diagnostic { severity, ..self.warning(span, &format!("`{id}` needs"), &lack) }
    }

    /// What the recorded settings of the resources that are changed or removed name.
    async fn way_back(&self) -> Vec<Diagnostic> {
        let engine = self.session.engine;
        let changes = self.plan.preview.changes.iter().filter(|change| self.is_written(&change.id, change.action));
        let ids = changes.map(|change| change.moved_from.as_ref().unwrap_or(&change.id));
        let objects: Vec<&Object> =
            ids.filter_map(|id| self.state.committed.objects.get(id)).map(|each| &**each).collect();
        let users: Vec<Declared<'_>> =
            objects.iter().map(|object| (object.resource_type.as_str(), &object.settings.properties)).collect();
        let lacks = engine.cloud.lacks(&users, &[]).await.into_iter();
        let mut lacks: Vec<_> =
            lacks.filter_map(|(user, path, lack)| Some((*objects.get(user)?, path, lack))).collect();
        for object in objects {
            for (key, value) in &object.settings.properties {
                lacks.extend(engine.lost_references(value).await.into_iter().map(|lack| (object, key.clone(), lack)));
            }
        }
        let target = self.state.committed.target.as_ref().filter(|_| !lacks.is_empty());
        let deployed = target.and_then(|target| Blueprint::load(&target.blueprint).ok()).unwrap_or_default();
        let warning = |(object, path, lack): (&Object, String, Lack)| {
            let id = object.logical_id();
            let place = deployed.resources.get(id).and_then(|definition| definition.place_of(&path));
            let place = place.map(|place| format!(", as deployed from {place},")).unwrap_or_default();
            let span = self.plan.steps.get(id).map(|step| step.wanted.span.clone()).unwrap_or_default();
            self.warning(&span, &format!("a rollback of `{id}`{place} would need"), &lack)
        };
        lacks.into_iter().map(warning).collect()
    }

    /// A new policy or a new logical id alone makes no call, there or back.
    fn is_written(&self, id: &str, action: ChangeType) -> bool {
        action == ChangeType::Delete || self.plan.steps.get(id).is_some_and(|step| step.fit.need > Need::Nothing)
    }

    fn warning(&self, span: &Span, opening: &str, lack: &Lack) -> Diagnostic {
        let vault = &self.session.engine.vault;
        let message = vault.redact(&format!("{opening} {}, which {}", lack.subject, lack.problem));
        Diagnostic { hint: lack.fix.as_ref().map(|fix| vault.redact(fix)), ..Diagnostic::warning(span, message) }
    }
}
