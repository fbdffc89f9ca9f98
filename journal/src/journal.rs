//! The journal of a run in progress: records change the state at once, and reach the store in batches.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use crate::error::Error;
use crate::event::{Actor, Event};
use crate::flusher::{Access, Durable, Flusher, Standing};
use crate::record::{Record, fold};
use crate::state::State;
use crate::store::{Store, Writer};

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// For this long, a write that went through shows that nobody has seized the stack.
const FRESH: Duration = Duration::from_millis(500);

type Leftover = Option<(Box<dyn Writer>, Vec<u8>)>;

pub struct Journal {
    state: Mutex<State>,
    clock: Clock,
    queue: mpsc::UnboundedSender<Record>,
    wanted: watch::Sender<Option<u64>>,
    durable: watch::Receiver<Durable>,
    written_at: watch::Receiver<Instant>,
    standing: watch::Receiver<Standing>,
    /// A watch wakes its waiters in a random order. Taking turns keeps a run the same from the same seed.
    turn: tokio::sync::Mutex<()>,
    flusher: JoinHandle<Leftover>,
}

impl Journal {
    /// Locks the store and folds what it holds.
    pub async fn open(store: &dyn Store, holder: &Actor, clock: Clock) -> Result<Self, Error> {
        let (writer, segments) = store.lock(holder).await?;
        match fold(&segments).and_then(State::authoritative) {
            Ok(state) => Ok(Self::start(state, Standing::Locked(writer.tenure()), Access::Writer(writer), clock)),
            Err(error) => {
                writer.release().await;
                Err(error)
            }
        }
    }

    /// For a command that may have nothing to do: the store is locked only at the first record, or when that is
    /// [asked for](Self::want_lock). `None` unless the stack is free and quiet, and its store can be locked late.
    pub async fn open_unlocked(store: &dyn Store, holder: &Actor, clock: Clock) -> Result<Option<Self>, Error> {
        let Some((ticket, segments)) = store.glance(holder).await? else { return Ok(None) };
        let state = fold(&segments)?.authoritative()?;
        let is_old = ticket.is_old();
        let journal = state.is_quiet().then(|| Self::start(state, Standing::Unlocked, Access::Ticket(ticket), clock));
        journal.iter().filter(|_| is_old).for_each(Self::want_lock);
        Ok(journal)
    }

    /// Locks a stack only if nobody holds it, and waits for nobody. `None` if it has to be [opened](Self::open).
    pub async fn open_if_free(store: &dyn Store, holder: &Actor, clock: Clock) -> Result<Option<Self>, Error> {
        let Some((ticket, segments)) = store.glance(holder).await? else { return Ok(None) };
        let state = fold(&segments)?.authoritative()?;
        let locked = |writer: Box<dyn Writer>| {
            Self::start(state, Standing::Locked(writer.tenure()), Access::Writer(writer), clock)
        };
        Ok(ticket.redeem().await?.map(locked))
    }

    fn start(state: State, standing: Standing, access: Access, clock: Clock) -> Self {
        let (queue, queued) = mpsc::unbounded_channel();
        let (wanted, asked) = watch::channel(None);
        let (report, durable) = watch::channel(Ok(state.sequence));
        let (tell, standing) = watch::channel(standing);
        let (wrote, written_at) = watch::channel(Instant::now());
        let flusher = Flusher { queued, wanted: asked, durable: report, written_at: wrote, standing: tell };
        let flusher = tokio::spawn(flusher.run(access));
        let (state, turn) = (Mutex::new(state), tokio::sync::Mutex::default());
        Self { state, clock, queue, wanted, durable, written_at, standing, turn, flusher }
    }

    /// Starts to lock the store in the background, if it is not locked yet.
    pub fn want_lock(&self) {
        self.want(0);
    }

    /// Returns once the store is locked.
    pub async fn locked(&self) -> Result<(), Error> {
        self.want_lock();
        self.lock_decided().await;
        self.durable.borrow().clone().map(drop)
    }

    /// Returns once the lock has been won or lost, or at once if it was never wanted.
    pub async fn lock_decided(&self) {
        if self.wants_lock() {
            let _ = self.standing.clone().wait_for(|standing| !matches!(standing, Standing::Unlocked)).await;
        }
    }

    pub fn wants_lock(&self) -> bool {
        self.wanted.borrow().is_some()
    }

    pub fn is_locked(&self) -> bool {
        matches!(*self.standing.borrow(), Standing::Locked(_))
    }

    /// Whether the lock came too late, so that the state is out of date. Nothing has been written then.
    pub fn is_overtaken(&self) -> bool {
        matches!(*self.standing.borrow(), Standing::Overtaken)
    }

    /// Includes records that are not durable yet.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Applies the event and queues it for the store. Nothing may act on it before [`sync`](Self::sync).
    pub fn record(&self, event: Event) -> Result<(), Error> {
        self.record_unhurried(event)?;
        self.want(self.state().sequence);
        Ok(())
    }

    /// For what a later command could learn by itself. It may wait a moment, to share a write with later records.
    pub fn record_unhurried(&self, event: Event) -> Result<(), Error> {
        self.durable.borrow().clone()?;
        let record = self.state().advance(event, (self.clock)())?;
        self.want_lock();
        self.queue.send(record).map_err(|_| Error::Fenced)
    }

    /// Returns once everything recorded so far is durable.
    pub async fn sync(&self) -> Result<(), Error> {
        let last = self.state().sequence;
        self.sync_through(last).await
    }

    /// Returns once the record with this number is durable. After a pause in the writes it waits for all records, so
    /// that a writer which has been fenced meanwhile finds that out before it acts.
    pub async fn sync_through(&self, wanted: u64) -> Result<(), Error> {
        let (pause, last) = (self.written_at.borrow().elapsed(), self.state().sequence);
        // A write that starts beside the caller's calls ends with them, and spares its next step that wait.
        if pause > FRESH / 2 && self.is_locked() {
            self.want(last);
        }
        let wanted = if pause < FRESH { wanted } else { last };
        let is_decided = |durable: &Durable| !matches!(durable, Ok(sequence) if *sequence < wanted);
        let mut durable = self.durable.clone();
        if !is_decided(&durable.borrow()) {
            self.want(wanted);
            let _turn = self.turn.lock().await;
            durable.wait_for(is_decided).await.map_err(|_| Error::Fenced)?;
        }
        durable.borrow().clone().map(drop)
    }

    fn want(&self, sequence: u64) {
        self.wanted.send_if_modified(|wanted| {
            let is_more = *wanted < Some(sequence);
            *wanted = Some(sequence).max(*wanted);
            is_more
        });
    }

    /// Ends when the stack may have another holder. It looks at the clock each time it is polled, so a run that
    /// polls it first does nothing more after a pause that outlasted its lease.
    pub async fn lost(&self) {
        let mut standing = self.standing.clone();
        let standing = standing.wait_for(|standing| !matches!(standing, Standing::Unlocked)).await.map(|it| it.clone());
        let tenure = match standing {
            Ok(Standing::Overtaken) => return,
            Ok(Standing::Locked(Some(tenure))) => tenure,
            _ => return std::future::pending().await,
        };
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
        drop((self.queue, self.wanted));
        let leftover = self.flusher.await.map_err(|error| Error::Storage(error.to_string()))?;
        let written = self.durable.borrow().clone().map(drop);
        let Some((writer, lines)) = leftover else { return written };
        if written.is_err() {
            writer.release().await;
            return written;
        }
        let (state, clock) = (self.state.into_inner().unwrap_or_else(PoisonError::into_inner), self.clock);
        writer.close(lines, Box::new(move || state.checkpoint(clock()).encode())).await
    }
}
