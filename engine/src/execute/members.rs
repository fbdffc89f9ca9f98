//! What an operation may do to shared lists. It removes no member that a surviving resource of any stack declares, and
//! leaves such a member with the survivor's content.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use backstay_journal::{Condition, HandEdit, Intent, Object, Settings, State};

use super::job::Job;
use super::{Run, Stop};
use crate::provider::members::{self, Member, MemberId, Place};
use crate::provider::{Failure, FailureKind, Undo};
use crate::session::{Driver, Index, Proof};
use crate::value::{Diagnostic, Span, is_custom, marker};

/// The `previous` side to give a provider: without the members that must stay, it has no reason to remove them.
pub(super) async fn before_update(
    run: &Run<'_>,
    driver: &Driver,
    proof: &Proof,
    object: &Object,
    previous: &Settings,
    desired: &Settings,
) -> Result<Settings, Failure> {
    let [had, wanted] = [previous, desired].map(|side| run.session.lists.of(object, &side.properties));
    let added: Vec<Member> = wanted.iter().filter(|it| it.content.is_some() && !it.is_among(&had)).cloned().collect();
    // A service, or the provider, would take what is there for a stranger's.
    let own = at_hand(run, &added, Some(object));
    for member in &added {
        if let Some(declared) = own.declared(member) {
            restate(run, proof, declared, member).await?;
        }
    }
    let dropped = had.into_iter().filter(|member| !member.is_among(&wanted));
    Ok(without(driver, previous, &spare(run, proof, object, dropped.collect()).await?))
}

/// Takes out of `previous` what a person added and `edit` is to leave. A template that changes the list would otherwise
/// win it whole.
pub(super) fn spare_edited(
    run: &Run<'_>,
    driver: &Driver,
    object: &Object,
    edit: &HandEdit,
    previous: &mut Settings,
    desired: &Settings,
) {
    let of = |settings: &Settings| run.session.lists.of(object, &settings.properties);
    let declared: Vec<Member> =
        object.attempted.iter().chain([&object.settings, &edit.recorded, desired]).flat_map(of).collect();
    let left = of(&edit.after);
    let mut theirs = of(previous);
    theirs.retain(|it| matches!(it.place, Place::Item(..)) && it.is_among(&left) && !it.is_among(&declared));
    *previous = without(driver, previous, &theirs);
}

/// The object to give a provider to delete, or `None` if all that it is must stay.
pub(super) async fn before_delete(
    run: &Run<'_>,
    driver: &Driver,
    proof: &Proof,
    object: &Object,
) -> Result<Option<Object>, Failure> {
    let mut spared = object.clone();
    for settings in spared.attempted.iter_mut().chain([&mut spared.settings]) {
        let kept = spare(run, proof, object, deleted_with(run, object, settings)).await?;
        if kept.iter().any(|member| member.place == Place::Whole) {
            return Ok(None);
        }
        *settings = without(driver, settings, &kept);
    }
    Ok(Some(spared))
}

/// Reads the other stacks while the intent is on its way, if the delete is going to ask them.
pub(super) async fn look_ahead(run: &Run<'_>, object: &Object) {
    if deleted_with(run, object, &object.settings).iter().any(can_be_shared) && !is_shared(run, object) {
        drop(run.session.lists.neighbours().await);
    }
}

/// What the object's delete takes out of lists that stay. The others go with their holders.
fn deleted_with(run: &Run<'_>, object: &Object, settings: &Settings) -> Vec<Member> {
    let mut leaving = run.session.lists.of(object, &settings.properties);
    run.state(|state| {
        let doomed = || state.pending_deletes().map(|(holder, _)| &**holder).chain([object]);
        leaving.retain(|member| !doomed().any(|holder| member.id.is_held_by(holder)));
    });
    leaving
}

fn can_be_shared(member: &Member) -> bool {
    member.place != Place::Effect && !member.is_exclusive
}

/// Whether another object of the stack declares one of its members. That one takes an intent to delete for a delete.
pub(super) fn is_shared(run: &Run<'_>, object: &Object) -> bool {
    let mut members = run.session.lists.of(object, &object.settings.properties);
    members.retain(can_be_shared);
    is_any_declared(run, &members, Some(object))
}

pub(super) fn is_any_declared(run: &Run<'_>, members: &[Member], asking: Option<&Object>) -> bool {
    let others = at_hand(run, members, asking);
    members.iter().any(|member| others.declared(member).is_some())
}

impl Run<'_> {
    /// What the pending deletes take out of lists that stay. A handler may read a list and write it back, so its member
    /// also stands for the whole list, with no key.
    pub fn leaving_members(&self) -> BTreeSet<MemberId> {
        let doomed: Vec<_> = self.state(|state| state.pending_deletes().map(|(object, _)| object.clone()).collect());
        let of = |object: &Arc<Object>| {
            let sides = object.attempted.iter().chain([&object.settings]);
            sides.flat_map(|side| self.session.lists.of(object, &side.properties)).collect::<Vec<_>>()
        };
        let mut ids = BTreeSet::new();
        for object in &doomed {
            for member in of(object).iter().filter(|it| !doomed.iter().any(|holder| it.id.is_held_by(holder))) {
                let list = member.ids().map(|id| MemberId { key: Vec::new(), ..id.clone() });
                ids.extend(list.filter(|_| is_custom(&object.resource_type)).chain(member.ids().cloned()));
            }
        }
        ids
    }
}

/// Marks the delete of a member whose run is being undone, so that its provider gives back what the create displaced.
/// A run that was carried on instead may have put another member in its place.
pub(super) fn undo(run: &Run<'_>, object: &Object) -> Option<Undo> {
    if object.established {
        return None;
    }
    let lists = &run.session.lists;
    let members = lists.of(object, &object.settings.properties);
    let is_last = || run.state(|state| !lists.has_others_beside(state, &members));
    (!members.is_empty() && is_last()).then(Undo::default)
}

impl Job<'_> {
    /// For a create that has met something: takes that as its half-made resource, if it is a member that it may share.
    pub async fn take_over(&mut self, draft: &Intent) -> Result<Option<Arc<Object>>, Stop> {
        let (run, driver) = (self.run, self.driver.clone());
        let token = run.session.token();
        let members = run.session.lists.members(&draft.resource_type, None, &draft.settings.properties);
        let mut own = at_hand(run, &members, None);
        // A create that is under way beside this one may have put the member there.
        for (generation, theirs) in run.state(|state| run.session.lists.of_open_creates(state)) {
            if theirs.is_among(&members) && run.early_intent(generation).is_none() {
                own.add(&theirs, true);
            }
        }
        let look = async || {
            let may_share = run.session.lists.may_share(&own, &driver, &draft.settings, &token).await?;
            if may_share { driver.find(&draft.settings, &token).await } else { Ok(Vec::new()) }
        };
        let found = driver.with_retries(look).await.map_err(|failure| self.diagnose(draft, &failure))?;
        let is_free = |identifier| run.holders(&draft.resource_type, identifier).is_empty();
        let Some(member) = found.iter().find(|it| is_free(&it.physical.identifier)) else { return Ok(None) };
        let intent = self.intend(&Intent { listing: Some(Vec::new()), ..draft.clone() }).await?;
        self.found(&intent, member.physical.clone(), Condition::Partial).map(Some)
    }
}

/// Those of `members` that the stack declares, or that another stack of the command is holding for it.
fn at_hand(run: &Run<'_>, members: &[Member], asking: Option<&Object>) -> Index {
    let mut index = run.state(|state| run.session.lists.index_of(state, members, asking.map(|it| it.generation)));
    run.handovers.add_held(&mut index, members);
    index
}

/// Those of `leaving` that must stay. If the other stacks cannot be read, nothing may be removed.
async fn spare(
    run: &Run<'_>,
    proof: &Proof,
    object: &Object,
    mut leaving: Vec<Member>,
) -> Result<Vec<Member>, Failure> {
    let lists = &run.session.lists;
    leaving.retain(can_be_shared);
    let own = run.state(|state| lists.index_of(state, &leaving, Some(object.generation)));
    let open = || leaving.iter().filter(|member| own.kept(member).is_none());
    let mut neighbours = if open().next().is_some() { lists.neighbours().await? } else { Rc::default() };
    if open().any(|member| neighbours.kept(member).is_some()) {
        // That stack may have let go of it since, and left it to this one.
        lists.forget_neighbours();
        neighbours = lists.neighbours().await?;
    }
    let mut kept = Vec::new();
    for member in leaving {
        if let Some(survivor) = own.kept(&member).or_else(|| neighbours.kept(&member)) {
            restate(run, proof, &member, survivor).await?;
            kept.push(member);
        }
    }
    Ok(kept)
}

/// Takes a member from one declaration's content to another's.
async fn restate(run: &Run<'_>, proof: &Proof, from: &Member, to: &Member) -> Result<(), Failure> {
    let (Some((_, previous)), Some((type_name, desired))) = (&from.content, &to.content) else { return Ok(()) };
    if previous == desired {
        return Ok(());
    }
    let nowhere = Span::default();
    if desired.values().any(marker::has_sealed) {
        let message = format!(
            "one of the {} of `{}` stays as it is: the stack that still declares it has sealed what it should say",
            to.id.list, to.id.holder
        );
        let hint = "`backstay drift --revert` on that stack writes it";
        run.session.engine.observer.diagnosed(&Diagnostic::warning(&nowhere, message).with_hint(hint));
        return Ok(());
    }
    let catalog = &run.session.catalog;
    catalog.load(&State::default(), [*type_name]).await;
    let routed = catalog.schema(type_name, &nowhere).and_then(|schema| catalog.route(&schema, desired, &nowhere));
    let driver = routed.map_err(|diagnostic| Failure::other(diagnostic.message))?;
    let [previous, desired] =
        [previous, desired].map(|side| Settings { properties: side.clone(), ..Settings::default() });
    let token = run.session.token();
    let written = async {
        for found in driver.find(&desired, &token).await? {
            Box::pin(driver.update(proof, &found.physical, &previous, &desired, token.clone(), false)).await?;
        }
        Ok::<_, Failure>(())
    };
    written.await.or_else(|failure| if failure.kind == FailureKind::NotFound { Ok(()) } else { Err(failure) })
}

/// In clear, if any member is taken out: the result goes to a provider, and never to the journal.
fn without(driver: &Driver, settings: &Settings, kept: &[Member]) -> Settings {
    let mut settings = settings.clone();
    if !kept.is_empty() {
        settings.properties = driver.clear(&settings.properties);
        members::remove(&mut settings.properties, kept);
    }
    settings
}
