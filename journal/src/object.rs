//! What the journal remembers of one resource in the cloud.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Resolved template properties. Secrets in them are sealed.
pub type Properties = serde_json::Map<String, serde_json::Value>;

/// The values that `Fn::GetAtt` reads, by attribute name.
pub type Attributes = BTreeMap<String, serde_json::Value>;

/// Tags that backstay puts on a resource beside those of the template.
pub type Tags = BTreeMap<String, String>;

/// Names one object for its whole life, through renames. A replacement is a new generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Generation(pub u64);

/// The kind of provider that made an object. It is read, updated and deleted the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    Native,
    CloudControl,
}

/// How a provider addresses a resource. The parts stay apart, since one may hold any separator.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Identifier(pub Vec<String>);

impl Identifier {
    pub fn single(id: impl Into<String>) -> Self {
        Self(vec![id.into()])
    }

    /// The part at `index`, or empty text if there is none.
    pub fn part(&self, index: usize) -> &str {
        self.0.get(index).map_or("", String::as_str)
    }
}

/// For people only: the parts cannot be recovered from this form.
impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("|"))
    }
}

/// What `Ref` gives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RefValue(pub String);

/// What the cloud calls a resource. None of the three is ever guessed from another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Physical {
    pub identifier: Identifier,
    #[serde(rename = "ref")]
    pub reference: RefValue,
    pub attributes: Attributes,
}

/// A `DeletionPolicy` or an `UpdateReplacePolicy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Policy {
    Delete,
    Retain,
    RetainExceptOnCreate,
    Snapshot,
}
