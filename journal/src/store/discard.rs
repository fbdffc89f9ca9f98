//! Deletes old segments in object storage, side by side, so that an interruption leaves nothing but a shorter history.
//!
//! Readers pass over segments that lack the start of their volume. So the starts go one by one from the oldest, and
//! each of the others at any time after its own start.

use futures::future::try_join_all;

use super::objects::{Objects, retrying};
use super::volume::{Stored, at_once, fetch, from_last_start};
use crate::error::Error;
use crate::event::{Event, RunKind};
use crate::record::{Record, Segment};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fences {
    /// The number of a fence is the one that the fenced writer would use next.
    Stay,
    Go,
}

/// `doomed` are the oldest, in order. `check` is asked before each round of deletes. Gives the number that went.
pub(super) async fn discard(
    objects: &dyn Objects,
    mut doomed: &[Stored],
    fences: Fences,
    check: &(dyn Fn() -> Result<(), Error> + Sync),
) -> Result<usize, Error> {
    let mut discarded = 0;
    while !doomed.is_empty() {
        let batch;
        (batch, doomed) = doomed.split_at(at_once(doomed));
        let reads: Vec<_> = batch.iter().map(|it| fetch(objects, &it.key, true)).collect();
        let segments = try_join_all(reads).await?;
        for round in rounds(batch, segments, fences) {
            check()?;
            let deletes: Vec<_> = round.into_iter().map(|key| delete(objects, key)).collect();
            discarded += try_join_all(deletes).await?.len();
        }
    }
    Ok(discarded)
}

async fn delete(objects: &dyn Objects, key: &str) -> Result<(), Error> {
    Ok(retrying(|| objects.delete(key)).await?)
}

fn rounds(batch: &[Stored], segments: Vec<Option<Segment>>, fences: Fences) -> Vec<Vec<&str>> {
    let (mut rounds, mut round) = (Vec::new(), Vec::new());
    for (Stored { key, .. }, segment) in batch.iter().zip(segments) {
        let Some(segment) = segment.filter(|it| fences == Fences::Go || !it.bytes.is_empty()) else { continue };
        if may_hand_over(&segment) {
            rounds.push(std::mem::take(&mut round));
        }
        round.push(key.as_str());
        if from_last_start(segment).starts_volume() {
            rounds.push(std::mem::take(&mut round));
        }
    }
    rounds.push(round);
    rounds
}

/// Such a record must outlast all before it, or the assets which those name would look unused.
fn may_hand_over(segment: &Segment) -> bool {
    let is_export = |record: &Record| matches!(&record.event, Event::Began(began) if began.kind == RunKind::Export);
    segment.records(false).any(|read| read.map_or(true, |(record, _)| is_export(&record)))
}
