//! Templates, plans and their execution. The clock, randomness, the store and the cloud are handed in.

pub mod diagnostic;
mod failure;
pub mod marker;
pub mod provider;
pub mod schema;
pub mod secret;
pub mod template;
