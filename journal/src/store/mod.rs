//! Where the journal of one stack is kept.
//!
//! A journal is a row of segments. One that starts with the first record or with a checkpoint starts a *volume*, and
//! the last volume alone gives the state. Earlier ones are history.

mod lease;
mod local;
mod objects;
mod patient;
mod remote;

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::Instant;

pub use lease::LeaseTerms;
pub use local::LocalStore;
pub use objects::{Fetched, ObjectError, Objects, Precondition};
pub use patient::PatientStore;
pub use remote::RemoteStore;

use crate::error::Error;
use crate::event::Actor;
use crate::record::Segment;

/// The right to write, and the last volume as it stood when that was won.
pub type Locked = (Box<dyn Writer>, Vec<Segment>);

/// Only [`lock`](Self::lock) and [`seize`](Self::seize) write anything.
#[async_trait]
pub trait Store: Send + Sync {
    /// The last volume. A stack that has no journal has no records in it.
    async fn read(&self) -> Result<Vec<Segment>, Error>;

    /// Up to `most` segments from the end, oldest first.
    async fn read_back(&self, _most: usize) -> Result<Vec<Segment>, Error> {
        self.read().await
    }

    /// Makes the caller the only writer. A dead holder is taken over, and a live one is [`Error::Held`].
    async fn lock(&self, holder: &Actor) -> Result<Locked, Error>;

    /// Takes the stack even from a live holder, where the store can fence one.
    async fn seize(&self, holder: &Actor) -> Result<Locked, Error> {
        self.lock(holder).await
    }
}

/// The right to append. It ends when it is released, dropped or taken over.
#[async_trait]
pub trait Writer: Send {
    /// Returns once the lines are durable. The first call cuts off a torn tail.
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), Error>;

    /// Whether the last volume has grown enough to slow down opening the stack.
    fn wants_checkpoint(&self) -> bool {
        false
    }

    /// Starts a volume with these lines, all at once or not at all.
    async fn start_volume(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        self.append(lines).await
    }

    /// Deletes the segments before this one, which must start a volume. Gives their number.
    async fn discard_before(&mut self, _first_kept: &Segment) -> Result<usize, Error> {
        Ok(0)
    }

    /// For a right that runs out: until when it is certain.
    fn tenure(&self) -> Option<watch::Receiver<Instant>> {
        None
    }

    async fn release(self: Box<Self>) {}
}

/// `lines`, of which the last too ends in a line feed.
pub(crate) fn terminated(mut lines: Vec<u8>) -> Vec<u8> {
    lines.extend(lines.last().filter(|&&last| last != b'\n').map(|_| b'\n'));
    lines
}

/// Padded, so that names sort as their numbers do.
fn segment_name(number: u64) -> String {
    format!("{number:012}.jsonl")
}

fn segment_number(name: &str) -> Option<u64> {
    name.rsplit('/').next()?.strip_suffix(".jsonl")?.parse().ok()
}
