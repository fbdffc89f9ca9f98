//! Who declares each member of a shared list, in this stack and in the others of its state.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use backstay_journal::{Condition, Generation, Object, Operation, Physical, Properties, Settings, StackKey, State};
use futures::TryStreamExt;
use tokio::sync::OnceCell;

use super::{Driver, Engine, Error, Live, Refusal};
use crate::provider::members::{self, Member, MemberId, Place};
use crate::provider::{Claim, ClaimKind, Failure};

#[derive(Default)]
pub(crate) struct Index(BTreeMap<MemberId, Vec<Declaration>>);

struct Declaration {
    member: Member,
    /// Its delete has not begun. One that is pending counts, since a later run may take it back with no call.
    survives: bool,
}

impl Index {
    pub fn add(&mut self, member: &Member, survives: bool) {
        for id in member.ids() {
            self.0.entry(id.clone()).or_default().push(Declaration { member: member.clone(), survives });
        }
    }

    /// Two members that only share an alias are not the same.
    fn declarations(&self, member: &Member) -> impl Iterator<Item = &Declaration> {
        let of = move |id| {
            let all = self.0.get(id).into_iter().flatten();
            all.filter(move |it| *id == member.id || *id == it.member.id)
        };
        member.ids().flat_map(of)
    }

    /// Whether some resource accounts for what a read shows.
    pub fn explains(&self, member: &Member) -> bool {
        self.declarations(member).next().is_some()
    }

    /// The member as the newest resource has it that declares it.
    pub fn declared(&self, member: &Member) -> Option<&Member> {
        self.declarations(member).map(|it| &it.member).filter(|it| it.place != Place::Effect).last()
    }

    /// The same among the resources that stay. With one, nobody may remove the member.
    pub fn kept(&self, member: &Member) -> Option<&Member> {
        let surviving = self.declarations(member).filter(|it| it.survives);
        surviving.map(|it| &it.member).filter(|it| it.place != Place::Effect).last()
    }
}

type Declared = (Arc<Object>, Rc<[Member]>);
type Neighbours = OnceCell<Result<Rc<Index>, Failure>>;

pub(crate) struct SharedLists<'a> {
    engine: &'a Engine,
    /// Each with the record that it was worked out from.
    declared: RefCell<BTreeMap<Generation, Declared>>,
    neighbours: RefCell<Rc<Neighbours>>,
}

impl<'a> SharedLists<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, declared: RefCell::default(), neighbours: RefCell::default() }
    }

    /// Takes stored forms as well as clear ones, and gives clear members.
    pub fn members(&self, type_name: &str, physical: Option<&Physical>, properties: &Properties) -> Vec<Member> {
        let vault = &self.engine.vault;
        let mut physical = physical.cloned();
        if let Some(Physical { identifier, reference, attributes }) = &mut physical {
            for text in identifier.0.iter_mut().chain([&mut reference.0]) {
                *text = vault.open_text(text).unwrap_or_else(|_| text.clone());
            }
            for value in attributes.values_mut() {
                vault.reveal_what_opens(value);
            }
        }
        let mut clear = properties.clone();
        clear.values_mut().for_each(|value| vault.reveal_what_opens(value));
        self.engine.cloud.members(type_name, physical.as_ref(), &clear)
    }

    /// What the object would declare with these properties.
    pub fn of(&self, object: &Object, properties: &Properties) -> Vec<Member> {
        self.members(&object.resource_type, Some(&object.physical), properties)
    }

    /// What the creates that have no outcome yet declare, each with the object that it is to make.
    pub fn of_open_creates(&self, state: &State) -> Vec<(Generation, Member)> {
        let creates = state.open.values().map(|open| &open.intent).filter(|it| it.operation == Operation::Create);
        let members = creates.flat_map(|create| {
            let members = self.members(&create.resource_type, None, &create.settings.properties);
            members.into_iter().map(|member| (create.generation, member))
        });
        members.collect()
    }

    fn recorded(&self, object: &Arc<Object>) -> Rc<[Member]> {
        let mut declared = self.declared.borrow_mut();
        match declared.get(&object.generation) {
            Some((known, members)) if Arc::ptr_eq(known, object) => members.clone(),
            _ => {
                let members: Rc<[Member]> = self.of(object, &object.settings.properties).into();
                declared.insert(object.generation, (object.clone(), members.clone()));
                members
            }
        }
    }

    /// What a read of `object` shows beyond its record.
    pub fn undeclared(&self, object: &Object, live: &Live) -> Vec<Member> {
        let recorded = self.of(object, &object.settings.properties);
        let mut shown = live.members(self);
        shown.retain(|member| !member.is_among(&recorded) && !matches!(member.place, Place::Whole | Place::Effect));
        shown
    }

    /// Takes those of the [`undeclared`](Self::undeclared) members out of a read that are not its resource's business.
    pub fn leave_out(&self, object: &Object, live: &mut Live, is_others: impl Fn(&Member) -> bool) {
        let others: Vec<Member> = self.undeclared(object, live).into_iter().filter(is_others).collect();
        live.amend(|observed| members::remove(&mut observed.properties, &others));
    }

    /// What a resource that no stack records would declare.
    pub fn shown_by(&self, live: &Live) -> Index {
        let mut index = Index::default();
        live.members(self).iter().for_each(|member| index.add(member, true));
        index
    }

    /// All that this stack declares.
    pub fn index(&self, state: &State) -> Index {
        let mut index = Index::default();
        for object in state.objects.values() {
            self.enter(&mut index, state, object, &self.recorded(object), |_| true);
        }
        index
    }

    /// What the stack's objects, other than `asking`, declare of `members`.
    pub fn index_of(&self, state: &State, members: &[Member], asking: Option<Generation>) -> Index {
        let is_wanted =
            |declared: &Member| declared.ids().any(|id| members.iter().flat_map(Member::ids).any(|it| it == id));
        let mut index = Index::default();
        for object in state.objects.values().filter(|it| !members.is_empty() && Some(it.generation) != asking) {
            self.enter(&mut index, state, object, &self.recorded(object), is_wanted);
        }
        index
    }

    /// Whether a serving object has any member in one of the lists that these are in.
    pub fn has_others_beside(&self, state: &State, members: &[Member]) -> bool {
        let is_beside =
            |other: &MemberId| members.iter().any(|it| it.id.list == other.list && it.id.holder == other.holder);
        let mut serving = state.current.keys().filter_map(|id| state.serving(id));
        serving.any(|object| self.recorded(object).iter().flat_map(Member::ids).any(is_beside))
    }

    /// An operation in flight counts as done. Each is journaled before its resource asks, so of two that let go of one
    /// member at the same time, at least one sees that the other has.
    fn enter(
        &self,
        index: &mut Index,
        state: &State,
        object: &Object,
        recorded: &[Member],
        only: impl Fn(&Member) -> bool,
    ) {
        // What stands in the place of a member that was deleted by hand is someone else's.
        if object.condition == Condition::Missing {
            return;
        }
        let open = state.open.get(&object.generation).map(|open| &open.intent);
        let updated =
            open.filter(|it| it.operation == Operation::Update).map(|it| self.of(object, &it.settings.properties));
        let is_deleted = open.is_some_and(|it| it.operation == Operation::Delete);
        for member in updated.as_deref().unwrap_or(recorded).iter().filter(|member| only(member)) {
            index.add(member, object.is_usable() && !is_deleted);
        }
    }

    /// What the other stacks of the state declare. Their journals are read on first need.
    pub async fn neighbours(&self) -> Result<Rc<Index>, Failure> {
        let read = async || {
            self.read_neighbours().await.map(Rc::new).map_err(|refusal| {
                Failure::other(format!(
                    "cannot tell what the other stacks of the state declare: {}",
                    Error::from(refusal)
                ))
            })
        };
        let cell = self.neighbours.borrow().clone();
        cell.get_or_init(read).await.clone()
    }

    /// For when the other stacks may have moved on.
    pub fn forget_neighbours(&self) {
        self.neighbours.take();
    }

    async fn read_neighbours(&self) -> Result<Index, Refusal> {
        let enter = async |mut index: Index, (key, state): (StackKey, Arc<State>)| {
            let is_here = key.region == self.engine.cloud.environment().region;
            for object in state.objects.values() {
                // That stack will finish or undo an update that it has begun, and then remove what it does not want.
                let sides = object.attempted.iter().chain([&object.settings]);
                let recorded: Vec<Member> = sides.flat_map(|side| self.of(object, &side.properties)).collect();
                self.enter(&mut index, &state, object, &recorded, |member| is_here || member.id.is_global());
            }
            // A create whose outcome is not known may have put its members there. It is made again if they go.
            for (_, member) in self.of_open_creates(&state).iter().filter(|it| is_here || it.1.id.is_global()) {
                index.add(member, false);
            }
            Ok(index)
        };
        self.engine.other_stacks().await?.try_fold(Index::default(), enter).await
    }

    /// Whether a create with these settings finds only members that it may share: those in `own`, and those that another
    /// stack declares with the same content, of which it overwrites nothing.
    pub async fn may_share(
        &self,
        own: &Index,
        driver: &Driver,
        settings: &Settings,
        token: &str,
    ) -> Result<bool, Failure> {
        let mut shared = self.members(&driver.schema.type_name, None, &settings.properties);
        shared.retain(|member| member.place != Place::Effect);
        let count = shared.len();
        if !shared.iter().all(|member| own.declared(member).is_some()) {
            let neighbours = self.neighbours().await.unwrap_or_default();
            let is_theirs =
                |member: &Member| neighbours.declared(member).is_some_and(|it| it.content == member.content);
            shared.retain(|member| own.declared(member).is_some() || is_theirs(member));
        }
        if shared.iter().any(|member| member.place == Place::Whole) {
            return Ok(true);
        }
        // Otherwise what exists is the resource itself, such as a managed policy of that name.
        if shared.is_empty() || !driver.provider.create_overwrites() {
            return Ok(false);
        }
        let mut rest = Settings { properties: driver.clear(&settings.properties), tags: settings.tags.clone() };
        members::remove(&mut rest.properties, &shared);
        Ok(shared.len() == count || driver.find(&rest, token).await?.is_empty())
    }

    /// Whether a resource can take a member over from `holder` where it stands, so that no slot has to be freed first.
    /// Two resources of one type that are nothing but the member would be the same resource.
    pub fn can_take_from(&self, holder: &Object, claim: &Claim, type_name: &str, properties: &Properties) -> bool {
        if claim.kind != ClaimKind::Slot {
            return false;
        }
        let held = self.of(holder, &holder.settings.properties);
        self.members(type_name, None, properties).iter().any(|member| match member.place {
            Place::Item(..) => member.is_among(&held),
            Place::Whole => member.is_among(&held) && holder.resource_type != type_name,
            Place::Properties(_) | Place::Effect => false,
        })
    }
}
