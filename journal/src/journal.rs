//! The journal of a run in progress: records change the state at once, and reach the store in batches.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use crate::error::Error;
use crate::event::{Actor, Event};
use crate::record::{Record, fold};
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
    tenure: Option<watch::Receiver<Instant>>,
    flusher: JoinHandle<Box<dyn Writer>>,
}

impl Journal {
    /// Locks the store and folds what it holds.
    pub async fn open(store: &dyn Store, holder: &Actor, clock: Clock) -> Result<Self, Error> {
        let (writer, segments) = store.lock(holder).await?;
        let state = match fold(&segments).and_then(State::authoritative) {
            Ok(state) => state,
            Err(error) => {
                writer.release().await;
                return Err(error);
            }
        };
        let (queue, queued) = mpsc::unbounded_channel();
        let (report, durable) = watch::channel(Ok(state.sequence));
        let tenure = writer.tenure();
        let flusher = tokio::spawn(flush(writer, queued, report));
        Ok(Self {
            state: Mutex::new(state),
            clock,
            queue,
            durable,
            tenure,
            turn: tokio::sync::Mutex::default(),
            flusher,
        })
    }

    /// Includes records that are not durable yet.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Applies the event and queues it for the store. Nothing may act on it before [`sync`](Self::sync).
    pub fn record(&self, event: Event) -> Result<(), Error> {
        self.durable.borrow().clone()?;
        let record = self.state().advance(event, (self.clock)())?;
        self.queue.send(record).map_err(|_| Error::Fenced)
    }

    /// Returns once everything recorded so far is durable.
    pub async fn sync(&self) -> Result<(), Error> {
        let wanted = self.state().sequence;
        let (_turn, mut durable) = (self.turn.lock().await, self.durable.clone());
        let reached = durable.wait_for(|durable| !matches!(durable, Ok(sequence) if *sequence < wanted)).await;
        reached.map_err(|_| Error::Fenced)?.clone().map(drop)
    }

    /// Ends when the stack may have another holder. It looks at the clock each time it is polled, so a run that
    /// polls it first does nothing more after a pause that outlasted its lease.
    pub async fn lost(&self) {
        let Some(tenure) = &self.tenure else { return std::future::pending().await };
        let mut changes = tenure.clone();
        let mut alarm = std::pin::pin!(async {
            loop {
                let deadline = *changes.borrow_and_update();
                tokio::select! {
                    biased;
                    Ok(()) = changes.changed() => {}
                    () = sleep_until(deadline) => return,
                }
            }
        });
        let is_over = || Instant::now() >= *tenure.borrow() || matches!(*self.durable.borrow(), Err(Error::Fenced));
        std::future::poll_fn(|context| if is_over() { Poll::Ready(()) } else { alarm.as_mut().poll(context) }).await;
    }

    /// Writes what is queued, and frees the stack.
    pub async fn close(self) -> Result<(), Error> {
        drop(self.queue);
        let mut writer = self.flusher.await.map_err(|error| Error::Storage(error.to_string()))?;
        let written = self.durable.borrow().clone();
        if written.is_ok() && writer.wants_checkpoint() {
            let state = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
            // It is only a cache, so the run has lost nothing if it cannot be written.
            let _ = writer.start_volume(state.checkpoint((self.clock)()).encode()).await;
        }
        writer.release().await;
        written.map(drop)
    }
}

/// One write is in flight, and what queues behind it is the next. After a failed write nothing more is written, but
/// the lock is kept while the run lives, since its calls may still be in flight.
async fn flush(
    mut writer: Box<dyn Writer>,
    mut queued: mpsc::UnboundedReceiver<Record>,
    report: watch::Sender<Durable>,
) -> Box<dyn Writer> {
    let mut batch = Vec::new();
    while queued.recv_many(&mut batch, usize::MAX).await > 0 {
        let last = batch.last().map_or(0, |record| record.seq);
        let lines: Vec<Vec<u8>> = batch.drain(..).map(|record| record.encode()).collect();
        if report.borrow().is_ok() {
            let written = writer.append(lines.concat()).await;
            report.send_modify(|durable| *durable = written.map(|()| last));
        }
    }
    writer
}
