//! A member that is a resource of its own. Like the real ones, it cannot tell who put its item in the list.

use async_trait::async_trait;
use backstay_engine::provider::members::{Member, MemberId, Place};
use backstay_engine::provider::{
    Candidate, Claim, Create, Delete, Failure, Observed, Provider, Read, Recovery, Update,
};
use backstay_journal::{Identifier, Physical, Properties, RefValue};
use serde_json::Value;

use super::{Entry, MEMBERS, items};
use crate::sim::account::{Action, Request};
use crate::sim::world::Shared;
use crate::sim::{Call, Kind};

pub(in crate::sim) struct MemberProvider {
    pub stack: usize,
    pub world: Shared,
}

pub(in crate::sim) fn members(kind: Kind, physical: Option<&Physical>, properties: &Properties) -> Vec<Member> {
    let member = |holder: &str, item: &str, place| {
        let id = MemberId {
            holder_type: Kind::Group.type_name(),
            holder: holder.to_owned(),
            list: MEMBERS,
            key: vec![item.to_owned()],
        };
        Member::new(id, place)
    };
    match (kind, physical) {
        (Kind::Member, _) => {
            let Entry { group, item } = Entry::of(properties);
            vec![member(&group, &item, Place::Whole)]
        }
        (Kind::Group, Some(group)) => {
            let inline = |(index, item)| member(group.identifier.part(0), item, Place::Item(&[MEMBERS], index));
            items(properties).enumerate().map(inline).collect()
        }
        _ => Vec::new(),
    }
}

impl Entry {
    /// Of a member that is declared on its own.
    pub(in crate::sim) fn of(properties: &Properties) -> Self {
        let text = |name| properties.get(name).and_then(Value::as_str).unwrap_or_default();
        Self { group: text("Parent").trim_start_matches("Group/").to_owned(), item: text("Name").to_owned() }
    }

    fn physical(&self) -> Physical {
        let id = self.to_string();
        Physical { identifier: Identifier::single(&id), reference: RefValue(id), attributes: [].into() }
    }
}

impl MemberProvider {
    async fn send(&self, call: Call, token: &str, properties: &Properties) -> Result<Physical, Failure> {
        let entry = Entry::of(properties);
        let action = if call == Call::Delete { Action::Delist(entry.clone()) } else { Action::Enlist(entry.clone()) };
        let request = Request { stack: self.stack, kind: Kind::Member, token: token.to_owned(), action, breaks: false };
        self.world.send(call, &entry.to_string(), request).await?;
        Ok(entry.physical())
    }

    async fn look(&self, call: Call, properties: &Properties) -> Result<Option<Physical>, Failure> {
        let entry = Entry::of(properties);
        self.world.look(call, Kind::Member, &entry.to_string(), |_| ()).await?;
        Ok(self.world.now().account.entries.get(&entry).map(Entry::physical))
    }
}

#[async_trait]
impl Provider for MemberProvider {
    fn recovery(&self) -> Recovery {
        Kind::Member.recovery()
    }

    fn create_overwrites(&self) -> bool {
        true
    }

    fn claims(&self, properties: &Properties) -> Vec<Claim> {
        vec![Claim::slot("member", ["Parent", "Name"].into_iter().filter_map(|name| properties.get(name)?.as_str()))]
    }

    async fn create(&self, request: &Create) -> Result<Physical, Failure> {
        self.send(Call::Create, &request.token, &request.settings.properties).await
    }

    async fn find(&self, request: &Create) -> Result<Vec<Candidate>, Failure> {
        let found = self.look(Call::Find, &request.settings.properties).await?;
        Ok(found.into_iter().map(|physical| Candidate { physical, tags: None }).collect())
    }

    async fn read(&self, request: &Read) -> Result<Option<Observed>, Failure> {
        let found = self.look(Call::Read, &request.properties).await?;
        Ok(found.map(|physical| Observed { physical, properties: request.properties.clone() }))
    }

    async fn update(&self, request: &Update) -> Result<Physical, Failure> {
        self.send(Call::Update, &request.token, &request.desired.properties).await
    }

    async fn delete(&self, request: &Delete) -> Result<(), Failure> {
        self.send(Call::Delete, &request.token, &request.properties).await.map(drop)
    }
}
