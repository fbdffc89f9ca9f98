//! What a type's [members](Member) are worked out from.

use backstay_engine::provider::members::items;
pub use backstay_engine::provider::members::{Member, MemberId, Place};

use super::{Environment, Physical, Properties, Tree, Value, property};

/// A resource as it is planned, recorded or read.
pub struct Declarer<'a> {
    pub type_name: &'a str,
    pub physical: Option<&'a Physical>,
    pub properties: &'a Properties,
    pub environment: &'a Environment,
}

/// One kind of shared list.
#[derive(Clone, Copy)]
pub struct List {
    pub holder_type: &'static str,
    pub name: &'static str,
}

impl List {
    pub fn id(self, holder: &str, key: impl IntoIterator<Item = impl Into<String>>) -> MemberId {
        let key = key.into_iter().map(Into::into).collect();
        MemberId { holder_type: self.holder_type, holder: holder.to_owned(), list: self.name, key }
    }

    /// For a list with room for one.
    pub fn sole(self, holder: &str) -> MemberId {
        self.id(holder, [""; 0])
    }
}

impl Declarer<'_> {
    pub fn get(&self, key: &str) -> &Value {
        property(self.properties, key)
    }

    pub fn text(&self, key: &str) -> &str {
        self.get(key).text()
    }

    /// The first part of its identifier, once it has one.
    pub fn identifier(&self) -> Option<&str> {
        Some(self.physical?.identifier.part(0))
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.physical?.attributes.get(name)?.as_str()
    }

    /// A member for each item of the list at `path`.
    pub fn each(&self, path: &'static [&'static str], member: impl Fn(&Value, Place) -> Member) -> Vec<Member> {
        let all = items(self.properties, path);
        all.iter().enumerate().map(|(index, item)| member(item, Place::Item(path, index))).collect()
    }

    /// The members of a list that the resource itself holds. Each is made from the holder's identifier and an item.
    pub fn inline(&self, path: &'static [&'static str], member: impl Fn(&str, &Value, Place) -> Member) -> Vec<Member> {
        self.identifier().map(|own| self.each(path, |item, place| member(own, item, place))).unwrap_or_default()
    }

    /// The member that these properties make together, if it has any of them.
    pub fn stating(&self, keys: &'static [&'static str], id: MemberId) -> Option<Member> {
        keys.iter().any(|key| !self.get(key).is_blank()).then(|| Member::new(id, Place::Properties(keys)))
    }
}

/// `member` with [content](Member::content).
pub fn saying(member: Member, type_name: &'static str, properties: &Value) -> Member {
    let stated = properties.entries().filter(|(_, value)| !value.is_null());
    let properties = stated.map(|(key, value)| (key.clone(), value.clone())).collect();
    Member { content: Some((type_name, properties)), ..member }
}
