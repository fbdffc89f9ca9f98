//! What the remote store needs of an object storage service.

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

    /// The keys with this prefix that sort after `after`, in order.
    async fn list(&self, prefix: &str, after: &str) -> Result<Vec<String>, ObjectError>;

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
    match retrying(|| objects.put(key, body, precondition)).await {
        Err(ObjectError::Precondition) => {
            let there = retrying(|| objects.get(key)).await?;
            Ok(there.filter(|there| there.body == body).map(|there| there.version))
        }
        written => Ok(Some(written?)),
    }
}
