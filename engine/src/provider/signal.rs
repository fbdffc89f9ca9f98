//! How work is told to stop.

use tokio::sync::watch;

/// A flag that is raised once, and can be waited for.
#[derive(Clone, Default)]
pub struct Signal(watch::Sender<bool>);

impl Signal {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn raised(&self) {
        // The sender is this very value, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|raised| *raised).await;
    }
}
