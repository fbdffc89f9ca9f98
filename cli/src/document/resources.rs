//! What `resources` lists.

use backstay_journal::Route;
use serde::Serialize;

use super::Named;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    #[serde(flatten)]
    pub name: Named,
    pub physical_id: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub route: Route,
    pub status: &'static str,
}
