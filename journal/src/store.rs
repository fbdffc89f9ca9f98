//! Where the journal of one stack is kept.

use async_trait::async_trait;

use crate::error::Error;
use crate::event::Actor;
use crate::record::Segment;

#[async_trait]
pub trait Store: Send + Sync {
    /// Takes no lock and writes nothing. A stack that has no journal has no segments.
    async fn read(&self) -> Result<Vec<Segment>, Error>;

    /// Makes the caller the only writer, and gives the journal as it stands then.
    async fn lock(&self, holder: &Actor) -> Result<(Box<dyn Writer>, Vec<Segment>), Error>;
}

/// The right to append. It ends when it is released, dropped or taken over.
#[async_trait]
pub trait Writer: Send {
    /// Returns once the lines are durable. The first call cuts off a torn tail.
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), Error>;

    async fn release(self: Box<Self>) {}
}
