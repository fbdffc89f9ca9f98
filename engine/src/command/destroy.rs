//! `destroy`.

use async_trait::async_trait;

use crate::plan::Goal;
use crate::run::{Compiling, Input, StackRequest};
use crate::session::{Engine, Refusal};

struct Destroy;

pub fn destroy(engine: &Engine) -> StackRequest<'_> {
    StackRequest::new(engine, Destroy)
}

#[async_trait(?Send)]
impl Input for Destroy {
    async fn goal(&self, at: &Compiling<'_>) -> Result<Goal, Refusal> {
        if at.state.stack_protected {
            let message = format!("the stack `{}` is protected, so it cannot be destroyed", at.stack.name);
            return Err(Refusal::new(message, "`backstay unprotect` lifts the protection"));
        }
        Ok(Goal::nothing())
    }

    fn turns_back(&self) -> bool {
        true
    }

    fn locks_late(&self) -> bool {
        true
    }

    fn needs_key(&self) -> bool {
        false
    }
}
