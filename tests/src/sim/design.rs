//! A stack as its author thinks of it, and the template that says so.

use std::collections::{BTreeMap, BTreeSet};

use backstay_journal::{Policy, Properties};
use serde_json::{Value, json};

use super::Kind;
use super::runner::STACKS;
use super::secrets::VALUE;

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
    /// `Uses` is the export of this name.
    Import,
    /// So is the create-only `Zone`.
    FixedImport,
    /// So is the property that its kind is anchored with.
    AnchorImport,
}

impl Link {
    pub(super) fn is_import(self) -> bool {
        matches!(self, Self::Import | Self::FixedImport | Self::AnchorImport)
    }
}

/// Where a value comes from.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    /// An attribute of a logical id, or else its `Ref`.
    Resource(&'a str, Option<&'a str>),
    Import(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    pub id: String,
    /// `None` for its `Ref`.
    pub attribute: Option<&'static str>,
}

/// The stack of an export, whose name starts with the stack's.
pub(super) fn exporter(export: &str) -> usize {
    STACKS.iter().position(|stack| export.starts_with(stack)).expect("an export is named after its stack")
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

    /// The properties, with `read` for each value that comes from another resource.
    pub(super) fn resolve(&self, read: impl Fn(Source<'_>) -> Value) -> Properties {
        let mut properties = self.properties.clone();
        for (link, to) in &self.links {
            let (property, attribute) = match link {
                Link::Anchor | Link::AnchorImport => (self.kind.anchor(), None),
                Link::Ref | Link::Import => (Some("Uses"), None),
                Link::FixedImport => (Some("Zone"), None),
                Link::Uid => (Some("Peer"), Some("Uid")),
                Link::Echo => (Some("Peer"), Some("Echo")),
                Link::FixedEcho => (Some("Zone"), Some("Echo")),
                Link::Edition => (Some("Peer"), Some("Edition")),
                Link::FixedEdition => (Some("Zone"), Some("Edition")),
                Link::DependsOn => (None, None),
            };
            let source = if link.is_import() { Source::Import(to) } else { Source::Resource(to, attribute) };
            properties.extend(property.map(|property| (property.to_owned(), read(source))));
        }
        properties
    }

    fn parameter(&self) -> String {
        format!("{}{VALUE}", self.id)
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
    /// Outputs too, each exported under its own name.
    pub exports: BTreeMap<String, Export>,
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

    /// `name` starts with that of the stack.
    pub fn export(mut self, name: &str, id: &str) -> Self {
        self.exports.insert(name.to_owned(), Export { id: id.to_owned(), attribute: None });
        self
    }

    /// The stacks that it imports from.
    pub(super) fn producers(&self) -> impl Iterator<Item = usize> {
        let links = self.nodes.iter().flat_map(|node| &node.links);
        links.filter(|(link, _)| link.is_import()).map(|(_, name)| exporter(name))
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    pub(super) fn rename(&mut self, from: &str, to: &str) {
        let nodes =
            self.nodes.iter_mut().flat_map(|node| node.links.iter_mut().map(|(_, to)| to).chain([&mut node.id]));
        let exported = self.exports.values_mut().map(|export| &mut export.id);
        for id in nodes.chain(self.outputs.iter_mut().map(|(_, id, _)| id)).chain(exported).filter(|id| *id == from) {
            to.clone_into(id);
        }
    }

    /// Drops what would make the template wrong: links that dangle or point forwards, and claims made twice.
    pub(super) fn mend(&mut self) {
        let (mut readable, mut claimed) = (BTreeSet::new(), BTreeSet::new());
        self.nodes.retain_mut(|node| {
            let anchors = node.kind.anchor().is_some();
            node.links.retain(|(link, to)| link.is_import() || readable.contains(to));
            node.links.retain(|(link, _)| anchors || !matches!(link, Link::Anchor | Link::AnchorImport));
            if node.kind.has_server_id() || node.kind == Kind::Policy {
                node.properties.shift_remove("Name");
            }
            if node.kind != Kind::Secret {
                node.properties.shift_remove(VALUE);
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
        self.exports.retain(|_, export| readable.contains(&export.id));
        if self.nodes.is_empty() {
            self.nodes.push(Node::new("A", Kind::Bucket));
        }
    }

    /// Each secret is the value of a `NoEcho` parameter.
    pub(super) fn parameters(&self) -> BTreeMap<String, String> {
        let parameter = |node: &Node| Some((node.parameter(), node.properties.get(VALUE)?.as_str()?.to_owned()));
        self.nodes.iter().filter_map(parameter).collect()
    }

    pub fn template(&self) -> String {
        let read = |source: Source<'_>| match source {
            Source::Resource(id, Some(attribute)) => json!({"Fn::GetAtt": [id, attribute]}),
            Source::Resource(id, None) => json!({"Ref": id}),
            Source::Import(name) => json!({"Fn::ImportValue": name}),
        };
        let resources = self.nodes.iter().map(|node| {
            let after = node.links.iter().filter(|(link, _)| *link == Link::DependsOn).map(|(_, to)| to);
            let mut properties = node.resolve(read);
            properties.entry(VALUE).and_modify(|value| *value = json!({"Ref": node.parameter()}));
            let fields = [
                ("Type", json!(node.kind.type_name())),
                ("Properties", properties.into()),
                ("DependsOn", json!(Some(after.collect::<BTreeSet<_>>()).filter(|after| !after.is_empty()))),
                ("DeletionPolicy", json!(node.deletion_policy)),
                ("UpdateReplacePolicy", json!(node.replace_policy)),
            ];
            (&node.id, fields.into_iter().filter(|(_, value)| !value.is_null()).collect::<Value>())
        });
        let outputs = self
            .outputs
            .iter()
            .map(|(name, id, attribute)| (name, json!({"Value": read(Source::Resource(id, Some(attribute)))})));
        let exports = self.exports.iter().map(|(name, Export { id, attribute })| {
            (name, json!({"Value": read(Source::Resource(id, *attribute)), "Export": {"Name": name}}))
        });
        let mut template =
            json!({"Resources": resources.collect::<Value>(), "Outputs": outputs.chain(exports).collect::<Value>()});
        for name in self.parameters().into_keys() {
            template["Parameters"][name] = json!({"Type": "String", "NoEcho": true});
        }
        template.to_string()
    }
}
