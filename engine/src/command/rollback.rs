//! `rollback`. Its goal is made in `run/rollback.rs`, which a failed deploy uses too.

use crate::run::{Rollback, StackRequest};
use crate::session::Engine;

/// Never undoes a committed deploy, so that CI can run it after any failure. `uncommitted` undoes a commit window too.
pub fn rollback(engine: &Engine, uncommitted: bool) -> StackRequest<'_> {
    StackRequest::new(engine, Rollback { uncommitted })
}
