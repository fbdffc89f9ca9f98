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
use super::objects::{Objects, Precondition, retrying, swap};
use super::{Locked, Store, Writer, last_volume, segment_name, segment_number};
use crate::error::Error;
use crate::event::Actor;
use crate::record::Segment;

const LOG: &str = "log/";
const IN_FLIGHT: usize = 32;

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
    Ok(retrying(|| objects.list(LOG, &after)).await?.iter().filter_map(|key| segment_number(key)).collect())
}

impl RemoteStore {
    /// Leaves out a segment that was discarded after it was listed.
    async fn fetch(&self, numbers: &[u64]) -> Result<Vec<Segment>, Error> {
        let one = |key: String| async move {
            let fetched = retrying(|| self.objects.get(&key)).await?;
            Ok::<_, Error>(fetched.map(|fetched| Segment { place: self.objects.place(&key), bytes: fetched.body }))
        };
        let keys: Vec<String> = numbers.iter().copied().map(key).collect();
        let segments: Vec<_> = stream::iter(keys).map(one).buffered(IN_FLIGHT).try_collect().await?;
        Ok(segments.into_iter().flatten().collect())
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
                writer.release().await;
                Err(error)
            }
        }
    }

    async fn catch_up(&self, writer: &mut RemoteWriter) -> Result<Vec<Segment>, Error> {
        let mut numbers = numbers(&*self.objects, writer.volume).await?;
        writer.next = numbers.last().map_or(0, |last| last + 1);
        // An empty segment is the fence. What the old writer gets in before it is part of the journal.
        while writer.unsure {
            if !writer.held.is_valid() {
                return Err(Error::Fenced);
            }
            writer.unsure = swap(&*self.objects, &key(writer.next), b"", &Precondition::Absent).await?.is_none();
            numbers.push(writer.next);
            writer.next += 1;
        }
        Ok(last_volume(self.fetch(&numbers).await?))
    }
}

#[async_trait]
impl Store for RemoteStore {
    async fn read(&self) -> Result<Vec<Segment>, Error> {
        let lease = Lease::of(retrying(|| self.objects.get(lease::KEY)).await?.as_ref());
        Ok(last_volume(self.fetch(&numbers(&*self.objects, lease.volume).await?).await?))
    }

    async fn read_back(&self, most: usize) -> Result<Vec<Segment>, Error> {
        let numbers = numbers(&*self.objects, 0).await?;
        self.fetch(&numbers[numbers.len().saturating_sub(most)..]).await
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
        (self.next, self.unsure, self.wrote) = (self.next + 1, false, true);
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
        let doomed: Vec<String> =
            numbers(&*self.objects, 0).await?.into_iter().filter(|each| *each < first_kept).map(key).collect();
        // Batch by batch from the oldest, so that an interrupted discard leaves little but a shorter history.
        for batch in doomed.chunks(IN_FLIGHT) {
            if !self.held.is_valid() {
                return Err(Error::Fenced);
            }
            futures::future::try_join_all(batch.iter().map(|key| retrying(|| self.objects.delete(key)))).await?;
        }
        Ok(doomed.len())
    }

    fn tenure(&self) -> Option<watch::Receiver<Instant>> {
        Some(self.held.tenure.clone())
    }

    async fn release(self: Box<Self>) {
        self.held.release(self.volume, !self.unsure).await;
    }
}
