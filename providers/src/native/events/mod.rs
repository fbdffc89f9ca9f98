//! Amazon EventBridge.

mod bus;
mod destinations;
pub mod members;
mod permission;
mod rule;

use self::bus::{EVENT_BUS, EventBus};
use self::rule::{RULE, Rule};
use super::kit::*;

pub const TYPES: Types = &[
    ("ApiDestination", Tabled(&destinations::API_DESTINATION)),
    ("Connection", Tabled(&destinations::CONNECTION)),
    ("EventBus", Own(|at| Arc::new(EventBus(at.kit(&EVENT_BUS))))),
    ("EventBusPolicy", Tabled(&permission::BUS_POLICY)),
    ("Rule", Own(|at| Arc::new(Rule(at.kit(&RULE))))),
];
