//! The pauses between the polls of a wait. The engine's deadline is what ends a wait that never succeeds.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(50);
const LONGEST: Duration = Duration::from_secs(5);

pub struct Poll(Duration);

impl Poll {
    pub fn start() -> Self {
        Self(FIRST)
    }

    /// Each pause is half as long again as the last, so a wait overshoots by a third of its length at most.
    pub async fn pause(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = (self.0 * 3 / 2).min(LONGEST);
    }
}
