//! What an author does to a template between two deploys.

use backstay_journal::Policy;

use super::secrets::{VALUE, secret};
use super::{Design, Kind, Link, Node};

pub(super) const IDS: [&str; 8] = ["A", "B", "C", "D", "E", "F", "G", "H"];
const MOST_NODES: usize = 6;

/// Nodes and kinds are named by numbers that wrap around, so that any edit fits any design.
#[derive(Clone, Debug)]
pub(super) enum Edit {
    Add {
        kind: usize,
        name: Option<&'static str>,
        links: Vec<(Link, usize)>,
        policies: (Option<Policy>, Option<Policy>),
    },
    Remove(usize),
    Set(usize, &'static str, Option<u8>),
    Name(usize, Option<&'static str>),
    SwapNames(usize, usize),
    Retype(usize, usize),
    /// Gives it another logical id.
    Rename(usize),
    Relink(usize, Vec<(Link, usize)>),
    /// Makes the earlier of two nodes depend on the later one.
    Reverse(usize, usize),
    Policies(usize, (Option<Policy>, Option<Policy>)),
    Output(usize),
    Tag(Option<u8>),
    /// Goes back to the template that was committed last.
    Revert,
}

impl Edit {
    /// `committed` is the template that was committed last.
    pub fn apply(&self, design: &mut Design, kinds: &[Kind], committed: &Design) {
        let count = design.nodes.len().max(1);
        let links = |design: &Design, before: usize, links: &[(Link, usize)]| -> Vec<(Link, String)> {
            let target = |to: usize| Some(design.nodes.get(to.checked_rem(before)?)?.id.clone());
            links.iter().filter_map(|&(link, to)| Some((link, target(to)?))).collect()
        };
        let set = |node: &mut Node, property: &str, value: Option<serde_json::Value>| match value {
            Some(value) => node.properties.insert(property.to_owned(), value),
            None => node.properties.shift_remove(property),
        };
        match *self {
            Self::Add { kind, name, links: ref wanted, policies } if count < MOST_NODES => {
                let mut node = Node::new(&free_id(design, 0), kinds[kind % kinds.len()]);
                set(&mut node, "Name", name.map(Into::into));
                set(&mut node, VALUE, Some(secret(0)));
                (node.deletion_policy, node.replace_policy) = policies;
                node.links = links(design, design.nodes.len(), wanted);
                design.nodes.push(node);
            }
            Self::Add { .. } => {}
            Self::Revert => design.clone_from(committed),
            Self::Remove(at) => drop(design.nodes.remove(at % count)),
            Self::Set(at, "Size", value) => drop(set(&mut design.nodes[at % count], "Size", value.map(Into::into))),
            Self::Set(at, VALUE, value) => drop(set(&mut design.nodes[at % count], VALUE, value.map(secret))),
            Self::Set(at, property, value) => {
                set(&mut design.nodes[at % count], property, value.map(|value| format!("v{value}").into()));
            }
            Self::Name(at, name) => drop(set(&mut design.nodes[at % count], "Name", name.map(Into::into))),
            Self::SwapNames(one, other) => {
                let name = design.nodes[one % count].properties.get("Name").cloned();
                let name = set(&mut design.nodes[other % count], "Name", name);
                set(&mut design.nodes[one % count], "Name", name);
            }
            Self::Retype(at, kind) => design.nodes[at % count].kind = kinds[kind % kinds.len()],
            Self::Rename(at) => design.rename(&design.nodes[at % count].id.clone(), &free_id(design, at)),
            Self::Relink(at, ref wanted) => design.nodes[at % count].links = links(design, at % count, wanted),
            Self::Reverse(one, other) => {
                let (early, late) = ((one % count).min(other % count), (one % count).max(other % count));
                design.nodes.swap(early, late);
                let link =
                    (if one.is_multiple_of(2) { Link::Ref } else { Link::Anchor }, design.nodes[early].id.clone());
                design.nodes[late].links.push(link);
            }
            Self::Policies(at, policies) => {
                let node = &mut design.nodes[at % count];
                (node.deletion_policy, node.replace_policy) = policies;
            }
            Self::Output(at) => {
                let attribute = ["Uid", "Echo", "Edition"][at % 3];
                design.outputs = vec![("Out".to_owned(), design.nodes[at % count].id.clone(), attribute.to_owned())];
            }
            Self::Tag(tag) => design.tag = tag.map(|tag| format!("team{tag}")),
        }
        design.mend();
    }
}

pub(super) fn free_id(design: &Design, from: usize) -> String {
    let mut ids = IDS.iter().cycle().skip(from % IDS.len());
    ids.find(|id| design.node(id).is_none()).map(|id| (*id).to_owned()).unwrap_or_default()
}
