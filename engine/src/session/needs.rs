//! Answers what compiling asks of the plan.

use serde_json::Value;

use super::upstream::Upstream;
use super::writers::{Chance, Entry, Store};
use super::{Session, Source};
use crate::template::{Blueprint, Deferred, Need, Planned};
use crate::value::{Diagnostic, marker};

impl Session<'_> {
    /// Learns what `source`, a plan of `blueprint`, can tell of the needs. Says whether that was anything.
    pub async fn learn(
        &self,
        wanted: &Deferred,
        blueprint: &Blueprint,
        source: Source<'_>,
    ) -> Result<bool, Diagnostic> {
        let vault = &self.engine.vault;
        let before = self.learnt.borrow().len();
        for (key, Need { value, after }) in &wanted.needs {
            let read = value.references().into_iter().map(|reference| reference.resource);
            let upstream = Upstream::of(blueprint, read.chain(after.iter().cloned()).collect(), source);
            let mut value = self.resolve(value, source, &upstream).await?.to_json(vault)?;
            if value.as_str().is_some_and(marker::is_from_plain_ssm) {
                vault.reveal_what_opens(&mut value);
            }
            if !marker::has_unknown(&value) {
                self.learnt.borrow_mut().insert(key.clone(), value);
            }
        }
        Ok(self.learnt.borrow().len() > before)
    }
}

impl Planned for Session<'_> {
    fn value(&self, key: &str) -> Option<Value> {
        self.learnt.borrow().get(key).cloned()
    }

    fn is_pending(&self, parameter: &str, exists: bool) -> bool {
        let enough = if exists { Chance::Real } else { Chance::Slight };
        self.references.chance_of_earlier(&Entry::new(Store::Parameters, parameter)) >= enough
    }
}
