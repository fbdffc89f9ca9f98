//! Amazon API Gateway's HTTP and WebSocket APIs.

mod api;
mod domain;
mod routing;
mod stage;

pub use self::api::API;
pub use self::domain::{API_MAPPING, DOMAIN_NAME};
pub use self::routing::{AUTHORIZER, INTEGRATION, INTEGRATION_RESPONSE, ROUTE, ROUTE_RESPONSE};
pub use self::stage::{DEPLOYMENT, STAGE};
use super::kit::*;

const fn spec(operations: &'static [&'static str]) -> Spec {
    Spec { operations, ..Spec::of("apigatewayv2") }
}

/// An update merges the maps in `keys` with the live ones, and removes the entries that it is given empty.
fn emptying(change: &Change, keys: &[&str]) -> Change {
    let mut new = change.new.clone();
    for &key in keys {
        for gone in change.at(key).removed_keys() {
            new.set(key, merged(&new[key], &json!({gone: change.old[key][gone].emptied()})));
        }
    }
    Change { old: change.old.clone(), new }
}
