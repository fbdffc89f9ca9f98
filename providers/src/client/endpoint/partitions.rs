//! AWS's partitions: the commercial regions, China, the government regions and so on.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::client::bundle;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Partition {
    id: String,
    region_regex: String,
    regions: Map<String, Value>,
    outputs: Value,
}

static PARTITIONS: LazyLock<Vec<Partition>> =
    LazyLock::new(|| bundle::decode(&bundle::read("partitions").unwrap_or_default()));

/// The name and the DNS suffix of a region's partition. A region that fits none is taken to be commercial.
pub fn partition(region: &str) -> (String, String) {
    let text = |key: &str| outputs(region)[key].as_str().unwrap_or_default().to_owned();
    (text("name"), text("dnsSuffix"))
}

pub(super) fn outputs(region: &str) -> &'static Value {
    let fits = |partition: &&Partition| Regex::new(&partition.region_regex).is_ok_and(|regex| regex.is_match(region));
    PARTITIONS
        .iter()
        .find(|partition| partition.regions.contains_key(region))
        .or_else(|| PARTITIONS.iter().find(fits))
        .or_else(|| PARTITIONS.iter().find(|partition| partition.id == "aws"))
        .map_or(&Value::Null, |partition| &partition.outputs)
}
