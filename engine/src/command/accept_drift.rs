//! `drift --accept`: brings the record to the cloud.

use std::sync::Arc;

use backstay_journal::{ChangeType, Closing, Disposal, Event, Object, RunKind, State, Target};

use crate::live::drift::{ReadResult, Scope, Survey};
use crate::plan::compare;
use crate::provider::unstated;
use crate::run::lock;
use crate::schema::Difference;
use crate::session::{Engine, Error};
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

/// Records the live values as a new revision, with no write to the cloud. A deleted resource leaves the stack,
/// unless something still refers to it.
pub async fn accept_drift(engine: &Engine, scope: &Scope) -> Result<Vec<TemplateEdit>, Error> {
    lock::hold_alone(engine, async |run| {
        let state = run.state(Clone::clone);
        super::require_finished(&state)?;
        engine.vault.keys.require()?;
        let target = state.committed.target.clone().unwrap_or_default();
        let mut acceptance = Acceptance::new(&state, &target)?;
        let serving = state.current.keys().filter_map(|id| state.serving(id));
        let objects: Vec<_> = serving.filter(|object| scope.includes(object)).collect();
        let mut gone = Vec::new();
        for (object, result) in objects.iter().zip(Survey::new(&run.session, &state).await.look_twice(&objects).await) {
            match result {
                ReadResult::Gone | ReadResult::Foreign(_) => gone.push(&***object),
                ReadResult::Edited(edited) => {
                    let settings = edited.settings(object, |path| !scope.ignores(object, path))?;
                    if settings != object.settings {
                        let generation = object.generation;
                        let attributes = edited.attributes(&settings)?;
                        acceptance.closing.healed.insert(generation, attributes);
                        acceptance.record(object, settings);
                    }
                }
                ReadResult::Same | ReadResult::Unseen(_) => {}
            }
        }
        acceptance.drop_unread(gone);
        let Acceptance { blueprint, closing, edits } = acceptance;
        if !closing.changes.is_empty() {
            let target = Target { blueprint: blueprint.store(&engine.vault)?, ..(*target).clone() };
            engine.vault.keys.start_for(&serde_json::json!([target, closing]))?;
            engine.guard_key().await?;
            lock::begin(run, RunKind::AcceptDrift, Some(Arc::new(target)), None)?;
            run.write_durably(Event::Committed(closing)).await?;
        }
        Ok(edits)
    })
    .await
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
        // And it would overwrite a value that no template can state.
        settings.properties.shift_remove(unstated::ENCRYPTED);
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
        let id = object.logical_id();
        let path = change.as_ref().map_or("", |change| &change.path);
        let place = self.blueprint.resources.get(id).and_then(|definition| definition.place_of(path));
        self.edits.push(TemplateEdit { id: id.to_owned(), resource_type: object.resource_type.clone(), place, change });
    }
}
