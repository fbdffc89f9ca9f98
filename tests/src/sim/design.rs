//! A stack as its author thinks of it, and the template that says so.

use std::collections::BTreeSet;

use backstay_journal::{Policy, Properties};
use serde_json::{Value, json};

use super::Kind;

/// How one resource depends on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// By the property that its kind is anchored with.
    Anchor,
    /// `Uses` is the other's `Ref`.
    Ref,
    /// `Peer` is an attribute that tells two resources of one name apart.
    Uid,
    /// `Peer` is an attribute that changes in place.
    Echo,
    /// The create-only `Zone` is an attribute that changes in place.
    FixedEcho,
    /// `Peer` is an attribute that no undo brings back.
    Edition,
    /// The create-only `Zone` is such an attribute.
    FixedEdition,
    DependsOn,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub id: String,
    pub kind: Kind,
    /// Plain values. `Name` and `Zone` are create-only, `Size` and `Note` are not.
    pub properties: Properties,
    pub links: Vec<(Link, String)>,
    pub deletion_policy: Option<Policy>,
    pub replace_policy: Option<Policy>,
}

impl Node {
    pub fn new(id: &str, kind: Kind) -> Self {
        let (properties, links) = Default::default();
        Self { id: id.to_owned(), kind, properties, links, deletion_policy: None, replace_policy: None }
    }

    pub fn with(mut self, property: &str, value: impl Into<Value>) -> Self {
        self.properties.insert(property.to_owned(), value.into());
        self
    }

    pub fn named(self, name: &str) -> Self {
        self.with("Name", name)
    }

    pub fn link(mut self, link: Link, to: &str) -> Self {
        self.links.push((link, to.to_owned()));
        self
    }

    pub fn on_delete(self, policy: Policy) -> Self {
        Self { deletion_policy: Some(policy), ..self }
    }

    pub fn on_replace(self, policy: Policy) -> Self {
        Self { replace_policy: Some(policy), ..self }
    }

    /// The properties, with `read(logical id, attribute)` for each value that comes from another resource.
    pub(super) fn resolve(&self, read: impl Fn(&str, Option<&str>) -> Value) -> Properties {
        let mut properties = self.properties.clone();
        for (link, to) in &self.links {
            let (property, attribute) = match link {
                Link::Anchor => (self.kind.anchor(), None),
                Link::Ref => (Some("Uses"), None),
                Link::Uid => (Some("Peer"), Some("Uid")),
                Link::Echo => (Some("Peer"), Some("Echo")),
                Link::FixedEcho => (Some("Zone"), Some("Echo")),
                Link::Edition => (Some("Peer"), Some("Edition")),
                Link::FixedEdition => (Some("Zone"), Some("Edition")),
                Link::DependsOn => (None, None),
            };
            properties.extend(property.map(|property| (property.to_owned(), read(to, attribute))));
        }
        properties
    }

    /// What only one resource of a stack can have.
    fn claim(&self) -> Option<String> {
        let anchor = self.links.iter().rfind(|(link, _)| *link == Link::Anchor).map(|(_, to)| to);
        let (space, name) = (self.kind.space(), self.properties.get("Name"));
        match self.kind {
            Kind::Policy => Some(format!("{space} {anchor:?}")),
            Kind::Route => Some(format!("{space} {anchor:?} {name:?}")),
            _ => name.map(|name| format!("{space} {name}")),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Design {
    /// Dependencies first.
    pub nodes: Vec<Node>,
    /// Each output's name, logical id and attribute.
    pub outputs: Vec<(String, String, String)>,
    /// The value of the one stack tag.
    pub tag: Option<String>,
}

impl<const N: usize> From<[Node; N]> for Design {
    fn from(nodes: [Node; N]) -> Self {
        Self { nodes: nodes.into(), ..Self::default() }
    }
}

impl Design {
    pub fn output(mut self, name: &str, id: &str, attribute: &str) -> Self {
        self.outputs.push((name.to_owned(), id.to_owned(), attribute.to_owned()));
        self
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    pub(super) fn rename(&mut self, from: &str, to: &str) {
        let nodes =
            self.nodes.iter_mut().flat_map(|node| node.links.iter_mut().map(|(_, to)| to).chain([&mut node.id]));
        for id in nodes.chain(self.outputs.iter_mut().map(|(_, id, _)| id)).filter(|id| *id == from) {
            to.clone_into(id);
        }
    }

    /// Drops what would make the template wrong: links that dangle or point forwards, and claims made twice.
    pub(super) fn mend(&mut self) {
        let (mut readable, mut claimed) = (BTreeSet::new(), BTreeSet::new());
        self.nodes.retain_mut(|node| {
            let anchors = node.kind.anchor().is_some();
            node.links.retain(|(link, to)| readable.contains(to) && (anchors || *link != Link::Anchor));
            if node.kind.has_server_id() || node.kind == Kind::Policy {
                node.properties.shift_remove("Name");
            }
            if !node.kind.has_snapshots() {
                node.deletion_policy.take_if(|policy| *policy == Policy::Snapshot);
                node.replace_policy.take_if(|policy| *policy == Policy::Snapshot);
            }
            let stays = node.claim().is_none_or(|claim| claimed.insert(claim));
            // A slot has no address that stays the same.
            readable.extend((stays && !node.kind.is_slot()).then(|| node.id.clone()));
            stays
        });
        self.outputs.retain(|(_, id, _)| readable.contains(id));
        if self.nodes.is_empty() {
            self.nodes.push(Node::new("A", Kind::Bucket));
        }
    }

    pub fn template(&self) -> String {
        let read = |id: &str, attribute: Option<&str>| match attribute {
            Some(attribute) => json!({"Fn::GetAtt": [id, attribute]}),
            None => json!({"Ref": id}),
        };
        let resources = self.nodes.iter().map(|node| {
            let after = node.links.iter().filter(|(link, _)| *link == Link::DependsOn).map(|(_, to)| to);
            let fields = [
                ("Type", json!(node.kind.type_name())),
                ("Properties", node.resolve(read).into()),
                ("DependsOn", json!(Some(after.collect::<BTreeSet<_>>()).filter(|after| !after.is_empty()))),
                ("DeletionPolicy", json!(node.deletion_policy)),
                ("UpdateReplacePolicy", json!(node.replace_policy)),
            ];
            (&node.id, fields.into_iter().filter(|(_, value)| !value.is_null()).collect::<Value>())
        });
        let outputs =
            self.outputs.iter().map(|(name, id, attribute)| (name, json!({"Value": read(id, Some(attribute))})));
        json!({"Resources": resources.collect::<Value>(), "Outputs": outputs.collect::<Value>()}).to_string()
    }
}
