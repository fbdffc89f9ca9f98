//! The history of a journal in object storage, as a listing showed it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use futures::future::try_join_all;

use super::Shelf;
use super::objects::Objects;
use super::volume::{LONG_BATCH, Stored, at_once, fetch, stored};
use crate::error::Error;
use crate::record::Segment;

/// Each object counts as its two [halves](Segment::halves), so that readers see a volume start only where a segment does.
pub(super) struct Listed {
    objects: Arc<dyn Objects>,
    stored: Vec<Stored>,
    /// The first that were fetched, and their length. A short history is thus fetched once, however often it is read.
    held: Mutex<(BTreeMap<usize, Segment>, usize)>,
}

impl Listed {
    pub async fn new(objects: Arc<dyn Objects>) -> Result<Self, Error> {
        Ok(Self { stored: stored(&*objects).await?, objects, held: Mutex::default() })
    }

    async fn object(&self, number: usize) -> Result<Option<Segment>, Error> {
        let held = || self.held.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(segment) = held().0.get(&number) {
            return Ok(Some(segment.clone()));
        }
        let fetched = fetch(&*self.objects, &self.stored[number].key, true).await?;
        let (segments, length) = &mut *held();
        if let Some(segment) = fetched.as_ref().filter(|segment| *length + segment.bytes.len() <= LONG_BATCH) {
            *length += segment.bytes.len();
            segments.insert(number, segment.clone());
        }
        Ok(fetched)
    }

    /// `indexes` are of one object.
    async fn halves(&self, indexes: &[usize]) -> Result<Vec<Option<Segment>>, Error> {
        let halves = self.object(indexes[0] / 2).await?.map(Segment::halves);
        let mut halves = halves.map_or([None, None], |halves| halves.map(Some));
        Ok(indexes.iter().map(|index| halves[index % 2].take()).collect())
    }

    /// The first of `indexes` that are fetched side by side, by object.
    fn batch<'a>(&self, indexes: &'a [usize]) -> Vec<&'a [usize]> {
        let by_object = indexes.chunk_by(|one, other| one / 2 == other / 2);
        let count = at_once(by_object.clone().map(|indexes| &self.stored[indexes[0] / 2]));
        by_object.take(count).collect()
    }
}

#[async_trait]
impl Shelf for Listed {
    fn count(&self) -> usize {
        self.stored.len() * 2
    }

    async fn fetch(&self, indexes: &[usize]) -> Result<Vec<Option<Segment>>, Error> {
        let reads: Vec<_> = self.batch(indexes).into_iter().map(|indexes| self.halves(indexes)).collect();
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }
}
