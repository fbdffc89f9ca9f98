//! Object storage in memory, with S3's conditional writes and the faults that S3 and the way to it can have.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use backstay_journal::{Fetched, LeaseTerms, ObjectError, Objects, Precondition, RemoteStore};
use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

/// What becomes of one put.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PutFault {
    /// S3's 409: it met another conditional write, and was not carried out.
    Conflict,
    LostReply,
    /// The connection breaks, and the put is carried out this much later.
    Late(Duration),
    Denied,
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub body: Vec<u8>,
    version: u64,
    written: Instant,
}

#[derive(Default)]
pub struct Contents {
    pub objects: BTreeMap<String, Stored>,
    /// Faults for the next puts whose keys start with the text.
    pub script: Vec<(&'static str, PutFault)>,
    /// How far the clock that dates a reply is ahead of the one that dated the object.
    pub skew: SignedDuration,
    pub requests: usize,
    versions: u64,
}

#[derive(Clone, Default)]
pub struct MemoryBucket(Arc<Mutex<Contents>>);

impl MemoryBucket {
    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A put that meets no fault.
    pub fn land(&self, key: &str, body: &[u8], precondition: &Precondition) -> Result<String, ObjectError> {
        let mut contents = self.contents();
        let there = contents.objects.get(key).map(|there| Precondition::Version(there.version.to_string()));
        if there.unwrap_or(Precondition::Absent) != *precondition {
            return Err(ObjectError::Precondition);
        }
        contents.versions += 1;
        let version = contents.versions;
        contents.objects.insert(key.to_owned(), Stored { body: body.to_vec(), version, written: Instant::now() });
        Ok(version.to_string())
    }

    fn serving(&self) -> MutexGuard<'_, Contents> {
        let mut contents = self.contents();
        contents.requests += 1;
        contents
    }
}

/// A store for one runner.
pub fn remote_store(objects: impl Objects + 'static, terms: LeaseTerms) -> RemoteStore {
    RemoteStore::new(Arc::new(objects), terms, || fastrand::u64(..))
}

#[async_trait]
impl Objects for MemoryBucket {
    fn place(&self, key: &str) -> String {
        format!("memory/{key}")
    }

    async fn get(&self, key: &str) -> Result<Option<Fetched>, ObjectError> {
        let contents = self.serving();
        Ok(contents.objects.get(key).map(|there| Fetched {
            body: there.body.clone(),
            version: there.version.to_string(),
            times: Some((Timestamp::UNIX_EPOCH, Timestamp::UNIX_EPOCH + there.written.elapsed() + contents.skew)),
        }))
    }

    async fn put(&self, key: &str, body: &[u8], precondition: &Precondition) -> Result<String, ObjectError> {
        let fault = {
            let script = &mut self.serving().script;
            script.iter().position(|(start, _)| key.starts_with(start)).map(|index| script.remove(index).1)
        };
        match fault {
            None => return self.land(key, body, precondition),
            Some(PutFault::Denied) => return Err(ObjectError::Refused("access is denied".to_owned())),
            Some(PutFault::Conflict) => {}
            Some(PutFault::LostReply) => drop(self.land(key, body, precondition)),
            Some(PutFault::Late(delay)) => {
                let (bucket, key, body, wanted) = (self.clone(), key.to_owned(), body.to_vec(), precondition.clone());
                tokio::spawn(async move {
                    tokio::time::sleep(delay).await;
                    bucket.land(&key, &body, &wanted)
                });
            }
        }
        Err(ObjectError::Passing("the put came to no clear end".to_owned()))
    }

    async fn list(&self, prefix: &str, after: &str) -> Result<BTreeMap<String, usize>, ObjectError> {
        let contents = self.serving();
        let later = contents.objects.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
        Ok(later.filter(|(key, _)| key.starts_with(prefix)).map(|(key, it)| (key.clone(), it.body.len())).collect())
    }

    async fn delete(&self, key: &str) -> Result<(), ObjectError> {
        self.serving().objects.remove(key);
        Ok(())
    }
}
