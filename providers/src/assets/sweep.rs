//! Deletes a stack's assets from backstay's own store.

use std::collections::BTreeSet;

use backstay_engine::provider::Failure;
use serde_json::{Value, json};

use super::{Assets, hashes, key_prefix, tag_prefix};

impl Assets {
    /// Deletes this stack's objects and images that have one of these hashes, and gives their number.
    pub async fn discard(&self, unwanted: &BTreeSet<String>) -> Result<usize, Failure> {
        let doomed = |listed: &Value, field: &str, prefix: &str| -> Vec<String> {
            let names = listed.as_array().into_iter().flatten().filter_map(|entry| entry[field].as_str());
            let is_unwanted = |rest: &str| hashes(rest).next().is_some_and(|hash| unwanted.contains(hash));
            names.filter(|name| name.strip_prefix(prefix).is_some_and(is_unwanted)).map(str::to_owned).collect()
        };
        let (bucket, prefix) = (self.bucket(), self.own_key(""));
        let keys = match bucket.call("ListObjectsV2", json!({"Prefix": prefix})).await {
            Err(error) if error.code == "NoSuchBucket" => Vec::new(),
            listed => doomed(&listed?["Contents"], "Key", &prefix),
        };
        for key in &keys {
            bucket.call("DeleteObject", json!({"Key": key})).await?;
        }
        // Who deploys no images needs no rights in ECR.
        if unwanted.iter().all(|hash| keys.iter().any(|key| key.contains(hash))) {
            return Ok(keys.len());
        }
        let repository = self.own_repository();
        let tags = match self.client.call_all("ecr", "ListImages", json!({"repositoryName": repository})).await {
            Err(error) if error.code == "RepositoryNotFoundException" => Vec::new(),
            listed => doomed(&listed?["imageIds"], "imageTag", &self.own_tag("")),
        };
        for tag in &tags {
            // By tag, so that an image stays for as long as another stack's tag is on it.
            let input = json!({"repositoryName": repository, "imageIds": [{"imageTag": tag}]});
            let reply = self.client.call("ecr", "BatchDeleteImage", input).await?;
            if let Some(reason) = reply["failures"][0]["failureReason"].as_str() {
                return Err(Failure::other(format!("cannot delete the image {repository}:{tag}: {reason}")));
            }
        }
        Ok(keys.len() + tags.len())
    }
}

/// The hashes of the assets of a stack that `text` names by their whole key or tag.
pub fn named_in(text: &str, stack_name: &str) -> Vec<String> {
    let after = |prefix: String| -> Vec<String> {
        let starts = text.match_indices(&prefix).filter_map(|(at, _)| text.get(at + prefix.len()..)?.get(..64));
        starts.flat_map(hashes).map(str::to_owned).collect()
    };
    [after(key_prefix(stack_name)), after(tag_prefix(stack_name))].concat()
}
