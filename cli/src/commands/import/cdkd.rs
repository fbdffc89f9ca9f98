//! Reads the physical ids and attributes in cdkd's state. The state itself is never written.

use std::collections::BTreeMap;

use backstay_engine::live::Known;
use backstay_providers::assets::{Assets, S3Object};
use serde_json::Value;

use crate::exit::Problem;

const NEWEST_VERSION: u64 = 13;
const DEEPEST_NESTING: usize = 16;
const HINT: &str = "give a state.json of cdkd, as a file or as s3://BUCKET/cdkd/STACK/REGION/state.json";

/// The resources of the stack at `place` and of those nested in it, by logical id.
pub async fn read(place: &str, assets: &Assets, region: &str) -> Result<BTreeMap<String, Known>, Problem> {
    let (mut known, mut stacks) = (BTreeMap::new(), vec![(place.to_owned(), String::new())]);
    while let Some((place, prefix)) = stacks.pop() {
        let refuse = |problem: &str| Problem::refused(format!("{place} {problem}"), HINT);
        let state: Value = serde_json::from_slice(&fetch(&place, assets).await?).unwrap_or_default();
        let (Some(version), Some(resources)) = (state["version"].as_u64(), state["resources"].as_object()) else {
            return Err(refuse("is not a state of cdkd"));
        };
        if version > NEWEST_VERSION {
            return Err(refuse(&format!("has version {version}, and backstay reads up to {NEWEST_VERSION}")));
        }
        if let Some(other) = state["region"].as_str().filter(|other| *other != region) {
            let message = format!("{place} is for {other}, but the stack would be in {region}");
            return Err(Problem::refused(message, format!("pass --region {other}")));
        }
        for (id, resource) in resources {
            let physical_id = resource["physicalId"].as_str().filter(|id| !id.is_empty());
            let physical_id = physical_id.ok_or_else(|| refuse(&format!("has no physicalId for `{id}`")))?.to_owned();
            let attributes = resource["attributes"].as_object().cloned().unwrap_or_default().into_iter().collect();
            known.insert(format!("{prefix}{id}"), Known { physical_id, attributes });
            if resource["resourceType"] == "AWS::CloudFormation::Stack" {
                let child = child_of(&place, id).filter(|_| prefix.matches('/').count() < DEEPEST_NESTING);
                let lost = || refuse(&format!("has the nested stack `{id}`, whose state cannot be found from there"));
                stacks.push((child.ok_or_else(lost)?, format!("{prefix}{id}/")));
            }
        }
    }
    Ok(known)
}

/// A nested stack's state is at `PARENT~ID/REGION/state.json`, beside `PARENT/REGION/state.json`.
fn child_of(place: &str, id: &str) -> Option<String> {
    let (folder, file) = place.rsplit_once('/')?;
    let (parent, region) = folder.rsplit_once('/')?;
    id.bytes().all(|byte| byte.is_ascii_alphanumeric()).then(|| format!("{parent}~{id}/{region}/{file}"))
}

async fn fetch(place: &str, assets: &Assets) -> Result<Vec<u8>, Problem> {
    let Some(address) = place.strip_prefix("s3://") else { return Ok(fs_err::read(place)?) };
    let (bucket, key) = address.split_once('/').ok_or_else(|| Problem::usage(format!("{place} has no key"), HINT))?;
    let object = S3Object { bucket: bucket.to_owned(), key: key.to_owned(), version: None };
    assets.fetch(&object).await.map_err(|failure| Problem::refused(format!("cannot read {place}: {failure}"), HINT))
}
