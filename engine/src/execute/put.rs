//! Makes one logical id what the goal wants, once it is known what that takes.

use std::collections::BTreeSet;
use std::sync::Arc;

use backstay_journal::{ChangeType, Condition, Event, Generation, Intent, Object, Operation, Placement, Settings};

use super::Stop;
use super::apply::Apply;
use super::create::Created;
use super::job::Job;
use super::mutate::{Rewrite, Updated};
use super::placement::placement;
use crate::plan::{Desired, Step, is_capture};
use crate::provider::meter::Meter;
use crate::provider::ownership;
use crate::session::Driver;
use crate::session::baseline::Lesson;
use crate::value::Diagnostic;

pub(super) struct Put<'a, 'b> {
    pub apply: &'b Apply<'a>,
    pub step: &'a Step,
    pub desired: &'b Desired,
    pub meter: &'b Meter,
    pub change_type: ChangeType,
}

impl Put<'_, '_> {
    pub fn keep(&self, object: &Object) -> Result<(), Stop> {
        let run = self.apply.run;
        let placement =
            self.placement(&run.session.catalog.of(object)?, self.desired.generated_name_on(object), Some(object));
        if !object.established && object.baseline.is_none() && !run.session.owners.has_made(object.generation) {
            // The run that made it may have been killed before it had read it back.
            run.session.read_back(object, Lesson::default(), None);
        }
        if placement != object.placement || !run.state(|state| state.is_current(object)) {
            run.record(Event::Placed { generation: object.generation, placement })?;
        }
        Ok(())
    }

    pub async fn update(&self, object: &Arc<Object>) -> Result<(), Stop> {
        let driver = self.desired.updater(&self.apply.run.session.catalog, object)?;
        if driver.route != self.step.driver.route {
            // The plan showed no change of route.
            self.desired.check_mapped(&self.step.driver)?;
        }
        self.desired.check_request(&driver, Some(object))?;
        let claims = driver.claims(&self.desired.settings_on(object, &driver).properties);
        self.apply.claim(self.step, self.desired, claims, Some(object.generation))?;
        self.rewrite(&mut self.job(driver), object).await
    }

    pub async fn create(&self) -> Result<(), Stop> {
        let desired = self.desired;
        let driver = &self.step.driver;
        desired.check_mapped(driver)?;
        let early = self.apply.early_creates.borrow().get(desired.logical_id.as_str()).copied();
        let draft = self.creation(early.and_then(|generation| self.apply.run.early_intent(generation)).as_deref());
        self.apply.claim(self.step, desired, driver.claims(&draft.settings.properties), None)?;
        let mut job = self.job(driver.clone());
        job.early = early;
        job.driver.context.is_in_haste = self.apply.only_awaited.contains(&desired.logical_id);
        job.preserve_shared(&draft).await?;
        let settings = draft.settings.clone();
        match job.create(draft).await? {
            Created::Whole => {
                job.read_back_create(&desired.logical_id);
                Ok(())
            }
            Created::Partial(object) => self.rewrite(&mut job, &object).await,
            // If making the old resource again gives its replacement, a rollback keeps that and rewrites it.
            Created::HandedBack(object)
                if self.apply.plan.goal.undoes() && object.logical_id() == desired.logical_id =>
            {
                self.rewrite(&mut job, &object).await
            }
            // Lambda answers with its last version if the function has not changed since, so that one is up to date.
            Created::HandedBack(object)
                if is_capture(&object.resource_type) && self.apply.plan.disposals.contains_key(&object.generation) =>
            {
                self.rewrite_to(&mut job, &object, settings).await
            }
            Created::HandedBack(object) => {
                Err(self.apply.collision(self.step, "an identity of its own", object.logical_id()))
            }
        }
    }

    /// The draft of the create. It keeps a name that was made up for an `earlier` one.
    pub fn creation(&self, earlier: Option<&Intent>) -> Intent {
        let session = &self.apply.run.session;
        let desired = self.desired;
        let driver = &self.step.driver;
        let mut settings = Settings { properties: desired.properties.clone(), tags: desired.tags.clone() };
        let mut generated_name = desired.generated_name.clone();
        let naming = driver.provider.naming(&driver.clear(&desired.properties));
        if let Some(naming) = naming.filter(|naming| !desired.properties.contains_key(&naming.property)) {
            let earlier = earlier.filter(|earlier| earlier.placement.generated_name.as_ref() == Some(&naming.property));
            let name = earlier.and_then(|earlier| earlier.settings.properties.get(&naming.property).cloned());
            let fresh = || {
                ownership::generate_name(&naming, &session.engine.stack_name, &desired.logical_id, &session.token())
                    .into()
            };
            settings.properties.insert(naming.property.clone(), name.unwrap_or_else(fresh));
            generated_name = Some(naming.property);
        }
        let old = self.step.predecessor.as_ref();
        let disposal = old.and_then(|old| self.apply.plan.disposals.get(&old.generation));
        Intent {
            old_resource_retained: disposal.is_some_and(|disposal| !disposal.deletes()),
            ..self.draft(Operation::Create, driver, old, settings, generated_name)
        }
    }

    async fn rewrite(&self, job: &mut Job<'_>, object: &Arc<Object>) -> Result<(), Stop> {
        self.rewrite_to(job, object, self.desired.settings_on(object, &job.driver)).await
    }

    async fn rewrite_to(&self, job: &mut Job<'_>, object: &Arc<Object>, settings: Settings) -> Result<(), Stop> {
        let run = self.apply.run;
        let goal = &self.apply.plan.goal;
        let id = &self.desired.logical_id;
        let none = BTreeSet::new();
        let edit = goal.edits.get(&object.generation);
        let noticed = run.state(|state| Some(state.run.as_ref()?.edits.get(&object.generation)?.after.clone()));
        if let Some(edit) = edit.filter(|edit| !goal.undoes() && noticed.as_ref() != Some(&edit.after)) {
            run.record(Event::Noticed { generation: object.generation, edit: Box::new(edit.clone()) })?;
        }
        let mut rewrite = Rewrite {
            object,
            draft: self.draft(
                Operation::Update,
                &job.driver,
                Some(object),
                settings,
                self.desired.generated_name_on(object),
            ),
            everything: run.state(|state| goal.reads_what_is_gone(state, object)),
            edit,
            read_attributes: self.apply.read_attributes.get(id).unwrap_or(&none),
        };
        super::handover::hold(run, &mut rewrite, |id| self.apply.expects(id));
        job.driver.context.finishes_create = object.condition == Condition::Partial && !object.established;
        job.early = run.early_intent(object.generation).map(|intent| intent.generation);
        job.aim(goal, object, &rewrite.draft)?;
        let fate = match job.update(&rewrite).await? {
            Updated::Written => {
                job.read_back_update(&rewrite);
                return Ok(job.record_unrestored(id)?);
            }
            Updated::Vanished => "was deleted outside backstay",
            Updated::Deleted => "no longer exists",
        };
        let message = format!("`{id}` ({}) {fate}", object.resource_type);
        let diagnostic = Diagnostic::error(&self.desired.span, message).with_hint("the next deploy creates it again");
        Err(Stop::Unforeseen(diagnostic))
    }

    pub fn draft(
        &self,
        operation: Operation,
        driver: &Driver,
        previous: Option<&Arc<Object>>,
        settings: Settings,
        generated_name: Option<String>,
    ) -> Intent {
        Intent {
            generation: previous.map_or(Generation(0), |previous| previous.generation),
            operation,
            change_type: self.change_type,
            resource_type: self.desired.resource_type.clone(),
            previous_resource_type: previous.map(|previous| previous.resource_type.clone()),
            provisioned_by: driver.route,
            token: String::new(),
            placement: self.placement(
                driver,
                generated_name,
                previous.filter(|_| operation != Operation::Create).map(Arc::as_ref),
            ),
            settings,
            previous_state: previous.cloned(),
            old_resource_retained: false,
            listing: None,
            snapshot: false,
            provisional: false,
        }
    }

    /// Of the object that is `kept`, or else of a new one.
    fn placement(&self, driver: &Driver, generated_name: Option<String>, kept: Option<&Object>) -> Placement {
        let definition = &self.apply.plan.goal.blueprint.resources[&self.desired.logical_id];
        let new = placement(definition, self.desired, driver, generated_name, |id| {
            // Settings that are left as they were still read what someone deleted, whatever stands in for that.
            let goal = &self.apply.plan.goal;
            let original = goal.restore().get(id).filter(|_| self.step.literal);
            let gone = original.filter(|original| self.apply.run.state(|state| goal.leaves_gone(state, original)));
            gone.map(|gone| gone.generation).or_else(|| self.apply.bound_to_serve(id))
        });
        Placement { known_locally: kept.map_or(new.known_locally, |object| object.placement.known_locally), ..new }
    }

    pub fn job(&self, driver: Driver) -> Job<'_> {
        let driver = driver.metered(self.meter);
        let mut job = Job::new(self.apply.run, driver, &self.apply.halt).at(&self.desired.span);
        job.driver.context.directives = Arc::new(job.driver.clear_directives(&self.desired.directives));
        job.skips_wait = self.apply.unneeded.contains(self.desired.logical_id.as_str());
        job
    }
}
