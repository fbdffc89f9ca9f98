//! Commands that change how the stack holds its resources, and leave their settings alone.

use std::sync::Arc;

use backstay_journal::{Event, Generation, Object, RunKind, State};

use super::lock::locked_late;
use super::{DeployOptions, Engine, Report};
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::execute::Run;
use crate::plan::Goal;
use crate::template::Blueprint;

impl Run<'_> {
    pub(super) fn follow_termination_protection(&self, on: bool) -> Result<(), Error> {
        let differs = self.state(|state| if on { !state.stack_protected } else { state.protected_by_app });
        if differs { self.write(Event::TerminationProtection { on }) } else { Ok(()) }
    }
}

impl Engine {
    /// Protects the resources from deletion and replacement, or with none named, the stack from `destroy`.
    pub async fn protect(&self, logical_ids: &[String], on: bool) -> Result<(), Error> {
        self.locked(async |run| {
            let generations: Vec<Option<Generation>> = run.state(|state| {
                require_deployed(state)?;
                logical_ids.iter().map(|id| Ok(Some(committed(state, id)?.generation))).collect::<Result<_, Error>>()
            })?;
            let whole_stack = logical_ids.is_empty().then_some(None);
            generations
                .into_iter()
                .chain(whole_stack)
                .try_for_each(|generation| run.write(Event::Protected { generation, on }))
        })
        .await
    }

    /// Protects the stack as its CDK app says. A protection that [`protect`](Self::protect) gave stays.
    pub async fn follow_termination_protection(&self, on: bool) -> Result<(), Error> {
        locked_late(&[self], async |runs| runs[0].follow_termination_protection(on)).await
    }

    /// Gives a resource another logical id. It is a run like any other, since the resource's tags name the id.
    pub async fn move_resource(&self, from: &str, to: &str) -> Result<Report, Error> {
        self.locked(async |run| {
            run.refuse_in_window()?;
            let goal = run.state(|state| renaming(state, from, to))?;
            run.advance(RunKind::Move, None, goal, &DeployOptions::default()).await
        })
        .await
    }

    /// Lets go of every resource with one of these logical ids. They stay in the cloud.
    pub async fn forget(&self, logical_ids: &[String]) -> Result<(), Error> {
        self.locked(async |run| {
            run.refuse_in_window()?;
            let state = run.state(Clone::clone);
            require_finished(&state)?;
            let known = || state.objects.values().map(|object| object.logical_id());
            if let Some(stray) = logical_ids.iter().find(|id| !known().any(|known| known == *id)) {
                return Err(no_such_resource(stray, known()));
            }
            run.session.catalog.load(&state, []).await;
            let named = state.objects.values().filter(|object| logical_ids.iter().any(|id| id == object.logical_id()));
            named.map(|object| Event::Forgot { generation: object.generation }).try_for_each(|event| run.write(event))
        })
        .await
    }
}

fn renaming(state: &State, from: &str, to: &str) -> Result<Goal, Error> {
    require_finished(state)?;
    let moved = committed(state, from)?.clone();
    let is_id = |id: &str| (1..=255).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if !to.split('/').all(is_id) {
        let hint = "use 1 to 255 letters and digits, after `Stack/` for a resource in a nested stack";
        return Err(Error::refused(format!("`{to}` is not a logical id"), hint));
    }
    let target = state.committed.target.clone().unwrap_or_default();
    let mut blueprint = Blueprint::load(&target.blueprint)?;
    if blueprint.resources.contains_key(to) {
        return Err(Error::refused(
            format!("the stack already has a `{to}`"),
            "move that one first, or choose another id",
        ));
    }
    blueprint.rename(from, to);
    let mut restore = state.committed.objects.clone();
    // A nested stack takes its resources along.
    for id in state.committed.objects.keys() {
        let Some(inner) = id.strip_prefix(from).filter(|inner| inner.starts_with('/')) else { continue };
        let renamed = format!("{to}{inner}");
        if blueprint.resources.contains_key(&renamed) {
            return Err(Error::refused(format!("the stack already has a `{renamed}`"), "move that one first"));
        }
        blueprint.rename(id, &renamed);
        restore.remove(id);
        restore.insert(renamed, committed(state, id)?.clone());
    }
    restore.remove(from);
    restore.insert(to.to_owned(), moved);
    Ok(Goal { blueprint, tags: target.tags.clone(), restore, ..Goal::default() })
}

fn require_deployed(state: &State) -> Result<(), Error> {
    match state.stack {
        Some(_) => Ok(()),
        None => Err(Error::refused("the stack has not been deployed", "deploy it first")),
    }
}

pub(super) fn require_finished(state: &State) -> Result<(), Error> {
    match state.run {
        None => require_deployed(state),
        Some(_) => Err(Error::unsettled(
            "a run is unfinished",
            "finish it with `backstay deploy`, or undo it with `backstay rollback`",
        )),
    }
}

fn committed<'a>(state: &'a State, logical_id: &str) -> Result<&'a Arc<Object>, Error> {
    let objects = &state.committed.objects;
    let object = objects.get(logical_id).and_then(|object| state.objects.get(&object.generation));
    object.ok_or_else(|| no_such_resource(logical_id, objects.keys().map(String::as_str)))
}

/// The error for a logical id that is none of those `known`.
pub fn no_such_resource<'a>(logical_id: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    Diagnostic::general(format!("the stack has no resource `{logical_id}`"))
        .with_hint("`backstay resources` lists them")
        .with_near_miss(logical_id, known)
        .into()
}
