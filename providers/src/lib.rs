//! Everything in backstay that talks to AWS.

pub mod alarms;
mod aws;
pub mod client;
mod cloud_control;
pub mod emulator;
mod native;
mod secrets;
pub mod state_bucket;

pub use aws::Aws;
pub use aws_config::SdkConfig;
