//! A journal that this process holds has only what this process wrote. So the stacks of one command learn each other's
//! durable state from memory, where each would otherwise read and fold the journals of all.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::Instant;

use super::{Checkpoint, Glance, Locked, Shelf, Store, Ticket, Writer};
use crate::error::Error;
use crate::event::Actor;
use crate::record::{Fold, Segment};
use crate::state::State;

/// By place. A mirror lives as long as its writer is sure of what the journal has.
static MIRRORS: Mutex<BTreeMap<String, Weak<Mutex<Mirror>>>> = Mutex::new(BTreeMap::new());

struct Mirror {
    tenure: Option<watch::Receiver<Instant>>,
    volume: Vec<Segment>,
    /// How many of its segments are in `fold`. Nothing is folded until somebody asks.
    folded: usize,
    fold: Fold,
    state: Option<Arc<State>>,
}

impl Mirror {
    /// Only where the right runs out, which is in object storage. A file is quick to read, and may have had a torn tail.
    fn volume(&self) -> Option<Vec<Segment>> {
        self.tenure.as_ref().map(|_| self.volume.clone())
    }

    fn state(&mut self) -> Option<Arc<State>> {
        // A segment that is refused stays, and so is refused again.
        for segment in &self.volume[self.folded..] {
            self.state = None;
            self.fold.take_in(segment, true, &mut |_, _| ()).ok()?;
            self.folded += 1;
        }
        Some(self.state.get_or_insert_with(|| Arc::new(self.fold.clone().finish())).clone())
    }
}

pub struct MirroredStore {
    pub inner: Arc<dyn Store>,
    /// Tells this journal from every other.
    pub place: String,
}

impl MirroredStore {
    /// `None` if the store must be asked.
    fn known<T>(&self, ask: impl FnOnce(&mut Mirror) -> Option<T>) -> Option<T> {
        let shared = lock(&MIRRORS).get(&self.place).and_then(Weak::upgrade)?;
        let mut mirror = lock(&shared);
        let is_over = mirror.tenure.as_ref().is_some_and(|tenure| Instant::now() >= *tenure.borrow());
        if is_over { None } else { ask(&mut mirror) }
    }
}

#[async_trait]
impl Store for MirroredStore {
    async fn read(&self) -> Result<Vec<Segment>, Error> {
        match self.known(|mirror| mirror.volume()) {
            Some(volume) => Ok(volume),
            None => self.inner.read().await,
        }
    }

    async fn peek(&self) -> Result<Vec<Segment>, Error> {
        self.inner.peek().await
    }

    async fn state(&self) -> Result<Arc<State>, Error> {
        match self.known(Mirror::state) {
            Some(state) => Ok(state),
            None => self.inner.state().await,
        }
    }

    async fn shelf(&self) -> Result<Arc<dyn Shelf>, Error> {
        self.inner.shelf().await
    }

    async fn lock(&self, holder: &Actor) -> Result<Locked, Error> {
        let (writer, segments) = self.inner.lock(holder).await?;
        Ok((mirrored(writer, self.place.clone(), segments.clone()), segments))
    }

    async fn glance(&self, holder: &Actor) -> Result<Option<Glance>, Error> {
        let Some((inner, segments)) = self.inner.glance(holder).await? else { return Ok(None) };
        Ok(Some((Box::new(MirroredTicket { inner, place: self.place.clone(), segments: segments.clone() }), segments)))
    }

    async fn seize(&self, holder: &Actor) -> Result<Locked, Error> {
        self.inner.seize(holder).await
    }
}

struct MirroredTicket {
    inner: Box<dyn Ticket>,
    place: String,
    segments: Vec<Segment>,
}

#[async_trait]
impl Ticket for MirroredTicket {
    fn is_old(&self) -> bool {
        self.inner.is_old()
    }

    async fn redeem(self: Box<Self>) -> Result<Option<Box<dyn Writer>>, Error> {
        let Self { inner, place, segments } = *self;
        Ok(inner.redeem().await?.map(|writer| mirrored(writer, place, segments)))
    }
}

fn mirrored(inner: Box<dyn Writer>, place: String, volume: Vec<Segment>) -> Box<dyn Writer> {
    let mirror = Mirror { tenure: inner.tenure(), volume, folded: 0, fold: Fold::default(), state: None };
    let mirror = Arc::new(Mutex::new(mirror));
    lock(&MIRRORS).insert(place, Arc::downgrade(&mirror));
    Box::new(MirroredWriter { inner, mirror: Some(mirror) })
}

struct MirroredWriter {
    inner: Box<dyn Writer>,
    mirror: Option<Arc<Mutex<Mirror>>>,
}

impl MirroredWriter {
    /// For when the journal is about to be anyone's.
    fn unmirrored(self) -> Box<dyn Writer> {
        self.inner
    }
}

#[async_trait]
impl Writer for MirroredWriter {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        let segment = Segment::new("", lines.clone());
        let written = self.inner.append(lines).await;
        match (&written, &self.mirror) {
            (Ok(()), Some(mirror)) => lock(mirror).volume.push(segment),
            // It may have landed all the same.
            _ => self.mirror = None,
        }
        written
    }

    async fn start_volume(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        self.mirror = None;
        self.inner.start_volume(lines).await
    }

    async fn add_history(&mut self, number: u64, lines: Vec<u8>) -> Result<(), Error> {
        self.inner.add_history(number, lines).await
    }

    async fn discard_before(&mut self, first_kept: &Segment) -> Result<usize, Error> {
        self.inner.discard_before(first_kept).await
    }

    async fn erase(self: Box<Self>, checkpoint: Option<Vec<u8>>) -> Result<(), Error> {
        self.unmirrored().erase(checkpoint).await
    }

    fn tenure(&self) -> Option<watch::Receiver<Instant>> {
        self.inner.tenure()
    }

    fn linger(&self) -> Duration {
        self.inner.linger()
    }

    async fn release(self: Box<Self>) {
        self.unmirrored().release().await;
    }

    async fn close(self: Box<Self>, lines: Vec<u8>, checkpoint: Checkpoint) -> Result<(), Error> {
        self.unmirrored().close(lines, checkpoint).await
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
