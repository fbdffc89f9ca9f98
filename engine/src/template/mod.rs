//! Templates: from bytes to a blueprint.

mod node;

pub use node::{Entry, Function, Node, Value};
