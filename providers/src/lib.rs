//! Everything in backstay that talks to AWS.

mod aws;
pub mod client;
mod cloud_control;
pub mod emulator;
mod native;

pub use aws::Aws;
pub use aws_config::SdkConfig;
