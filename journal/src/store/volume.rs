//! Finds and fetches the segments of a journal in object storage.

use futures::{StreamExt, TryStreamExt, stream};

use super::lease::Lease;
use super::objects::{Objects, get_listed, retrying};
use super::{segment_name, segment_number, terminated};
use crate::error::Error;
use crate::record::Segment;

pub(super) const LOG: &str = "log/";
const IN_FLIGHT: usize = 32;
/// How often a reader starts again, when the hint is wrong or history is discarded under it.
const LOOKS: usize = 4;
/// In bytes: what is fetched of history at once, unless one object is longer.
pub(super) const LONG_BATCH: usize = 2 << 20;

pub(super) fn key(number: u64) -> String {
    format!("{LOG}{}", segment_name(number))
}

async fn numbers(objects: &dyn Objects, from: u64) -> Result<Vec<u64>, Error> {
    let after = from.checked_sub(1).map(key).unwrap_or_default();
    let listed = retrying(|| objects.list(LOG, &after)).await?;
    Ok(listed.keys().filter_map(|name| segment_number(name).filter(|number| key(*number) == *name)).collect())
}

/// That of history which a migration brought. It sorts before every [`key`], and has no part in the state or in fencing.
pub(super) fn brought_key(number: u64) -> String {
    format!("{LOG}-{}", segment_name(number))
}

/// A segment as a listing shows it.
pub(super) struct Stored {
    pub key: String,
    length: usize,
}

/// All segments, oldest first.
pub(super) async fn stored(objects: &dyn Objects) -> Result<Vec<Stored>, Error> {
    let mut listed = retrying(|| objects.list(LOG, "")).await?;
    listed.retain(|name, _| {
        segment_number(&name.replace("/-", "/")).is_some_and(|it| [key(it), brought_key(it)].contains(name))
    });
    Ok(listed.into_iter().map(|(key, length)| Stored { key, length }).collect())
}

/// How many of these, from the first, are fetched side by side.
pub(super) fn at_once<'a>(segments: impl IntoIterator<Item = &'a Stored>) -> usize {
    let lengths = segments.into_iter().take(IN_FLIGHT).scan(0, |sum: &mut usize, segment| {
        *sum = sum.saturating_add(segment.length);
        Some(*sum)
    });
    lengths.take_while(|&sum| sum <= LONG_BATCH).count().max(1)
}

/// `None` for a segment that was listed, and has been discarded since.
pub(super) async fn fetch(objects: &dyn Objects, key: &str, was_listed: bool) -> Result<Option<Segment>, Error> {
    let get = || async { if was_listed { get_listed(objects, key).await } else { objects.get(key).await } };
    let fetched = retrying(get).await?;
    // An object is written whole, so a last line that is cut short is damage, and no torn tail.
    Ok(fetched.map(|fetched| Segment::new(objects.place(key), terminated(fetched.body))))
}

/// Without what it has of an earlier volume.
pub(super) fn from_last_start(segment: Segment) -> Segment {
    let [records, checkpoint] = segment.halves();
    if checkpoint.bytes.is_empty() { records } else { checkpoint }
}

async fn fetch_each(objects: &dyn Objects, numbers: &[u64], were_listed: bool) -> Result<Vec<Option<Segment>>, Error> {
    let one = |key: String| async move { Ok(fetch(objects, &key, were_listed).await?.map(from_last_start)) };
    let keys: Vec<String> = numbers.iter().copied().map(key).collect();
    stream::iter(keys).map(one).buffered(IN_FLIGHT).try_collect().await
}

pub(super) async fn has_segments(objects: &dyn Objects) -> Result<bool, Error> {
    Ok(retrying(|| objects.has_any(LOG)).await?)
}

#[derive(Clone, Default)]
pub(super) struct Volume {
    pub start: u64,
    /// The first free number.
    pub next: u64,
    pub segments: Vec<Segment>,
}

impl Volume {
    /// The volume in one round of requests, if it is just as the lease's last holder said that it would leave it.
    /// Then no write of that holder's is still on its way.
    pub async fn as_left(objects: &dyn Objects, lease: &Lease, has_segments: bool) -> Result<Option<Self>, Error> {
        let next = match lease.end {
            _ if !lease.is_released() => return Ok(None),
            0 if lease.is_blank() => return Ok((lease.clean && !has_segments).then(Self::default)),
            end => end,
        };
        if !(1..IN_FLIGHT as u64).contains(&next.saturating_sub(lease.volume)) {
            return Ok(None);
        }
        let mut fetched = fetch_each(objects, &(lease.volume..=next).collect::<Vec<_>>(), false).await?;
        let is_the_end = matches!(fetched.pop(), Some(None));
        let segments = fetched.into_iter().collect::<Option<Vec<_>>>().filter(|_| is_the_end);
        Ok(segments.and_then(|mut segments| {
            let start = segments.iter().rposition(Segment::starts_volume)?;
            Some(Self { start: lease.volume + start as u64, next, segments: segments.split_off(start) })
        }))
    }

    /// The `hint` saves time, and is not trusted.
    pub async fn listed(objects: &dyn Objects, mut hint: u64) -> Result<Self, Error> {
        for _ in 0..LOOKS {
            match Self::back_to_start(objects, &numbers(objects, hint).await?).await? {
                Some(volume) if volume.has_start() || hint == 0 => return Ok(volume),
                _ => hint = 0,
            }
        }
        Err(Error::Storage(format!("{} lists segments that are not there", objects.place(LOG))))
    }

    /// `None` if a segment was discarded after it was listed.
    async fn back_to_start(objects: &dyn Objects, numbers: &[u64]) -> Result<Option<Self>, Error> {
        let mut volume = Self { next: numbers.last().map_or(0, |last| last.saturating_add(1)), ..Self::default() };
        'batches: for batch in numbers.rchunks(IN_FLIGHT) {
            for (number, segment) in batch.iter().zip(fetch_each(objects, batch, true).await?).rev() {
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

    fn has_start(&self) -> bool {
        self.segments.first().is_some_and(Segment::starts_volume)
    }
}
