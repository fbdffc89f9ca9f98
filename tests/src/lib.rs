//! What the end-to-end tests stand on: a [`Lab`] for each test, a [`proxy`] for faults, and doubles.

pub mod http;
pub mod proxy;
