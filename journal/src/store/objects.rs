//! What the remote store needs of an object storage service.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::error::Error;

const ATTEMPTS: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// Keys are relative to one stack's place. Reads and listings must see every finished write.
#[async_trait]
pub trait Objects: Send + Sync {
    /// The key as people know it.
    fn place(&self, key: &str) -> String;

    async fn get(&self, key: &str) -> Result<Option<Fetched>, ObjectError>;

    /// Gives the new version.
    async fn put(&self, key: &str, body: &[u8], precondition: &Precondition) -> Result<String, ObjectError>;

    /// The keys with this prefix that sort after `after`, each with the length of its object.
    async fn list(&self, prefix: &str, after: &str) -> Result<BTreeMap<String, usize>, ObjectError>;

    /// Whether any key has this prefix.
    async fn has_any(&self, prefix: &str) -> Result<bool, ObjectError> {
        Ok(!self.list(prefix, "").await?.is_empty())
    }

    async fn delete(&self, key: &str) -> Result<(), ObjectError>;
}

#[derive(Clone, Debug)]
pub struct Fetched {
    pub body: Vec<u8>,
    pub version: String,
    /// When it was written and when it was read, both by the service's clock, so that no runner's clock matters.
    pub times: Option<(Timestamp, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Precondition {
    Absent,
    Version(String),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ObjectError {
    #[error("the precondition is false")]
    Precondition,
    /// A race, a fault or a lost reply. A write may have been carried out.
    #[error("{0}")]
    Passing(String),
    #[error("{0}")]
    Refused(String),
}

impl From<ObjectError> for Error {
    fn from(error: ObjectError) -> Self {
        Self::Storage(error.to_string())
    }
}

pub(super) async fn retrying<T, Call>(call: impl Fn() -> Call) -> Result<T, ObjectError>
where
    Call: Future<Output = Result<T, ObjectError>>,
{
    for attempt in 0..ATTEMPTS - 1 {
        match call().await {
            Err(ObjectError::Passing(_)) => tokio::time::sleep(FIRST_PAUSE * (1 << attempt)).await,
            answered => return answered,
        }
    }
    call().await
}

/// The version of `body` under `key`, or `None` if someone else's write came first. A retry after a lost reply
/// meets its own write, so a false precondition is checked by reading back.
pub(super) async fn swap(
    objects: &dyn Objects,
    key: &str,
    body: &[u8],
    precondition: &Precondition,
) -> Result<Option<String>, Error> {
    let attempt = || async {
        match objects.put(key, body, precondition).await {
            Err(ObjectError::Precondition) => match get_listed(objects, key).await? {
                Some(there) if there.body == body => Ok(Some(there.version)),
                Some(there) if matches!(precondition, Precondition::Version(version) if *version == there.version) => {
                    Err(overlooked(objects, key))
                }
                _ => Ok(None),
            },
            written => written.map(Some),
        }
    };
    Ok(retrying(attempt).await?)
}

/// For an object that should be there. For 15 minutes after versioning is switched on, S3 may say of one that it is
/// not, so that is believed only if a listing agrees.
pub(super) async fn get_listed(objects: &dyn Objects, key: &str) -> Result<Option<Fetched>, ObjectError> {
    match objects.get(key).await? {
        None if objects.list(key, "").await?.contains_key(key) => Err(overlooked(objects, key)),
        fetched => Ok(fetched),
    }
}

fn overlooked(objects: &dyn Objects, key: &str) -> ObjectError {
    ObjectError::Passing(format!(
        "{} is there, but was not found. S3 may do that for 15 minutes after versioning is switched on",
        objects.place(key)
    ))
}
