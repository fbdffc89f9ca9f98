//! What a service model says about the wire, under botocore's names.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    pub protocol: Protocol,
    pub api_version: String,
    #[serde(default)]
    pub service_id: String,
    #[serde(default)]
    pub endpoint_prefix: String,
    pub signing_name: Option<String>,
    #[serde(default)]
    pub json_version: String,
    #[serde(default)]
    pub target_prefix: String,
    /// Present for a service that moved from the query protocol to JSON and kept its error codes.
    pub aws_query_compatible: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Protocol {
    Json,
    RestJson,
    RestXml,
    Query,
    Ec2,
}

impl Protocol {
    pub fn is_rest(self) -> bool {
        matches!(self, Self::RestJson | Self::RestXml)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct OperationTraits {
    pub http: Http,
    pub input: Traits,
    pub output: Traits,
    pub readonly: bool,
    pub endpoint: Option<HostPrefix>,
    pub http_checksum: Option<Checksum>,
    pub static_context_params: BTreeMap<String, StaticParameter>,
    pub paginator: Option<Paginator>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Http {
    pub method: String,
    pub request_uri: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HostPrefix {
    pub host_prefix: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Checksum {
    pub request_checksum_required: bool,
}

#[derive(Debug, Deserialize)]
pub(super) struct StaticParameter {
    pub value: Value,
}

/// Paths into a request or a reply. The input and output tokens pair up by position.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Paginator {
    pub input_token: Vec<String>,
    pub output_token: Vec<String>,
    pub result_key: Vec<String>,
    pub more_results: Vec<String>,
}

/// The traits of a shape, or of a reference to one.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "the model's flags are independent of each other")]
pub(super) struct Traits {
    pub shape: String,
    pub location: Option<Location>,
    pub location_name: Option<String>,
    pub query_name: Option<String>,
    pub payload: Option<String>,
    pub timestamp_format: Option<TimestampFormat>,
    pub xml_namespace: Option<Namespace>,
    pub context_param: Option<ContextParameter>,
    pub flattened: bool,
    pub xml_attribute: bool,
    pub host_label: bool,
    pub idempotency_token: bool,
    pub union: bool,
}

impl Traits {
    pub const NONE: Self = Self {
        shape: String::new(),
        location: None,
        location_name: None,
        query_name: None,
        payload: None,
        timestamp_format: None,
        xml_namespace: None,
        context_param: None,
        flattened: false,
        xml_attribute: false,
        host_label: false,
        idempotency_token: false,
        union: false,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Location {
    Uri,
    Querystring,
    Header,
    /// A map, as all the headers that start with the member's name.
    Headers,
    StatusCode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum TimestampFormat {
    Iso8601,
    Rfc822,
    UnixTimestamp,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub(super) enum Namespace {
    Uri(String),
    Full { uri: String, prefix: Option<String> },
}

/// The endpoint rule parameter that a member supplies.
#[derive(Debug, Deserialize)]
pub(super) struct ContextParameter {
    pub name: String,
}
