//! Everything in backstay that talks to AWS.

pub mod client;
mod cloud_control;
pub mod emulator;
mod native;
