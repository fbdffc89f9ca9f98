//! Amazon API Gateway's REST APIs.

mod access;
mod account;
mod deployment;
mod domain;
mod method;
mod method_settings;
mod parts;
mod rest_api;
mod stage;

pub use self::access::{API_KEY, USAGE_PLAN, USAGE_PLAN_KEY};
pub use self::account::{ACCOUNT, Account};
pub use self::deployment::DEPLOYMENT;
pub use self::domain::{BASE_PATH_MAPPING, DOMAIN_NAME};
pub use self::method::METHOD;
pub use self::parts::{AUTHORIZER, GATEWAY_RESPONSE, MODEL, REQUEST_VALIDATOR, RESOURCE};
pub use self::rest_api::{REST_API, definition, keep_stated};
pub use self::stage::STAGE;
use super::kit::*;

pub const TAGGING: Option<Tagging> = Some(Tagging::new("TagResource", "UntagResource", "GetTags"));

const fn spec(operations: &'static [&'static str]) -> Spec {
    Spec { operations, ..Spec::of("apigateway") }
}

/// The ARNs of both kinds of API are paths, and have no account.
pub fn arn(kit: &Kit, path: &[&str]) -> String {
    let Environment { partition, region, .. } = kit.environment();
    format!("arn:{partition}:apigateway:{region}::/{}", path.join("/"))
}

pub fn tagged(kit: &Kit, path: &[&str]) -> Value {
    json!({"ResourceArn": arn(kit, path)})
}
