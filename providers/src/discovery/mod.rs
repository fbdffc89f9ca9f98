//! Finding the live resources that carry a tag, or are of a type.

mod kinds;
mod outside;
mod untagged;

use std::collections::BTreeSet;

use backstay_engine::command::export::Pick;
use backstay_engine::provider::{Failure, FailureKind};
use backstay_journal::Tags;
use futures::{StreamExt, stream};
use serde_json::{Value, json};

pub use kinds::{identify, searchable_types, whereabouts};
pub use outside::{Outside, outside};
pub use untagged::finds_untagged;

use crate::client::Client;

/// IAM allows few requests a second.
const READS_AT_ONCE: usize = 4;

pub struct Tagged {
    pub arn: String,
    pub tags: Tags,
}

/// A resource, or a whole listing, whose tags could not be read.
pub struct Unread {
    pub what: String,
    pub failure: Failure,
}

#[derive(Default)]
pub struct Found {
    pub tagged: Vec<Tagged>,
    /// The type and the id of each that a search by type alone found in its service's own listing.
    pub untagged: Vec<(&'static str, String)>,
    pub unread: Vec<Unread>,
}

/// One resource in the client's region that has the tag. It takes one request, and so sees no IAM role.
pub async fn any_tagged(client: &Client, key: &str, value: &str) -> Result<Option<String>, Failure> {
    let filter = json!({"TagFilters": [{"Key": key, "Values": [value]}]});
    let reply = client.call("resourcegroupstaggingapi", "GetResources", filter).await?;
    Ok(items(&reply["ResourceTagMappingList"]).first().map(|item| text(&item["ResourceARN"])))
}

/// What has the tag in the client's region, and the IAM roles that have it, which the tagging API leaves out.
pub async fn tagged(client: &Client, key: &str, value: &str) -> Found {
    search(client, &Tags::from([(key.to_owned(), value.to_owned())]), &[]).await
}

/// The same for what has all of `tags` and, if there are `types`, one of those.
pub async fn search(client: &Client, tags: &Tags, types: &[String]) -> Found {
    let mut found = Found::default();
    let mut filter = json!({});
    if !tags.is_empty() {
        filter["TagFilters"] = tags.iter().map(|(key, value)| json!({"Key": key, "Values": [value]})).collect();
    }
    if !types.is_empty() {
        let services: BTreeSet<&str> = types.iter().filter_map(|name| kinds::service_of(name)).collect();
        filter["ResourceTypeFilters"] = json!(services);
    }
    let is_wanted = |name: Option<&str>| types.is_empty() || types.iter().any(|each| Some(each.as_str()) == name);
    match client.call_all("resourcegroupstaggingapi", "GetResources", filter).await {
        Ok(reply) => {
            for item in items(&reply["ResourceTagMappingList"]) {
                found.add(&item["ResourceARN"], item);
            }
        }
        Err(error) => found.unread.push(Unread { what: "the region's resources".into(), failure: error.into() }),
    }
    if is_wanted(Some(kinds::ROLE)) {
        add_roles(client, &mut found).await;
    }
    found.tagged.retain(|each| tags.iter().all(|(key, value)| each.tags.get(key) == Some(value)));
    found.tagged.retain(|each| is_wanted(identify(&each.arn).map(|(name, _)| name)));
    found.tagged.sort_by(|one, other| one.arn.cmp(&other.arn));
    found.tagged.dedup_by(|one, other| one.arn == other.arn);
    untagged::add(client, tags, types, &mut found).await;
    found
}

/// A listing of roles has no tags, so each role is asked for its own.
async fn add_roles(client: &Client, found: &mut Found) {
    let listing = match client.call_all("iam", "ListRoles", json!({})).await {
        Ok(listing) => listing,
        Err(error) => return found.unread.push(Unread { what: "the IAM roles".into(), failure: error.into() }),
    };
    let roles = items(&listing["Roles"]);
    let reads = roles.iter().map(|role| client.call_all("iam", "ListRoleTags", json!({"RoleName": role["RoleName"]})));
    let replies: Vec<_> = stream::iter(reads).buffered(READS_AT_ONCE).collect().await;
    for (role, reply) in roles.iter().zip(replies) {
        match reply {
            Ok(reply) => found.add(&role["Arn"], &reply),
            Err(error) if error.kind() == FailureKind::NotFound => {}
            Err(error) => found.unread.push(Unread { what: text(&role["Arn"]), failure: error.into() }),
        }
    }
}

impl Tagged {
    /// Nothing, if its ARN is of an unknown kind.
    pub fn pick(&self) -> Option<Pick> {
        let (name, physical_id) = identify(&self.arn)?;
        let (whereabouts, tags) = (whereabouts(&self.arn), self.tags.clone());
        Some(Pick { resource_type: name.to_owned(), physical_id, whereabouts, tags })
    }
}

impl Found {
    fn add(&mut self, arn: &Value, holder: &Value) {
        let tags = items(&holder["Tags"]).iter().map(|tag| (text(&tag["Key"]), text(&tag["Value"]))).collect();
        self.tagged.push(Tagged { arn: text(arn), tags });
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
