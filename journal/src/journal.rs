//! The journal of a run in progress: records change the state at once, and reach the store in batches.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use crate::error::Error;
use crate::event::{Actor, Event};
use crate::record::{FORMAT, Record, fold};
use crate::state::State;
use crate::store::{Store, Writer};

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// The number of the last durable record, or why there will be no more.
type Durable = Result<u64, Error>;

pub struct Journal {
    state: Mutex<State>,
    clock: Clock,
    queue: mpsc::UnboundedSender<Record>,
    durable: watch::Receiver<Durable>,
    /// A watch wakes its waiters in a random order. Taking turns keeps a run the same from the same seed.
    turn: tokio::sync::Mutex<()>,
    flusher: JoinHandle<()>,
}

impl Journal {
    /// Locks the store and folds what it holds.
    pub async fn open(store: &dyn Store, holder: &Actor, clock: Clock) -> Result<Self, Error> {
        let (writer, segments) = store.lock(holder).await?;
        let state = match fold(&segments) {
            Ok(state) => state,
            Err(error) => {
                writer.release().await;
                return Err(error);
            }
        };
        let (queue, queued) = mpsc::unbounded_channel();
        let (report, durable) = watch::channel(Ok(state.sequence));
        let flusher = tokio::spawn(flush(writer, queued, report));
        Ok(Self { state: Mutex::new(state), clock, queue, durable, turn: tokio::sync::Mutex::default(), flusher })
    }

    /// Includes records that are not durable yet.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Applies the event and queues it for the store. Nothing may act on it before [`sync`](Self::sync).
    pub fn record(&self, event: Event) -> Result<(), Error> {
        self.durable.borrow().clone()?;
        let mut state = self.state();
        let record = Record { v: FORMAT, seq: state.sequence.saturating_add(1), at: (self.clock)(), event };
        state.apply(&record)?;
        self.queue.send(record).map_err(|_| Error::Fenced)
    }

    /// Returns once everything recorded so far is durable.
    pub async fn sync(&self) -> Result<(), Error> {
        let wanted = self.state().sequence;
        let (_turn, mut durable) = (self.turn.lock().await, self.durable.clone());
        let reached = durable.wait_for(|durable| !matches!(durable, Ok(sequence) if *sequence < wanted)).await;
        reached.map_err(|_| Error::Fenced)?.clone().map(drop)
    }

    /// Writes what is queued, and frees the stack.
    pub async fn close(self) -> Result<(), Error> {
        drop(self.queue);
        self.flusher.await.map_err(|error| Error::Storage(error.to_string()))?;
        self.durable.borrow().clone().map(drop)
    }
}

/// One write is in flight, and what queues behind it is the next. After a failed write nothing more is written.
async fn flush(
    mut writer: Box<dyn Writer>,
    mut queued: mpsc::UnboundedReceiver<Record>,
    report: watch::Sender<Durable>,
) {
    let mut batch = Vec::new();
    while queued.recv_many(&mut batch, usize::MAX).await > 0 {
        let last = batch.last().map_or(0, |record| record.seq);
        let lines: Vec<Vec<u8>> = batch.drain(..).map(|record| record.encode()).collect();
        let written = writer.append(lines.concat()).await;
        let failed = written.is_err();
        report.send_modify(|durable| *durable = written.map(|()| last));
        if failed {
            break;
        }
    }
    // The lock is kept while the run lives, since its calls may still be in flight.
    while queued.recv().await.is_some() {}
    writer.release().await;
}
