//! Amazon EventBridge.

mod bus;
mod rule;

pub use self::bus::{EVENT_BUS, EventBus};
pub use self::rule::{RULE, Rule};
