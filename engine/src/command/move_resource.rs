//! `state move`: gives a resource another logical id. It is a run like any other, since the resource's tags name the id.

use async_trait::async_trait;
use backstay_journal::State;

use super::{committed, require_finished};
use crate::plan::{Goal, Kind, Move};
use crate::run::{Compiling, Input, StackRequest};
use crate::session::{Engine, Refusal};
use crate::template::Blueprint;

pub fn move_resource(engine: &Engine, ids: Move) -> StackRequest<'_> {
    StackRequest::new(engine, ids)
}

#[async_trait(?Send)]
impl Input for Move {
    fn admit(&self, _: &Engine, state: &State) -> Result<(), Refusal> {
        require_finished(state)?;
        committed(state, &self.from)?;
        let is_id = |id: &str| (1..=255).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if self.to.split('/').all(is_id) {
            return Ok(());
        }
        let hint = "use 1 to 255 letters and digits, after `Stack/` for a resource in a nested stack";
        Err(Refusal::new(format!("`{}` is not a logical id", self.to), hint))
    }

    async fn goal(&self, at: &Compiling<'_>) -> Result<Goal, Refusal> {
        let last = &at.state.committed;
        let target = last.target.clone().unwrap_or_default();
        let mut blueprint = Blueprint::load(&target.blueprint)?;
        let mut restore = last.objects.clone();
        // A nested stack takes its resources along.
        for id in last.objects.keys() {
            let Some(inner) = id.strip_prefix(&self.from).filter(|it| it.is_empty() || it.starts_with('/')) else {
                continue;
            };
            let renamed = format!("{}{inner}", self.to);
            if blueprint.resources.contains_key(&renamed) {
                let hint = "move that one first, or choose another id";
                return Err(Refusal::new(format!("the stack already has a `{renamed}`"), hint));
            }
            blueprint.rename(id, &renamed);
            restore.remove(id);
            restore.insert(renamed, committed(at.state, id)?.clone());
        }
        Ok(Goal::new(Kind::Move { restore }, blueprint, target.tags.clone()))
    }
}
