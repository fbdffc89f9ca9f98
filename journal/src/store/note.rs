//! This machine's copy of a released lease. It says which segments to fetch while the lease itself is being read.

use std::sync::Arc;

use super::lease::Lease;

/// Where that copy is kept. It is never believed: one that is missing, damaged or out of date costs a round trip.
pub trait Notebook: Send + Sync {
    fn read(&self) -> Option<Vec<u8>>;

    fn write(&self, note: &[u8]);
}

#[derive(Clone, Default)]
pub(super) struct Note(pub Option<Arc<dyn Notebook>>);

impl Note {
    pub fn read(&self) -> Option<Lease> {
        serde_json::from_slice(&self.0.as_ref()?.read()?).ok()
    }

    pub fn write(&self, lease: &Lease) {
        let is_news = || lease.is_released() && !lease.is_blank() && self.read().as_ref() != Some(lease);
        self.0.iter().filter(|_| is_news()).for_each(|notebook| notebook.write(&lease.encode()));
    }

    pub fn remove(&self) {
        self.0.iter().for_each(|notebook| notebook.write(b""));
    }
}
