//! Where the journal of one stack is kept.
//!
//! A journal is a row of segments. One that starts with the first record or with a checkpoint starts a *volume*, and
//! the last volume alone gives the state. Earlier ones are history.

mod ahead;
mod discard;
mod lease;
mod local;
mod look;
mod mirror;
mod note;
mod objects;
mod patient;
mod remote;
mod shelf;
mod volume;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::Instant;

pub use ahead::ReadAhead;
pub use lease::LeaseTerms;
pub use local::{LocalStore, create_private_folder};
pub use mirror::MirroredStore;
pub use note::Notebook;
pub use objects::{Fetched, ObjectError, Objects, Precondition};
pub use patient::PatientStore;
pub use remote::RemoteStore;

use crate::error::Error;
use crate::event::Actor;
use crate::record::{Segment, fold};
use crate::state::State;

/// The right to write, and the last volume as it stood when that was won.
pub type Locked = (Box<dyn Writer>, Vec<Segment>);

/// The last volume of a stack that nobody holds, and the way to lock it without reading it again.
pub type Glance = (Box<dyn Ticket>, Vec<Segment>);

#[async_trait]
pub trait Ticket: Send {
    /// Whether the glance was so long ago that not even "there is nothing to do" can be said without the lock.
    fn is_old(&self) -> bool {
        false
    }

    /// `None` if someone has held the stack since the glance.
    async fn redeem(self: Box<Self>) -> Result<Option<Box<dyn Writer>>, Error>;
}

/// Only [`lock`](Self::lock) and [`seize`](Self::seize) write anything.
#[async_trait]
pub trait Store: Send + Sync {
    /// The last volume. A stack that has no journal has no records in it.
    async fn read(&self) -> Result<Vec<Segment>, Error>;

    /// The same, for a command that reads a stack before it locks it. The store may give this answer again, and the
    /// lock then has nothing to read unless someone has held the stack meanwhile.
    async fn peek(&self) -> Result<Vec<Segment>, Error> {
        self.read().await
    }

    /// What the last volume folds to.
    async fn state(&self) -> Result<Arc<State>, Error> {
        Ok(Arc::new(fold(&self.read().await?)?))
    }

    /// Lists every segment that is kept.
    async fn shelf(&self) -> Result<Arc<dyn Shelf>, Error> {
        Ok(Arc::new(self.read().await?))
    }

    /// Makes the caller the only writer. A dead holder is taken over, and a live one is [`Error::Held`].
    async fn lock(&self, holder: &Actor) -> Result<Locked, Error>;

    /// For a command that may have nothing to write. `None` if it is better to [`lock`](Self::lock) at once.
    async fn glance(&self, _holder: &Actor) -> Result<Option<Glance>, Error> {
        Ok(None)
    }

    /// Takes the stack even from a live holder, where the store can fence one.
    async fn seize(&self, holder: &Actor) -> Result<Locked, Error> {
        self.lock(holder).await
    }
}

/// Segments that were listed, oldest first. [`Kept`](crate::Kept) reads them.
#[async_trait]
pub trait Shelf: Send + Sync {
    fn count(&self) -> usize;

    /// The first of these, and as many of the next as are best fetched with it. `None` for one that has been discarded
    /// since.
    async fn fetch(&self, indexes: &[usize]) -> Result<Vec<Option<Segment>>, Error>;
}

#[async_trait]
impl Shelf for Vec<Segment> {
    fn count(&self) -> usize {
        self.len()
    }

    async fn fetch(&self, indexes: &[usize]) -> Result<Vec<Option<Segment>>, Error> {
        Ok(vec![self.get(indexes[0]).cloned()])
    }
}

/// Encodes the state as a record.
pub type Checkpoint = Box<dyn FnOnce() -> Vec<u8> + Send>;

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

    /// Whether opening the stack from a checkpoint of this length is worth writing it.
    fn gains_by(&self, _checkpoint: usize) -> bool {
        true
    }

    /// Gives a journal that has only its last volume a segment of history. They are numbered from 0, oldest first.
    async fn add_history(&mut self, _number: u64, _lines: Vec<u8>) -> Result<(), Error> {
        Err(Error::Storage("this store keeps no history".to_owned()))
    }

    /// Deletes the segments before this one, which must start a volume. Gives their number.
    async fn discard_before(&mut self, _first_kept: &Segment) -> Result<usize, Error> {
        Ok(0)
    }

    /// Deletes the whole journal, and frees the stack. If that is cut short, the state is as it was or gone.
    /// `checkpoint` has that state, unless there is none.
    async fn erase(self: Box<Self>, _checkpoint: Option<Vec<u8>>) -> Result<(), Error> {
        self.release().await;
        Err(Error::Storage("this store cannot erase a journal".to_owned()))
    }

    /// For a right that runs out: until when it is certain.
    fn tenure(&self) -> Option<watch::Receiver<Instant>> {
        None
    }

    /// How long records that nobody waits for may wait for others to share a write with.
    fn linger(&self) -> Duration {
        Duration::ZERO
    }

    async fn release(self: Box<Self>) {}

    /// Appends the last lines, if there are any, then the checkpoint if one is wanted, and frees the stack.
    async fn close(mut self: Box<Self>, lines: Vec<u8>, checkpoint: Checkpoint) -> Result<(), Error> {
        let written = if lines.is_empty() { Ok(()) } else { self.append(lines).await };
        let checkpoint = (written.is_ok() && self.wants_checkpoint()).then(checkpoint);
        if let Some(checkpoint) = checkpoint.filter(|checkpoint| self.gains_by(checkpoint.len())) {
            // It is only a cache, so the run has lost nothing if it cannot be written.
            let _ = self.start_volume(checkpoint).await;
        }
        self.release().await;
        written
    }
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
