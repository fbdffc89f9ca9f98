//! What the end-to-end tests stand on: a [`Lab`] for each test, a [`proxy`] for faults, and doubles.

pub mod double;
pub mod http;
mod lab;
pub mod proxy;
mod run;

pub use lab::{Lab, REGION, cache_dir, config_for, emulator, eventually, repository};
pub use run::{Run, Spawned};
