//! Before-images as the journal has them: live values are sealed on the way in, and opened on the way back.

use backstay_journal::{Physical, Settings};
use serde_json::Value;

use super::Driver;
use crate::provider::{BeforeImage, Failure, Undo, Update};
use crate::value::VaultError;

impl Driver {
    /// What it takes to undo this update, in its stored form.
    pub async fn before_image(
        &self,
        physical: &Physical,
        previous: &Settings,
        desired: &Settings,
    ) -> Result<Option<Value>, Failure> {
        let [previous, desired] = [previous, desired]
            .map(|side| Settings { properties: self.clear(&side.properties), tags: side.tags.clone() });
        let request = Update { physical: self.open(physical)?, previous, desired, token: String::new() };
        Ok(match self.call(self.provider_in(&self.context).before_image(&request)).await? {
            Some(BeforeImage::Pointer(pointer)) => Some(pointer),
            Some(BeforeImage::Copy(live)) => Some(self.vault.seal_live(&live)?.into()),
            None => None,
        })
    }

    /// The driver whose updates return to an earlier state, and put the stored `image` back.
    pub fn undoing(&self, mut image: Option<Value>) -> Result<Self, Failure> {
        let undo = match image.iter_mut().try_for_each(|image| self.vault.reveal(image)) {
            Err(VaultError::OtherKey) => {
                let undo = Undo::default();
                undo.cannot_restore("lacks live values that were sealed with a key which is not at hand");
                undo
            }
            opened => opened.map(|()| Undo::new(image))?,
        };
        Ok(Self { context: self.context.undoing(Some(undo)), ..self.clone() })
    }
}
