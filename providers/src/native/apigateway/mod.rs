//! Amazon API Gateway's REST APIs.

mod access;
mod account;
mod deployment;
mod domain;
pub mod imported;
pub mod members;
mod method;
mod method_settings;
mod parts;
mod rest_api;
mod stage;
pub mod succession;

use self::access::{API_KEY, USAGE_PLAN, USAGE_PLAN_KEY};
use self::account::{ACCOUNT, Account};
use self::deployment::DEPLOYMENT;
use self::domain::{BASE_PATH_MAPPING, DOMAIN_NAME};
use self::method::METHOD;
use self::parts::{AUTHORIZER, GATEWAY_RESPONSE, MODEL, REQUEST_VALIDATOR, RESOURCE};
use self::rest_api::REST_API;
pub use self::rest_api::{definition, keep_stated};
use self::stage::STAGE;
use super::kit::*;

pub const TYPES: Types = &[
    ("Account", Own(|at| Arc::new(Account(at.kit(&ACCOUNT))))),
    ("ApiKey", Tabled(&API_KEY)),
    ("Authorizer", Tabled(&AUTHORIZER)),
    ("BasePathMapping", Tabled(&BASE_PATH_MAPPING)),
    ("Deployment", Tabled(&DEPLOYMENT)),
    ("DomainName", Tabled(&DOMAIN_NAME)),
    ("GatewayResponse", Tabled(&GATEWAY_RESPONSE)),
    ("Method", Tabled(&METHOD)),
    ("Model", Tabled(&MODEL)),
    ("RequestValidator", Tabled(&REQUEST_VALIDATOR)),
    ("Resource", Tabled(&RESOURCE)),
    ("RestApi", Tabled(&REST_API)),
    ("Stage", Tabled(&STAGE)),
    ("UsagePlan", Tabled(&USAGE_PLAN)),
    ("UsagePlanKey", Tabled(&USAGE_PLAN_KEY)),
];

pub const TAGGING: Option<Tagging> = Some(Tagging::new("TagResource", "UntagResource", "GetTags"));

const fn spec(operations: &'static [&'static str]) -> Spec {
    Spec { operations, ..Spec::of("apigateway") }
}

/// The ARNs of both kinds of API are paths, and have no account.
pub fn arn(kit: &Kit, path: &[&str]) -> String {
    let Environment { partition, region, .. } = kit.environment();
    format!("arn:{partition}:apigateway:{region}::/{}", path.join("/"))
}

/// Sorts the lists at these JSON pointers as the template does. The service keeps them in an order of its own.
pub fn sort_as_stated(spelt: &mut Value, template: &Value, pointers: &[&str]) {
    for pointer in pointers {
        order::as_stated(spelt.items_at(pointer), template.pointer(pointer).unwrap_or(&Value::Null), &[]);
    }
}

pub fn tagged(kit: &Kit, path: &[&str]) -> Value {
    json!({"ResourceArn": arn(kit, path)})
}
