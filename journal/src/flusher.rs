//! The task that takes a journal's records to its store: one write is in flight, and what queues behind it is the next.

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};

use crate::error::Error;
use crate::record::Record;
use crate::store::{Ticket, Writer};

/// The number of the last durable record, or why there will be no more.
pub(crate) type Durable = Result<u64, Error>;

#[derive(Clone)]
pub(crate) enum Standing {
    Unlocked,
    /// With the time until which that is certain, if it runs out.
    Locked(Option<watch::Receiver<Instant>>),
    /// Someone else has held the stack since it was read.
    Overtaken,
}

pub(crate) enum Access {
    Writer(Box<dyn Writer>),
    Ticket(Box<dyn Ticket>),
}

pub(crate) struct Flusher {
    pub queued: mpsc::UnboundedReceiver<Record>,
    /// The number of the last record that is waited for, once the lock is wanted. It closes with the journal.
    pub wanted: watch::Receiver<Option<u64>>,
    pub durable: watch::Sender<Durable>,
    pub written_at: watch::Sender<Instant>,
    pub standing: watch::Sender<Standing>,
}

impl Flusher {
    /// Ends when the journal closes, with the writer and the lines that are left for it. After a failed write nothing
    /// more is written, but the lock is kept while the run lives, since its calls may still be in flight.
    pub async fn run(mut self, access: Access) -> Option<(Box<dyn Writer>, Vec<u8>)> {
        let mut writer = match access {
            Access::Writer(writer) => writer,
            Access::Ticket(ticket) => self.redeem(ticket).await?,
        };
        while let Some(first) = self.queued.recv().await {
            let (seq, mut batch) = (first.seq, vec![first]);
            if !writer.linger().is_zero() {
                let _ = timeout(writer.linger(), self.wanted.wait_for(|wanted| *wanted >= Some(seq))).await;
            }
            batch.extend(std::iter::from_fn(|| self.queued.try_recv().ok()));
            if self.durable.borrow().is_err() {
                continue;
            }
            let (last, mut lines) = (batch.last().map_or(seq, |record| record.seq), Vec::new());
            for record in batch {
                lines.extend(record.encode());
            }
            if self.queued.is_closed() {
                return Some((writer, lines));
            }
            let written = writer.append(lines).await;
            self.written_at.send_replace(Instant::now());
            self.durable.send_modify(|durable| *durable = written.map(|()| last));
        }
        Some((writer, Vec::new()))
    }

    async fn redeem(&mut self, ticket: Box<dyn Ticket>) -> Option<Box<dyn Writer>> {
        self.wanted.wait_for(Option::is_some).await.ok()?;
        let error = match ticket.redeem().await {
            Ok(Some(writer)) => {
                self.standing.send_replace(Standing::Locked(writer.tenure()));
                return Some(writer);
            }
            Ok(None) => {
                self.standing.send_replace(Standing::Overtaken);
                Error::Fenced
            }
            Err(error) => error,
        };
        self.durable.send_modify(|durable| *durable = Err(error));
        None
    }
}
