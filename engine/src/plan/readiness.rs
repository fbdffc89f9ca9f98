//! Readiness checks: what must succeed after a resource is written, and before its dependents are.
//!
//! A pass is not journaled. A deploy that takes up an unfinished run checks all that this run has written.

use std::collections::{BTreeMap, BTreeSet};

use backstay_journal::State;

use super::{Action, Plan, Step};
use crate::progress::Checker;
use crate::session::{Session, Source};
use crate::template::{Blueprint, Check, Node, Probe};
use crate::value::{Diagnostic, Vault, marker};

/// The check of one logical id in a deploy.
#[derive(Clone)]
pub(crate) struct Scheduled {
    pub node: Node,
    /// An unfinished run wrote the resource, so it is checked even if this run does not write it.
    pub is_owed: bool,
    shown: Check,
    is_from_template: bool,
}

/// Gives the plan of a deploy its checks, and notes those that are going to run. An earlier stage has seen to `passed`.
pub(crate) fn schedule(
    session: &Session<'_>,
    state: &State,
    plan: &mut Plan,
    passed: &BTreeSet<String>,
) -> Result<(), Diagnostic> {
    let empty = BTreeMap::new();
    let configured = session.engine.observer.checker().map_or(&empty, Checker::configured);
    for id in configured.keys().filter(|id| !plan.goal.declares(id) && !plan.goal.defers(id)) {
        plan.preview.notes.push(format!("The settings have a readiness check for {id}, which is not in this stack."));
    }
    for (id, step) in &plan.steps {
        let own = configured.get(id).map(Check::to_node);
        let is_from_template = own.is_none();
        let Some(node) = own.or_else(|| plan.goal.blueprint.resources.get(id)?.readiness.clone()) else { continue };
        check_references(&plan.goal.blueprint, id, &node)?;
        let shown = Check::shown(&node)?;
        let is_owed = is_owed(state, step) && !passed.contains(id);
        if is_owed || step.diff.action > Action::Nothing {
            plan.preview.notes.push(format!("{id} is checked for readiness with: {shown}"));
        }
        plan.checks.insert(id.clone(), Scheduled { node, is_owed, shown, is_from_template });
    }
    Ok(())
}

/// Refuses a deploy with checks that may not run, or cannot.
pub(crate) fn permit(session: &Session<'_>, plan: &Plan) -> Result<(), Vec<Diagnostic>> {
    let checker = session.engine.observer.checker();
    let refusal = |(id, check): (&String, &Scheduled)| {
        let Some(checker) = checker else { return Some(no_checker(id, check)) };
        let is_command = !matches!(check.shown.probe, Probe::Url(_));
        (is_command && check.is_from_template && !checker.allows_commands()).then(|| {
            let message = format!("the template checks `{id}` with a command, which is not allowed: {}", check.shown);
            Diagnostic::error(&check.node.span, message).with_hint(
                "nothing was changed; if you trust it, pass --allow-commands, or set `allow_commands = true` in backstay.toml",
            )
        })
    };
    let refusals: Vec<_> = plan.checks.iter().filter_map(refusal).collect();
    if refusals.is_empty() { Ok(()) } else { Err(refusals) }
}

impl Scheduled {
    pub async fn run(
        &self,
        session: &Session<'_>,
        blueprint: &Blueprint,
        id: &str,
        source: Source<'_>,
    ) -> Result<(), Diagnostic> {
        let vault = &session.engine.vault;
        let checker = session.engine.observer.checker();
        let resolved = session.once_written(blueprint, id, &self.node, source).await?;
        let check = Check::read(&resolved, &|value| in_clear(value, vault))?;
        checker
            .ok_or_else(|| no_checker(id, self))?
            .run(id, &check)
            .await
            .map_err(|why| Diagnostic::error(&self.node.span, format!("`{id}` is not ready: {why}")))
    }
}

fn no_checker(id: &str, check: &Scheduled) -> Diagnostic {
    Diagnostic::error(&check.node.span, format!("`{id}` has a readiness check, and this program runs none"))
}

fn is_owed(state: &State, step: &Step) -> bool {
    let (Some(run), Some(subject)) = (&state.run, &step.subject) else { return false };
    !subject.established || run.steps.iter().any(|written| written.generation == subject.generation)
}

/// Only the resource and what it waits for are sure to be there when the check runs.
fn check_references(blueprint: &Blueprint, id: &str, check: &Node) -> Result<(), Diagnostic> {
    let upstream = blueprint.upstream([id]);
    let Some(stray) = check.references().into_iter().find(|it| !upstream.contains(it.resource.as_str())) else {
        return Ok(());
    };
    let other = &stray.resource;
    let (problem, hint) = if blueprint.resources.contains_key(other) {
        ("which it does not depend on", format!("add `{other}` to the `DependsOn` of `{id}`"))
    } else {
        ("which is not a resource of the stack", "write `${!` for a `${` that is meant as text".to_owned())
    };
    let message = format!("the readiness check of `{id}` refers to `{other}`, {problem}");
    Err(Diagnostic::error(&stray.span, message).with_hint(hint))
}

fn in_clear(value: &Node, vault: &Vault) -> Result<String, Diagnostic> {
    let stored = value.to_json(vault)?;
    let sealed = stored.as_str().filter(|text| marker::is_sealed(text));
    let sealed = sealed.ok_or_else(|| Diagnostic::error(&value.span, "a value of a readiness check is not known"))?;
    vault.open_text(sealed).map_err(|error| Diagnostic::error(&value.span, error.to_string()))
}
