//! Hides the hashes of functions' code from the translator, so that an edit of code needs no new expansion.
//!
//! The translator only copies the place of a function's code, unless the function has an `AutoPublishAlias`: the logical
//! id of its version is a hash of that place. So is that of a layer, and of an API's deployment. Those are not hidden.

use serde_json::Value;

use crate::hash::hash_of;

const HASH_LENGTH: usize = 64;

/// Each with the hash that it stands for.
pub(super) struct StandIns(Vec<(String, String)>);

impl StandIns {
    pub fn put_into(template: &mut Value) -> Self {
        let has_alias = |properties: &Value| properties.get("AutoPublishAlias").is_some();
        let all_have_aliases = has_alias(&template["Globals"]["Function"]);
        let mut pairs = Vec::new();
        for (id, resource) in template.get_mut("Resources").and_then(Value::as_object_mut).into_iter().flatten() {
            let pointer = match resource["Type"].as_str() {
                Some("AWS::Serverless::Function") if !all_have_aliases && !has_alias(&resource["Properties"]) => {
                    "/Properties/CodeUri"
                }
                Some("AWS::Lambda::Function") => "/Properties/Code/S3Key",
                _ => continue,
            };
            let Some(Value::String(place)) = resource.pointer_mut(pointer) else { continue };
            let hash = place.rsplit(|each: char| !each.is_ascii_hexdigit()).find(|run| run.len() == HASH_LENGTH);
            if let Some(hash) = hash.map(str::to_owned) {
                let stand_in = hash_of(format!("the code of {id}"));
                *place = place.replace(&hash, &stand_in);
                pairs.push((stand_in, hash));
            }
        }
        Self(pairs)
    }

    pub fn take_out_of(&self, expanded: &mut Value) {
        match expanded {
            Value::String(text) if text.len() >= HASH_LENGTH => {
                for (stand_in, hash) in &self.0 {
                    if text.contains(stand_in) {
                        *text = text.replace(stand_in, hash);
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.take_out_of(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.take_out_of(item)),
            _ => {}
        }
    }
}
