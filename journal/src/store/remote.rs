//! The journal in object storage: numbered segments that are written once and never changed.
//!
//! A segment is written only if its number is free. So whoever claims the next number fences every writer before
//! them, whatever the clocks and the lease say.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::discard::{Fences, discard};
use super::lease::{self, Farewell, Held, Lease, LeaseTerms, Sighted};
use super::look::Look;
use super::note::{Note, Notebook};
use super::objects::{ObjectError, Objects, Precondition, retrying, swap};
use super::shelf::Listed;
use super::volume::{Stored, Volume, brought_key, key, stored};
use super::{Checkpoint, Glance, Locked, Shelf, Store, Ticket, Writer};
use crate::error::Error;
use crate::event::Actor;
use crate::record::{Segment, packed_checkpoint};

/// Each segment costs a request to read, and each checkpoint the bytes of the whole state.
const LONG_VOLUME: u64 = 3;
const LINGER: Duration = Duration::from_secs(1);
/// For this long, a look that was kept stands in for the next one.
const LOOK_LASTS: Duration = Duration::from_secs(5);

pub struct RemoteStore {
    objects: Arc<dyn Objects>,
    terms: LeaseTerms,
    entropy: Box<dyn Fn() -> u64 + Send + Sync>,
    note: Note,
    /// It serves one read, glance or lock. A lock loses nothing by its age, since a lease is only won by its version.
    kept: Mutex<Option<Look>>,
}

impl RemoteStore {
    /// `entropy` makes the id that tells one holder from every other.
    pub fn new(
        objects: Arc<dyn Objects>,
        terms: LeaseTerms,
        entropy: impl Fn() -> u64 + Send + Sync + 'static,
    ) -> Self {
        Self { objects, terms, entropy: Box::new(entropy), note: Note::default(), kept: Mutex::default() }
    }

    /// Notes where the journal ends, so that the next command on this machine reads it in one round.
    pub fn noting_in(self, notebook: impl Notebook + 'static) -> Self {
        Self { note: Note(Some(Arc::new(notebook))), ..self }
    }

    /// Asks with the very requests that opening the stack starts with, and keeps the answers for that.
    pub async fn has_journal(&self) -> Result<bool, Error> {
        let look = self.look().await?;
        let has_journal = look.has_journal;
        self.keep(look);
        Ok(has_journal)
    }

    fn id(&self) -> String {
        format!("{:016x}", (self.entropy)())
    }

    fn keep(&self, look: Look) {
        *self.kept.lock().unwrap_or_else(PoisonError::into_inner) = Some(look);
    }

    fn take_kept(&self) -> Option<Look> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).take().filter(|look| look.at.elapsed() < LOOK_LASTS)
    }

    async fn look(&self) -> Result<Look, Error> {
        match self.take_kept() {
            Some(look) => Ok(look),
            None => Look::take(&*self.objects, &self.note, Sighted::now(&*self.objects)).await,
        }
    }

    /// The last volume, and the look at it if it is as the lease says.
    async fn last_volume(&self) -> Result<(Vec<Segment>, Option<Look>), Error> {
        let (objects, look) = (&*self.objects, self.look().await?);
        if let Some(volume) = look.read(objects).await? {
            return Ok((volume.segments.clone(), Some(Look { volume: Some(volume), ..look })));
        }
        let volume = Volume::listed(objects, look.sighted.lease.volume).await?;
        look.sighted.lease.check_end(objects, volume.next)?;
        Ok((volume.segments, None))
    }

    async fn take(&self, holder: &Actor, force: bool) -> Result<Locked, Error> {
        let (objects, id) = (&*self.objects, self.id());
        loop {
            let sight = async {
                if force { Sighted::now(objects).await } else { Sighted::once_free(objects, self.terms).await }
            };
            let look = match self.take_kept().filter(|look| force || look.sighted.lease.is_released()) {
                Some(look) => look,
                None => Look::take(objects, &self.note, sight).await?,
            };
            let sighted = &look.sighted;
            // If the lease is won, nobody has held the stack since it was sighted, so the volume can be read meanwhile.
            let taking = Held::take(&self.objects, self.terms, holder, id.clone(), sighted, self.note.clone());
            let (held, volume) = join(taking, look.read(objects)).await;
            let Some(held) = held? else { continue };
            let mut writer = Box::new(RemoteWriter::new(&self.objects, held, sighted.lease.volume, 0));
            let volume = match volume {
                Ok(Some(volume)) => Ok(volume),
                Ok(None) => self.catch_up(&mut writer.log, &sighted.lease).await,
                Err(error) => Err(error),
            };
            return match volume {
                Ok(Volume { start, next, segments }) => {
                    (writer.log.volume, writer.log.next) = (start, next);
                    Ok((writer, segments))
                }
                Err(error) => {
                    writer.log.unsure = true;
                    writer.release().await;
                    Err(error)
                }
            };
        }
    }

    /// Reads a journal that is not as `lease` says, and fences whoever may still be writing to it.
    async fn catch_up(&self, log: &mut Log, lease: &Lease) -> Result<Volume, Error> {
        let (objects, patience) = (&*self.objects, Instant::now() + self.terms.renew_every);
        let mut volume = Volume::listed(objects, lease.volume).await?;
        // The last holder sent its last write and its release side by side.
        while !lease.clean && volume.next < lease.end && Instant::now() < patience {
            sleep(self.terms.renew_every / 10).await;
            volume = Volume::listed(objects, lease.volume).await?;
        }
        lease.check_end(objects, volume.next)?;
        // A lease that knows nothing of the journal may have been deleted from under a live holder.
        log.unsure = !lease.clean || (lease.is_blank() && volume.next > 0);
        log.next = volume.next;
        log.fence().await?;
        // What the old writer got in before the fence is part of the journal.
        if log.next - volume.next > 1 {
            volume = Volume::listed(objects, volume.start).await?;
        }
        Ok(Volume { next: log.next, ..volume })
    }
}

#[async_trait]
impl Store for RemoteStore {
    async fn read(&self) -> Result<Vec<Segment>, Error> {
        Ok(self.last_volume().await?.0)
    }

    async fn peek(&self) -> Result<Vec<Segment>, Error> {
        let (segments, look) = self.last_volume().await?;
        if let Some(look) = look {
            self.keep(look);
        }
        Ok(segments)
    }

    async fn shelf(&self) -> Result<Arc<dyn Shelf>, Error> {
        Ok(Arc::new(Listed::new(self.objects.clone()).await?))
    }

    async fn lock(&self, holder: &Actor) -> Result<Locked, Error> {
        self.take(holder, false).await
    }

    async fn glance(&self, holder: &Actor) -> Result<Option<Glance>, Error> {
        let look = self.look().await?;
        let Some(Volume { start, next, segments }) = look.read(&*self.objects).await? else { return Ok(None) };
        let (sighted, note) = (look.sighted, self.note.clone());
        note.write(&sighted.lease);
        let (objects, terms, holder, id) = (self.objects.clone(), self.terms, holder.clone(), self.id());
        Ok(Some((Box::new(RemoteTicket { objects, terms, holder, id, sighted, note, start, next }), segments)))
    }

    async fn seize(&self, holder: &Actor) -> Result<Locked, Error> {
        self.take(holder, true).await
    }
}

struct RemoteTicket {
    objects: Arc<dyn Objects>,
    terms: LeaseTerms,
    holder: Actor,
    id: String,
    sighted: Sighted,
    note: Note,
    start: u64,
    next: u64,
}

#[async_trait]
impl Ticket for RemoteTicket {
    async fn redeem(self: Box<Self>) -> Result<Option<Box<dyn Writer>>, Error> {
        let held = Held::take(&self.objects, self.terms, &self.holder, self.id, &self.sighted, self.note).await?;
        Ok(held.map(|held| Box::new(RemoteWriter::new(&self.objects, held, self.start, self.next)) as _))
    }
}

struct RemoteWriter {
    held: Held,
    log: Log,
}

/// The end of the journal.
struct Log {
    objects: Arc<dyn Objects>,
    tenure: watch::Receiver<Instant>,
    next: u64,
    volume: u64,
    /// A write, ours or the last holder's, may still land.
    unsure: bool,
    wrote: bool,
}

impl Log {
    fn check_tenure(&self) -> Result<Instant, Error> {
        let deadline = *self.tenure.borrow();
        if Instant::now() < deadline { Ok(deadline) } else { Err(Error::Fenced) }
    }

    /// Claims a number with an empty segment. One fence looks like another, so only a put that says so has won.
    async fn fence(&mut self) -> Result<(), Error> {
        while self.unsure {
            self.check_tenure()?;
            let key = key(self.next);
            self.unsure = match retrying(|| self.objects.put(&key, b"", &Precondition::Absent)).await {
                Err(ObjectError::Precondition) => true,
                written => written.map(|_| false)?,
            };
            self.next = self.next.saturating_add(1);
        }
        Ok(())
    }

    async fn append(&mut self, lines: &[u8]) -> Result<(), Error> {
        if self.unsure {
            return Err(Error::Fenced);
        }
        self.check_tenure()?;
        self.unsure = true;
        let (objects, key) = (self.objects.clone(), key(self.next));
        let mut write = std::pin::pin!(swap(&*objects, &key, lines, &Precondition::Absent));
        let written = loop {
            // The deadline comes first, so that a process which wakes after it does not send the write.
            let deadline = self.check_tenure()?;
            tokio::select! {
                biased;
                () = sleep_until(deadline) => {}
                written = &mut write => break written?,
            }
        };
        written.ok_or(Error::Fenced)?;
        (self.next, self.unsure, self.wrote) = (self.next.saturating_add(1), false, true);
        Ok(())
    }

    async fn remove(&self, key: &str) -> Result<(), Error> {
        self.check_tenure()?;
        Ok(retrying(|| self.objects.delete(key)).await?)
    }

    async fn discard(&self, doomed: &[Stored], fences: Fences) -> Result<usize, Error> {
        discard(&*self.objects, doomed, fences, &|| self.check_tenure().map(drop)).await
    }

    fn length(&self) -> u64 {
        self.next.saturating_sub(self.volume)
    }
}

impl RemoteWriter {
    fn new(objects: &Arc<dyn Objects>, held: Held, volume: u64, next: u64) -> Self {
        let (objects, tenure) = (objects.clone(), held.tenure.clone());
        Self { held, log: Log { objects, tenure, next, volume, unsure: false, wrote: false } }
    }

    /// Leaves one segment, which has the whole state. Fences go too, since no journal is left for them to guard.
    async fn shrink(&mut self, checkpoint: Option<Vec<u8>>) -> Result<Option<String>, Error> {
        if let Some(checkpoint) = checkpoint {
            self.start_volume(checkpoint).await?;
        }
        let mut doomed = stored(&*self.log.objects).await?;
        let last = doomed.pop().map(|last| last.key);
        self.log.discard(&doomed, Fences::Go).await?;
        Ok(last)
    }

    /// Sends the release beside the last write. The next holder sees from the lease's `end` whether that has landed.
    async fn leave_with(self: Box<Self>, lines: &[u8], volume: u64) -> Result<(), Error> {
        let Self { held, mut log } = *self;
        let end = if log.unsure { 0 } else { log.next.saturating_add(1) };
        join(log.append(lines), held.release(Farewell { clean: false, volume, end })).await.0
    }
}

#[async_trait]
impl Writer for RemoteWriter {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        self.log.append(&lines).await
    }

    async fn start_volume(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        self.log.append(&lines).await?;
        self.log.volume = self.log.next - 1;
        Ok(())
    }

    async fn add_history(&mut self, number: u64, lines: Vec<u8>) -> Result<(), Error> {
        self.log.check_tenure()?;
        let written = swap(&*self.log.objects, &brought_key(number), &lines, &Precondition::Absent).await?;
        written.map(drop).ok_or(Error::Fenced)
    }

    async fn discard_before(&mut self, first_kept: &Segment) -> Result<usize, Error> {
        let objects = &*self.log.objects;
        let mut doomed = stored(objects).await?;
        doomed.truncate(doomed.iter().position(|it| objects.place(&it.key) == first_kept.place).unwrap_or(0));
        self.log.discard(&doomed, Fences::Stay).await
    }

    async fn erase(mut self: Box<Self>, checkpoint: Option<Vec<u8>>) -> Result<(), Error> {
        let last = match self.shrink(checkpoint).await {
            Ok(last) => last,
            Err(error) => {
                self.release().await;
                return Err(error);
            }
        };
        let Self { held, log } = *self;
        // A lease that tells of segments which are gone would call the journal damaged.
        held.disown(&*log.objects).await?;
        if let Some(last) = last {
            log.remove(&last).await?;
        }
        log.remove(lease::KEY).await
    }

    fn tenure(&self) -> Option<watch::Receiver<Instant>> {
        Some(self.held.tenure.clone())
    }

    fn linger(&self) -> Duration {
        LINGER
    }

    async fn release(self: Box<Self>) {
        let Log { next, volume, unsure, .. } = self.log;
        self.held.release(Farewell { clean: !unsure, volume, end: if unsure { 0 } else { next } }).await;
    }

    /// One round of requests, with a checkpoint too.
    async fn close(self: Box<Self>, mut lines: Vec<u8>, checkpoint: Checkpoint) -> Result<(), Error> {
        let (has_records, mut volume) = (!lines.is_empty(), self.log.volume);
        if (has_records || self.log.wrote) && self.log.length() + u64::from(has_records) > LONG_VOLUME {
            lines.extend(packed_checkpoint(checkpoint()));
            volume = self.log.next;
        }
        if lines.is_empty() {
            self.release().await;
            return Ok(());
        }
        let written = self.leave_with(&lines, volume).await;
        // A checkpoint is only a cache, so the run has lost nothing if that alone cannot be written.
        if has_records { written } else { Ok(()) }
    }
}
