//! The segments that a store has kept. They are read a few at a time, so that a long history costs no memory.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;

use futures::{Stream, StreamExt, TryStreamExt, stream};

use crate::error::Error;
use crate::record::{Fold, Record, Segment};
use crate::state::State;
use crate::store::{Shelf, Store};

/// A stretch of a journal, as it stood when it was listed.
#[derive(Clone)]
pub struct Kept {
    shelf: Arc<dyn Shelf>,
    range: Range<usize>,
}

impl Kept {
    pub async fn all(store: &dyn Store) -> Result<Self, Error> {
        Ok(Self::of(store.shelf().await?))
    }

    /// As much as it takes to see all of the run that committed `revision`, or all that is left of it.
    pub async fn since(store: &dyn Store, revision: u64) -> Result<Self, Error> {
        match revision.checked_sub(1) {
            Some(before) => Self::after(store, before).await,
            None => Self::all(store).await,
        }
    }

    /// As much as it takes to see `revision` and every later run, or all that is left of it.
    pub async fn after(store: &dyn Store, revision: u64) -> Result<Self, Error> {
        let last = store.read().await?;
        if last.first().filter(|first| first.starts_volume()).map_or(Ok(false), |first| leads_up_to(first, revision))? {
            return Ok(Self::of(Arc::new(last)));
        }
        drop(last);
        Ok(Self::all(store).await?.split_at_revision(revision).await?.1)
    }

    fn of(shelf: Arc<dyn Shelf>) -> Self {
        Self { range: 0..shelf.count(), shelf }
    }

    /// What [`after`](Self::after) would leave out, and what it would give.
    pub(crate) async fn split_at_revision(&self, revision: u64) -> Result<(Self, Self), Error> {
        self.split(|segment| leads_up_to(segment, revision)).await
    }

    /// Divides it before the last volume that `is_cut` takes, or else before the first volume.
    pub(crate) async fn split(&self, is_cut: impl Fn(&Segment) -> Result<bool, Error>) -> Result<(Self, Self), Error> {
        let mut cut = self.range.start;
        let mut backwards = pin!(self.fetch(self.range.clone().rev()));
        while let Some((index, Some(segment))) = backwards.try_next().await? {
            if segment.starts_volume() {
                cut = index;
                if is_cut(&segment)? {
                    break;
                }
            }
        }
        let part = |range| Self { shelf: self.shelf.clone(), range };
        Ok((part(self.range.start..cut), part(cut..self.range.end)))
    }

    /// From its first whole volume, oldest first.
    pub fn segments(&self) -> impl Stream<Item = Result<Segment, Error>> {
        self.volumes().map_ok(|(_, segment)| segment)
    }

    /// All of them at once, for a stretch that is known to be short.
    pub async fn load(&self) -> Result<Vec<Segment>, Error> {
        self.segments().try_collect().await
    }

    /// The volumes that have the records with these numbers.
    pub async fn holding(&self, numbers: &Range<u64>) -> Result<Vec<Segment>, Error> {
        let (mut held, mut segments) = (Vec::new(), pin!(self.segments()));
        while let Some(segment) = segments.try_next().await? {
            match segment.first_sequence() {
                Some(first) if first >= numbers.end => break,
                Some(first) if first <= numbers.start && segment.starts_volume() => held.clear(),
                _ => {}
            }
            held.push(segment);
        }
        Ok(held)
    }

    /// Folds the records, and shows each to `visit` with the state after it.
    pub async fn replay(&self, mut visit: impl FnMut(&Record, &State)) -> Result<State, Error> {
        let (mut fold, mut segments) = (None, pin!(self.volumes()));
        while let Some((index, segment)) = segments.try_next().await? {
            fold.get_or_insert_with(Fold::default).take_in(&segment, self.is_last(index), &mut visit)?;
        }
        if let Some(fold) = fold {
            return Ok(fold.finish());
        }
        // No volume starts, so any record that there is shows the damage.
        let (mut fold, mut segments) = (Fold::default(), pin!(self.fetch(self.range.clone())));
        while let Some((index, segment)) = segments.try_next().await? {
            segment.map_or(Ok(()), |segment| fold.take_in(&segment, self.is_last(index), &mut visit))?;
        }
        Ok(fold.finish())
    }

    /// Folds nothing, and so also shows the end of a volume whose start has been discarded.
    pub async fn records(&self, mut visit: impl FnMut(&Record)) -> Result<(), Error> {
        let mut segments = pin!(self.fetch(self.range.clone()));
        while let Some((index, segment)) = segments.try_next().await? {
            for read in segment.iter().flat_map(|segment| segment.records(self.is_last(index))) {
                visit(&read?.0);
            }
        }
        Ok(())
    }

    /// A discard that was interrupted can leave the end of a volume without its start.
    fn volumes(&self) -> impl Stream<Item = Result<(usize, Segment), Error>> {
        let is_orphan = |(_, segment): &(usize, Option<Segment>)| {
            std::future::ready(Ok(!segment.as_ref().is_some_and(Segment::starts_volume)))
        };
        let overtaken = || Error::Storage("its history was discarded while it was being read".to_owned());
        self.fetch(self.range.clone()).try_skip_while(is_orphan).map(move |fetched| {
            let (index, segment) = fetched?;
            Ok((index, segment.ok_or_else(overtaken)?))
        })
    }

    fn fetch(
        &self,
        indexes: impl Iterator<Item = usize>,
    ) -> impl Stream<Item = Result<(usize, Option<Segment>), Error>> {
        // A request that stayed open while the reader works would keep its turn from the reader's own requests.
        let batch = move |mut left: std::vec::IntoIter<usize>| async move {
            if left.as_slice().is_empty() {
                return Ok::<_, Error>(None);
            }
            let fetched = self.shelf.fetch(left.as_slice()).await?;
            let batch: Vec<_> = left.by_ref().take(fetched.len()).zip(fetched).map(Ok::<_, Error>).collect();
            Ok(Some((stream::iter(batch), left)))
        };
        stream::try_unfold(indexes.collect::<Vec<_>>().into_iter(), batch).try_flatten()
    }

    fn is_last(&self, index: usize) -> bool {
        index + 1 == self.shelf.count()
    }
}

/// Whether the volume that it starts begins between two runs, and no later than `revision`.
fn leads_up_to(segment: &Segment, revision: u64) -> Result<bool, Error> {
    let start = segment.first_state()?;
    Ok(start.committed.number <= revision && start.run.is_none())
}
