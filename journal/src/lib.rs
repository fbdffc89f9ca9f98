//! The write-ahead journal of a stack, and the state that it folds to. Knows no templates and no AWS.

mod error;
mod event;
mod fold;
mod journal;
mod local;
mod object;
mod record;
mod state;
mod store;

pub use error::Error;
pub use event::*;
pub use fold::Inconsistency;
pub use journal::{Clock, Journal};
pub use local::LocalStore;
pub use object::*;
pub use record::{FORMAT, Record, Segment, fold, replay};
pub use state::*;
pub use store::{Store, Writer};
