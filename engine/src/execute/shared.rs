//! What resources of one type write on in turn has the settings of the one that stays.

use backstay_journal::Object;

use super::Run;
use crate::provider::Failure;
use crate::session::{Driver, Proof};

/// Only the stack knows what both declare. So this serves a cleanup and a rollback alike, after a crash too, and
/// leaves alone what others have set.
pub(super) async fn give_way(run: &Run<'_>, driver: &Driver, proof: &Proof, leaving: &Object) -> Result<(), Failure> {
    for settings in leaving.attempted.iter().chain([&leaving.settings]) {
        let written = driver.clear(&settings.properties);
        let Some(shared) = driver.provider.shares(&written) else { continue };
        let shares_it = |other: &Object| {
            other.resource_type == leaving.resource_type
                && other.generation != leaving.generation
                && driver.provider.shares(&driver.clear(&other.settings.properties)).as_ref() == Some(&shared)
        };
        let latest = run.state(|state| {
            state.objects.values().rev().find(|other| state.is_current(other) && shares_it(other)).cloned()
        });
        if let Some(staying) = latest {
            let driver = driver.undoing(run.state(|state| state.restored.get(&staying.generation).cloned()))?;
            let desired = driver.open_settings(&staying.settings)?.properties;
            driver.give_way(proof, &written, &desired).await?;
        }
    }
    Ok(())
}
