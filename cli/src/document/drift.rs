//! What `drift` found, and what it accepted.

use serde::Serialize;
use serde_json::Value;

use super::Named;

#[derive(Clone, Serialize)]
pub struct Observed {
    #[serde(flatten)]
    pub resource: Named,
    pub status: &'static str,
    pub reason: Option<&'static str>,
    pub message: Option<String>,
    pub place: Option<String>,
    pub differences: Vec<Deviation>,
}

#[derive(Clone, Serialize)]
pub struct Deviation {
    pub path: String,
    pub expected: Value,
    pub actual: Value,
    pub place: Option<String>,
}

/// An edit of the template. No `path` removes the resource, and a null `value` removes the property.
#[derive(Serialize)]
pub struct Edit {
    #[serde(flatten)]
    pub resource: Named,
    pub place: Option<String>,
    pub path: Option<String>,
    pub value: Value,
}

/// What `--owned` lists beside the state's resources.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Outsider {
    Tagged {
        arn: String,
        logical_id: Option<String>,
        status: &'static str,
    },
    /// Its tags could not be read.
    Unread {
        what: String,
        status: &'static str,
        message: String,
    },
}
