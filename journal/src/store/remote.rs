//! The journal in object storage: numbered segments that are written once and never changed.
//!
//! A segment is written only if its number is free. So whoever claims the next number fences every writer before
//! them, whatever the clocks and the lease say.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::lease::{self, Held, Lease, LeaseTerms};
use super::objects::{ObjectError, Objects, Precondition, retrying, swap};
use super::{Locked, Store, Writer, segment_name, segment_number, terminated};
use crate::error::Error;
use crate::event::Actor;
use crate::record::Segment;

const LOG: &str = "log/";
const IN_FLIGHT: usize = 32;
/// How often a reader starts again, when the hint is wrong or history is discarded under it.
const LOOKS: usize = 4;

pub struct RemoteStore {
    pub objects: Arc<dyn Objects>,
    pub terms: LeaseTerms,
    /// Makes the id that tells one holder from every other.
    pub entropy: Box<dyn Fn() -> u64 + Send + Sync>,
}

fn key(number: u64) -> String {
    format!("{LOG}{}", segment_name(number))
}

async fn numbers(objects: &dyn Objects, from: u64) -> Result<Vec<u64>, Error> {
    let after = from.checked_sub(1).map(key).unwrap_or_default();
    let listed = retrying(|| objects.list(LOG, &after)).await?;
    Ok(listed.iter().filter_map(|name| segment_number(name).filter(|number| key(*number) == *name)).collect())
}

/// `None` for a segment that is not there.
async fn fetch(objects: &dyn Objects, numbers: &[u64]) -> Result<Vec<Option<Segment>>, Error> {
    let one = |key: String| async move {
        let fetched = retrying(|| objects.get(&key)).await?;
        // An object is written whole, so a last line that is cut short is damage, and no torn tail.
        Ok::<_, Error>(fetched.map(|fetched| Segment { place: objects.place(&key), bytes: terminated(fetched.body) }))
    };
    let keys: Vec<String> = numbers.iter().copied().map(key).collect();
    stream::iter(keys).map(one).buffered(IN_FLIGHT).try_collect().await
}

#[derive(Default)]
struct Volume {
    start: u64,
    /// The first free number.
    next: u64,
    segments: Vec<Segment>,
}

impl Volume {
    fn has_start(&self) -> bool {
        self.segments.first().is_some_and(Segment::starts_volume)
    }
}

impl RemoteStore {
    /// The lease's `hint` saves time, and is not trusted. A stack `at_rest` usually ends in the checkpoint it names.
    async fn last_volume(&self, mut hint: u64, at_rest: bool) -> Result<Volume, Error> {
        let next = hint.saturating_add(1);
        if at_rest
            && hint > 0
            && let [Some(only), None] = &fetch(&*self.objects, &[hint, next]).await?[..]
            && only.starts_volume()
        {
            return Ok(Volume { start: hint, next, segments: vec![only.clone()] });
        }
        for _ in 0..LOOKS {
            match self.back_to_start(&numbers(&*self.objects, hint).await?).await? {
                Some(volume) if volume.has_start() || hint == 0 => return Ok(volume),
                _ => hint = 0,
            }
        }
        Err(Error::Storage(format!("{} lists segments that are not there", self.objects.place(LOG))))
    }

    /// `None` if a segment was discarded after it was listed.
    async fn back_to_start(&self, numbers: &[u64]) -> Result<Option<Volume>, Error> {
        let mut volume = Volume { next: numbers.last().map_or(0, |last| last.saturating_add(1)), ..Volume::default() };
        'batches: for batch in numbers.rchunks(IN_FLIGHT) {
            for (number, segment) in batch.iter().zip(fetch(&*self.objects, batch).await?).rev() {
                let Some(segment) = segment else { return Ok(None) };
                let starts = segment.starts_volume();
                volume.segments.push(segment);
                if starts {
                    volume.start = *number;
                    break 'batches;
                }
            }
        }
        volume.segments.reverse();
        Ok(Some(volume))
    }

    async fn take(&self, holder: &Actor, force: bool) -> Result<Locked, Error> {
        let id = format!("{:016x}", (self.entropy)());
        let held = Held::take(&self.objects, self.terms, holder, id, force).await?;
        let (volume, unsure) = (held.volume, held.must_fence);
        let mut writer =
            Box::new(RemoteWriter { objects: self.objects.clone(), held, next: 0, volume, unsure, wrote: false });
        match self.catch_up(&mut writer).await {
            Ok(segments) => Ok((writer, segments)),
            Err(error) => {
                writer.unsure = true;
                writer.release().await;
                Err(error)
            }
        }
    }

    async fn catch_up(&self, writer: &mut RemoteWriter) -> Result<Vec<Segment>, Error> {
        let mut volume = self.last_volume(writer.volume, !writer.unsure).await?;
        // A lease that knows nothing of the journal may have been deleted from under a live holder.
        writer.unsure |= writer.volume == 0 && volume.next > 0;
        writer.next = volume.next;
        writer.fence().await?;
        // What the old writer got in before the fence is part of the journal.
        if writer.next - volume.next > 1 {
            volume = self.last_volume(volume.start, false).await?;
        }
        writer.volume = volume.start;
        Ok(volume.segments)
    }
}

#[async_trait]
impl Store for RemoteStore {
    async fn read(&self) -> Result<Vec<Segment>, Error> {
        let lease = Lease::of(retrying(|| self.objects.get(lease::KEY)).await?.as_ref());
        Ok(self.last_volume(lease.volume, lease.clean).await?.segments)
    }

    async fn read_back(&self, most: usize) -> Result<Vec<Segment>, Error> {
        let numbers = numbers(&*self.objects, 0).await?;
        let last = &numbers[numbers.len().saturating_sub(most)..];
        Ok(fetch(&*self.objects, last).await?.into_iter().flatten().collect())
    }

    async fn lock(&self, holder: &Actor) -> Result<Locked, Error> {
        self.take(holder, false).await
    }

    async fn seize(&self, holder: &Actor) -> Result<Locked, Error> {
        self.take(holder, true).await
    }
}

struct RemoteWriter {
    objects: Arc<dyn Objects>,
    held: Held,
    next: u64,
    volume: u64,
    /// A write, ours or the last holder's, may still land.
    unsure: bool,
    /// Something follows the start of the last volume.
    wrote: bool,
}

impl RemoteWriter {
    /// Claims a number with an empty segment. One fence looks like another, so only a put that says so has won.
    async fn fence(&mut self) -> Result<(), Error> {
        while self.unsure {
            if !self.held.is_valid() {
                return Err(Error::Fenced);
            }
            let key = key(self.next);
            self.unsure = match retrying(|| self.objects.put(&key, b"", &Precondition::Absent)).await {
                Err(ObjectError::Precondition) => true,
                written => written.map(|_| false)?,
            };
            self.next = self.next.saturating_add(1);
        }
        Ok(())
    }
}

#[async_trait]
impl Writer for RemoteWriter {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        if self.unsure || !self.held.is_valid() {
            return Err(Error::Fenced);
        }
        self.unsure = true;
        let key = key(self.next);
        let mut write = std::pin::pin!(swap(&*self.objects, &key, &lines, &Precondition::Absent));
        let written = loop {
            let deadline = *self.held.tenure.borrow();
            if Instant::now() >= deadline {
                return Err(Error::Fenced);
            }
            if let Ok(written) = timeout_at(deadline, &mut write).await {
                break written?;
            }
        };
        written.ok_or(Error::Fenced)?;
        (self.next, self.unsure, self.wrote) = (self.next.saturating_add(1), false, true);
        Ok(())
    }

    /// Each segment costs a request to read, so every run ends in a checkpoint.
    fn wants_checkpoint(&self) -> bool {
        self.wrote
    }

    async fn start_volume(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        self.append(lines).await?;
        (self.volume, self.wrote) = (self.next - 1, false);
        Ok(())
    }

    async fn discard_before(&mut self, first_kept: &Segment) -> Result<usize, Error> {
        let first_kept = segment_number(&first_kept.place).unwrap_or(0);
        let mut doomed = numbers(&*self.objects, 0).await?;
        doomed.retain(|number| *number < first_kept);
        let mut discarded = 0;
        // One by one from the oldest, so that an interrupted discard leaves nothing but a shorter history.
        for batch in doomed.chunks(IN_FLIGHT) {
            for (number, segment) in batch.iter().zip(fetch(&*self.objects, batch).await?) {
                if !self.held.is_valid() {
                    return Err(Error::Fenced);
                }
                // A fence stays for good: its number is the one that the fenced writer would use next.
                if segment.is_some_and(|segment| !segment.bytes.is_empty()) {
                    let key = key(*number);
                    retrying(|| self.objects.delete(&key)).await?;
                    discarded += 1;
                }
            }
        }
        Ok(discarded)
    }

    fn tenure(&self) -> Option<watch::Receiver<Instant>> {
        Some(self.held.tenure.clone())
    }

    async fn release(self: Box<Self>) {
        self.held.release(self.volume, !self.unsure).await;
    }
}
