//! Whether a resource is still there.

use backstay_journal::{Object, Settings};
use tokio::time::sleep;

use super::Driver;
use super::retry::READ_LAG;
use crate::provider::{ClaimKind, Failure};

impl Driver {
    /// One not-found may be a read that lags behind the create, or that looks where a half-applied update has left.
    pub async fn is_absent(&self, object: &Object) -> Result<bool, Failure> {
        if !self.provider.can_read() || self.with_retries(|| self.read(object)).await?.is_some() {
            return Ok(false);
        }
        sleep(READ_LAG).await;
        for settings in self.other_slots(object).chain([&object.settings]) {
            let there = Object { settings: settings.clone(), ..object.clone() };
            if self.with_retries(|| self.read(&there)).await?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The attempted settings that fill a slot which the recorded ones do not.
    pub fn other_slots<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Settings> {
        object.attempted.iter().filter(|attempted| {
            let [theirs, recorded] = [attempted, &object.settings].map(|each| self.claims(&each.properties));
            theirs.iter().any(|claim| claim.kind == ClaimKind::Slot && !recorded.contains(claim))
        })
    }
}
