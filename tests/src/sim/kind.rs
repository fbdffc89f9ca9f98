//! The resource types of the simulated cloud. Each is one of the ways in which real types behave.

use std::sync::{Arc, LazyLock};

use backstay_engine::provider::Recovery;
use backstay_journal::Route;
use serde_json::json;

use super::lists::MEMBERS;
use super::secrets::VALUE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Holds data. Its create takes several calls.
    Bucket,
    /// Holds data. Its create hands back what exists, and a deleted name cools down.
    Queue,
    /// Holds data, has snapshots and a server-made id.
    Volume,
    /// Holds data, has snapshots and a name.
    Database,
    /// Does not see a new role at once.
    Function,
    Role,
    /// Has no tags. Its create overwrites what exists.
    Alarm,
    /// Like an alarm, and in the same namespace.
    Composite,
    /// Has a server-made id, and is found again by its tags.
    Network,
    /// Has a server-made id and no tags, and is found again by comparing listings.
    Subnet,
    /// Fills the one slot of its `Target`, can move to another, and dies with it.
    Policy,
    /// Fills the slot that its `Parent` and `Name` make.
    Route,
    /// Its schema says that a replacement deletes first.
    Gateway,
    /// Can be neither found again nor read.
    AccessKey,
    /// Has a `Value` that no read shows, and that rotates.
    Secret,
    /// Has a list of `Members`, which others add to.
    Group,
    /// The item `Name` in the list of its `Parent`.
    Member,
}

pub(super) const CREATE_ONLY: [&str; 3] = ["Name", "Zone", "Parent"];

impl Kind {
    pub const ALL: [Self; 17] = [
        Self::Bucket,
        Self::Queue,
        Self::Volume,
        Self::Database,
        Self::Function,
        Self::Role,
        Self::Alarm,
        Self::Composite,
        Self::Network,
        Self::Subnet,
        Self::Policy,
        Self::Route,
        Self::Gateway,
        Self::AccessKey,
        Self::Secret,
        Self::Group,
        Self::Member,
    ];

    pub fn type_name(self) -> &'static str {
        match self {
            Self::Bucket => "Sim::Data::Bucket",
            Self::Queue => "Sim::Data::Queue",
            Self::Volume => "Sim::Data::Volume",
            Self::Database => "Sim::Data::Database",
            Self::Function => "Sim::Compute::Function",
            // The engine knows a principal by its service.
            Self::Role => "AWS::IAM::SimulatedRole",
            Self::Alarm => "Sim::Watch::Alarm",
            Self::Composite => "Sim::Watch::Composite",
            Self::Network => "Sim::Net::Network",
            Self::Subnet => "Sim::Net::Subnet",
            Self::Policy => "Sim::Access::Policy",
            Self::Route => "Sim::Net::Route",
            Self::Gateway => "Sim::Net::Gateway",
            Self::AccessKey => "Sim::Access::Key",
            Self::Secret => "Sim::Data::Secret",
            Self::Group => "Sim::Access::Group",
            Self::Member => "Sim::Access::Member",
        }
    }

    pub fn of(type_name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.type_name() == type_name)
    }

    /// Identifiers are unique within one space only.
    pub fn space(self) -> &'static str {
        let kind = if self == Self::Composite { Self::Alarm } else { self };
        kind.type_name().rsplit(':').next().unwrap_or_default()
    }

    pub fn service(self) -> &'static str {
        self.type_name().split("::").nth(1).unwrap_or_default()
    }

    pub fn recovery(self) -> Recovery {
        match self {
            Self::Bucket | Self::Queue | Self::Function | Self::Role | Self::Network | Self::Secret | Self::Group => {
                Recovery::Tags
            }
            Self::Volume | Self::Database | Self::Route | Self::Gateway => Recovery::Token,
            Self::Alarm | Self::Composite | Self::Subnet | Self::Policy | Self::Member => Recovery::Listing,
            Self::AccessKey => Recovery::Undecidable,
        }
    }

    pub fn takes_tokens(self) -> bool {
        self.recovery() == Recovery::Token
    }

    pub fn route(self) -> Route {
        if self.takes_tokens() { Route::CloudControl } else { Route::Native }
    }

    /// Whether its identifier is its `Name`, which the engine makes up if the template does not.
    pub fn is_named(self) -> bool {
        !self.has_server_id() && !self.is_slot()
    }

    pub fn has_server_id(self) -> bool {
        matches!(self, Self::Volume | Self::Network | Self::Subnet | Self::AccessKey)
    }

    pub fn is_slot(self) -> bool {
        matches!(self, Self::Policy | Self::Route | Self::Member)
    }

    pub fn is_taggable(self) -> bool {
        self.recovery() == Recovery::Tags || matches!(self, Self::Volume | Self::Database | Self::Gateway)
    }

    /// Whether a read says when it was made, which is all that tells it from a later one of its name.
    pub fn has_birth_time(self) -> bool {
        self.is_named() && !self.is_taggable()
    }

    pub fn is_stateful(self) -> bool {
        matches!(self, Self::Bucket | Self::Queue | Self::Secret) || self.has_snapshots()
    }

    pub fn has_snapshots(self) -> bool {
        matches!(self, Self::Volume | Self::Database)
    }

    pub fn overwrites(self) -> bool {
        matches!(self, Self::Alarm | Self::Composite | Self::Policy)
    }

    /// The property, if any, by which it hangs on a resource that it cannot outlive.
    pub fn anchor(self) -> Option<&'static str> {
        match self {
            Self::Subnet | Self::Route | Self::Database | Self::AccessKey | Self::Function | Self::Member => {
                Some("Parent")
            }
            Self::Policy => Some("Target"),
            _ => None,
        }
    }

    /// In the form of the CloudFormation registry.
    pub(super) fn schema(self) -> Arc<str> {
        static SCHEMAS: LazyLock<[Arc<str>; Kind::ALL.len()]> = LazyLock::new(|| Kind::ALL.map(Kind::write_schema));
        SCHEMAS[self as usize].clone()
    }

    fn write_schema(self) -> Arc<str> {
        let text = json!({"type": "string"});
        let pointers = |names: &[&str]| names.iter().map(|name| format!("/properties/{name}")).collect::<Vec<_>>();
        let mut schema = json!({
            "typeName": self.type_name(),
            "properties": {
                "Name": text, "Zone": text, "Parent": text, "Target": text, "Note": text, "Uses": text, "Peer": text,
                "Size": {"type": "integer"}, "Tags": {"type": "object"},
                "Variables": {"type": "object", "patternProperties": {".*": text}},
                "Uid": text, "Echo": text, "Edition": text, "Arn": text, "Endpoint": {"properties": {"Host": text}},
            },
            "additionalProperties": false,
            "createOnlyProperties": pointers(&CREATE_ONLY),
            "readOnlyProperties": pointers(&["Uid", "Echo", "Edition", "Arn", "Endpoint/Host"]),
            "tagging": {"taggable": self.is_taggable()},
            "stateful": self.is_stateful(),
            "replacementStrategy": if self == Self::Gateway { "delete_then_create" } else { "create_then_delete" },
        });
        if self == Self::Secret {
            schema["properties"][VALUE] = text;
            schema["writeOnlyProperties"] = pointers(&[VALUE]).into();
            schema["volatileProperties"] = pointers(&[VALUE]).into();
        } else if self == Self::Group {
            schema["properties"][MEMBERS] = json!({"type": "array", "insertionOrder": false, "items": text});
        }
        schema.to_string().into()
    }
}
