//! Templates, plans and their execution. The clock, randomness, the store and the cloud are handed in.

mod adopt;
pub mod board;
mod catalog;
mod cloud;
mod command;
pub mod custom;
pub mod diagnostic;
pub mod drift;
mod driver;
mod error;
mod execute;
pub mod export;
mod failure;
mod heal;
pub mod marker;
pub mod meter;
mod observer;
mod offline;
pub mod ownership;
pub mod plan;
pub mod provider;
pub mod readiness;
mod retry;
pub mod schema;
pub mod secret;
mod session;
pub mod settling;
mod stack_tags;
pub mod template;
pub mod turn;
mod unseal;
pub mod wildcard;

pub use adopt::Known;
pub use command::{
    DeployOptions, Destination, Engine, Finish, HandOver, Handed, Member, Neighbours, Report, RollbackOptions,
    SavedPlan, TemplateEdit, TemplateInput, group, no_such_resource,
};
pub use error::{Error, ErrorKind};
pub use execute::{LANDING_WINDOW, READ_LAG};
pub use observer::{Approver, Gate, Observer, Signal, Wait};
pub use offline::Offline;
pub use stack_tags::StackTags;
