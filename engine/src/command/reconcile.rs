//! The two ways to end drift: bring the cloud back to the record, or the record to the cloud.

use std::sync::Arc;

use backstay_journal::{ChangeType, Closing, Disposal, Event, Object, RunKind, State, Target};

use super::manage::require_finished;
use super::{DeployOptions, Engine, Report};
use crate::drift::{Scope, Sighting, Survey, unstated};
use crate::error::Error;
use crate::execute::Run;
use crate::plan::{Goal, compare};
use crate::schema::Difference;
use crate::template::Blueprint;

/// What the template must say of one resource to match what was accepted.
#[derive(Clone, Debug)]
pub struct TemplateEdit {
    pub id: String,
    pub resource_type: String,
    /// `file:line`.
    pub place: Option<String>,
    /// `None` removes the resource. Otherwise `actual` is the value to write, or null to remove. Secrets are masked.
    pub change: Option<Difference>,
}

impl Engine {
    /// Writes the drifted paths back, and creates what was deleted. `options.refresh` says which.
    pub async fn revert_drift(&self, options: &DeployOptions<'_>) -> Result<Report, Error> {
        self.locked(async |run| {
            let (state, target) = run.at_rest()?;
            let goal = Goal {
                blueprint: Blueprint::load(&target.blueprint)?,
                tags: target.tags.clone(),
                restore: state.committed.objects.clone(),
                replace: options.replace.clone(),
                // What was forgotten is not the stack's to make again.
                orphans: state.committed.objects.keys().filter(|id| state.serving(id).is_none()).cloned().collect(),
                ..Goal::default()
            };
            run.advance(RunKind::RevertDrift, None, goal, options).await
        })
        .await
    }

    /// Records the live values as a new revision, with no write to the cloud. A deleted resource leaves the stack,
    /// unless something still refers to it.
    pub async fn accept_drift(&self, scope: &Scope) -> Result<Vec<TemplateEdit>, Error> {
        self.locked(async |run| {
            let (state, target) = run.at_rest()?;
            let mut acceptance = Acceptance::new(&state, &target)?;
            let serving = state.current.keys().filter_map(|id| state.serving(id));
            let objects: Vec<_> = serving.filter(|object| scope.includes(object)).collect();
            let (mut gone, mut heals) = (Vec::new(), Vec::new());
            for (object, sighting) in
                objects.iter().zip(Survey::new(&run.session, &state).await.look_twice(&objects).await)
            {
                match sighting {
                    Sighting::Gone => gone.push(&***object),
                    Sighting::Edited(edited) => {
                        let settings = edited.settings(object, |path| !scope.ignores(object, path));
                        if settings != object.settings {
                            let (generation, attributes) = (object.generation, edited.attributes(&settings)?);
                            heals.push(Event::Healed { generation, attributes });
                            acceptance.record(object, settings);
                        }
                    }
                    Sighting::Same | Sighting::Unseen(_) => {}
                }
            }
            acceptance.drop_unread(gone);
            let Acceptance { blueprint, closing, edits } = acceptance;
            if !closing.changes.is_empty() {
                let target = Target { blueprint: blueprint.store(&self.vault)?, ..(*target).clone() };
                run.begin(RunKind::AcceptDrift, Some(Arc::new(target)))?;
                heals.into_iter().try_for_each(|event| run.write(event))?;
                run.write_durably(Event::Committed(closing)).await?;
            }
            Ok(edits)
        })
        .await
    }
}

impl Run<'_> {
    fn at_rest(&self) -> Result<(State, Arc<Target>), Error> {
        self.refuse_in_window()?;
        let state = self.state(Clone::clone);
        require_finished(&state)?;
        let target = state.committed.target.clone().unwrap_or_default();
        Ok((state, target))
    }
}

struct Acceptance {
    blueprint: Blueprint,
    closing: Closing,
    edits: Vec<TemplateEdit>,
}

impl Acceptance {
    fn new(state: &State, target: &Target) -> Result<Self, Error> {
        let closing = Closing {
            revision: state.committed.number + 1,
            outputs: state.committed.outputs.clone(),
            disposals: state.disposals.clone(),
            ..Closing::default()
        };
        Ok(Self { blueprint: Blueprint::load(&target.blueprint)?, closing, edits: Vec::new() })
    }

    fn record(&mut self, object: &Object, mut settings: backstay_journal::Settings) {
        for change in compare(&object.settings, &settings) {
            self.advise(object, Some(change));
        }
        // As a setting, the next deploy would remove the statements even from a template that had come to declare them.
        settings.properties.shift_remove(unstated::POLICY);
        self.closing.changes.insert(object.logical_id().to_owned(), ChangeType::Update);
        self.closing.accepted.insert(object.generation, settings);
    }

    /// Deleted resources that refer to each other go together.
    fn drop_unread(&mut self, mut gone: Vec<&Object>) {
        let can_go = |blueprint: &Blueprint, object: &Object| !blueprint.refers_to(object.logical_id());
        while let Some(next) = gone.iter().position(|object| can_go(&self.blueprint, object)) {
            let object = gone.swap_remove(next);
            self.advise(object, None);
            self.blueprint.resources.shift_remove(object.logical_id());
            self.closing.changes.insert(object.logical_id().to_owned(), ChangeType::Delete);
            self.closing.disposals.insert(object.generation, Disposal::Release);
        }
    }

    fn advise(&mut self, object: &Object, change: Option<Difference>) {
        let (id, path) = (object.logical_id(), change.as_ref().map_or("", |change| &change.path));
        let place = self.blueprint.resources.get(id).and_then(|definition| definition.place_of(path));
        self.edits.push(TemplateEdit { id: id.to_owned(), resource_type: object.resource_type.clone(), place, change });
    }
}
