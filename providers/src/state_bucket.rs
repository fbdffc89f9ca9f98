//! The S3 bucket that holds shared state: its objects, and how it is made.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use backstay_engine::provider::{Environment, Failure, FailureKind};
use backstay_engine::session::retry::while_spreading;
use backstay_journal::{Fetched, ObjectError, Objects, Precondition};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::client::{CallError, Client};

pub(crate) const BUCKET: &str = "AWS::S3::Bucket";

/// Overwritten leases and discarded segments stay recoverable for this long.
const OLD_VERSION_DAYS: u32 = 30;

/// The objects under one prefix.
#[derive(Clone)]
pub struct StateBucket {
    client: Client,
    /// For the bucket's own region, once a request to the stack's has gone astray.
    redirected: Arc<OnceCell<Client>>,
    bucket: String,
    /// Empty, or ends in a slash.
    prefix: String,
}

impl StateBucket {
    /// The bucket may be in another region than `client`.
    pub fn new(client: &Client, bucket: &str, prefix: &str) -> Self {
        let client = if client.region().is_empty() { client.in_region("us-east-1") } else { client.clone() };
        let client = client.unpaced();
        Self { client, redirected: Arc::default(), bucket: bucket.to_owned(), prefix: String::new() }.under(prefix)
    }

    pub async fn connect(client: &Client, bucket: &str, prefix: &str) -> Self {
        let bucket = Self::new(client, bucket, prefix);
        bucket.in_own_region().await;
        bucket
    }

    pub async fn region(&self) -> &str {
        self.in_own_region().await.region()
    }

    /// If the bucket's region cannot be asked, the stack's is kept.
    async fn in_own_region(&self) -> &Client {
        let ask = async || match self.client.bucket_region(&self.bucket).await {
            Some(region) => self.client.in_region(&region),
            None => self.client.clone(),
        };
        self.redirected.get_or_init(ask).await
    }

    /// S3 turns away a request to the wrong region without acting on it.
    async fn send<'a, T, Call>(&'a self, call: impl Fn(&'a Client) -> Call) -> Result<T, CallError>
    where
        Call: Future<Output = Result<T, CallError>>,
    {
        if let Some(client) = self.redirected.get() {
            return call(client).await;
        }
        match call(&self.client).await {
            Err(error) if matches!(error.status, Some(301 | 307 | 400)) => call(self.in_own_region().await).await,
            answered => answered,
        }
    }

    async fn listing(&self, input: Value) -> Result<Value, ObjectError> {
        let listed = self.send(|client| client.call_all("s3", "ListObjectsV2", input.clone())).await;
        listed.map_err(|error| self.explain(error))
    }

    pub fn under(&self, folder: &str) -> Self {
        let parts = self.prefix.split('/').chain(folder.split('/')).filter(|part| !part.is_empty());
        Self { prefix: parts.flat_map(|part| [part, "/"]).collect(), ..self.clone() }
    }

    /// The names of the folders right below the prefix.
    pub async fn folders(&self) -> Result<Vec<String>, ObjectError> {
        let input = json!({"Bucket": self.bucket, "Prefix": self.prefix, "Delimiter": "/"});
        let reply = self.listing(input).await?;
        Ok(self
            .relative(&reply["CommonPrefixes"], "Prefix")
            .map(|name| name.trim_end_matches('/').to_owned())
            .collect())
    }

    fn relative<'a>(&'a self, listed: &'a Value, field: &'a str) -> impl Iterator<Item = &'a str> {
        listed
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(move |entry| entry[field].as_str()?.strip_prefix(&self.prefix))
    }

    fn addressed(&self, key: &str) -> Value {
        json!({"Bucket": self.bucket, "Key": format!("{}{key}", self.prefix)})
    }

    fn explain(&self, error: CallError) -> ObjectError {
        match (error.status, error.kind()) {
            (Some(412), _) => ObjectError::Precondition,
            (Some(409), _) | (_, FailureKind::Transient | FailureKind::Throttled | FailureKind::Unreachable) => {
                ObjectError::Passing(error.to_string())
            }
            _ if error.code == "NoSuchBucket" => {
                ObjectError::Refused(format!("there is no bucket `{}`; `backstay bootstrap` makes one", self.bucket))
            }
            _ => ObjectError::Refused(Failure::from(error).message),
        }
    }
}

#[async_trait]
impl Objects for StateBucket {
    fn place(&self, key: &str) -> String {
        format!("s3://{}/{}{key}", self.bucket, self.prefix)
    }

    async fn get(&self, key: &str) -> Result<Option<Fetched>, ObjectError> {
        let (reply, read) = match self.send(|client| client.call_dated("s3", "GetObject", self.addressed(key))).await {
            Err(error) if error.code == "NoSuchKey" => return Ok(None),
            answered => answered.map_err(|error| self.explain(error))?,
        };
        let body = STANDARD.decode(reply["Body"].as_str().unwrap_or_default());
        let written = reply["LastModified"].as_str().and_then(|time| time.parse().ok());
        let body = body.map_err(|error| ObjectError::Passing(error.to_string()))?;
        Ok(Some(Fetched { body, version: version(&reply)?, times: written.zip(read) }))
    }

    async fn put(&self, key: &str, body: &[u8], precondition: &Precondition) -> Result<String, ObjectError> {
        let mut input = self.addressed(key);
        input["Body"] = STANDARD.encode(body).into();
        match precondition {
            Precondition::Absent => input["IfNoneMatch"] = "*".into(),
            Precondition::Version(version) => input["IfMatch"] = version.as_str().into(),
        }
        match self.send(|client| client.call("s3", "PutObject", input.clone())).await {
            Err(error) if error.code == "NoSuchKey" => Err(match precondition {
                // What `If-Match` answers when the object has been deleted.
                Precondition::Version(_) => ObjectError::Precondition,
                // A bucket that has just got its versioning may answer any write so.
                Precondition::Absent => ObjectError::Passing(error.to_string()),
            }),
            answered => version(&answered.map_err(|error| self.explain(error))?),
        }
    }

    async fn list(&self, prefix: &str, after: &str) -> Result<BTreeMap<String, usize>, ObjectError> {
        let after = (!after.is_empty()).then(|| format!("{}{after}", self.prefix));
        let input = json!({"Bucket": self.bucket, "Prefix": format!("{}{prefix}", self.prefix), "StartAfter": after});
        let reply = self.listing(input).await?;
        let entry = |it: &Value| {
            let length = it["Size"].as_u64().and_then(|size| size.try_into().ok());
            Some((it["Key"].as_str()?.strip_prefix(&self.prefix)?.to_owned(), length.unwrap_or(0)))
        };
        Ok(reply["Contents"].as_array().into_iter().flatten().filter_map(entry).collect())
    }

    async fn has_any(&self, prefix: &str) -> Result<bool, ObjectError> {
        let input = json!({"Bucket": self.bucket, "Prefix": format!("{}{prefix}", self.prefix), "MaxKeys": 1});
        let reply = self.send(|client| client.call("s3", "ListObjectsV2", input.clone())).await;
        let reply = reply.map_err(|error| self.explain(error))?;
        // A page can be empty though more follows, where many keys have been deleted.
        match self.relative(&reply["Contents"], "Key").next() {
            None if reply["IsTruncated"] == true => Ok(!self.list(prefix, "").await?.is_empty()),
            first => Ok(first.is_some()),
        }
    }

    async fn delete(&self, key: &str) -> Result<(), ObjectError> {
        let deleted = self.send(|client| client.call("s3", "DeleteObject", self.addressed(key))).await;
        deleted.map(drop).map_err(|error| self.explain(error))
    }
}

fn version(reply: &Value) -> Result<String, ObjectError> {
    reply["ETag"]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| ObjectError::Refused("the bucket's reply has no ETag".to_owned()))
}

/// Makes a private, encrypted, versioned bucket, or completes one of this account's. Settings that are there already
/// are kept. Says whether the bucket is new.
pub async fn bootstrap(client: &Client, place: &Environment, bucket: &str) -> Result<bool, Failure> {
    // With the owner named, a bucket that someone else made under this name refuses every call.
    let send = async |operation: &str, mut input: Value| {
        input["Bucket"] = bucket.into();
        input["ExpectedBucketOwner"] = place.account.as_str().into();
        client.call("s3", operation, input).await
    };
    let lacks = async |operation: &str| match send(operation, json!({})).await {
        Err(error) if error.status == Some(404) => Ok(true),
        answered => answered.map(|_| false),
    };
    let new = lacks("HeadBucket").await?;
    if new {
        let configuration = (place.region != "us-east-1").then(|| json!({"LocationConstraint": place.region}));
        match client
            .call("s3", "CreateBucket", json!({"Bucket": bucket, "CreateBucketConfiguration": configuration}))
            .await
        {
            Err(error) if error.code == "BucketAlreadyOwnedByYou" => {}
            created => drop(created?),
        }
    }
    let made = new.then(Instant::now);
    let call = async |operation: &str, input: Value| {
        while_spreading(BUCKET, made, CallError::kind, || send(operation, input.clone())).await
    };
    let private = json!({"BlockPublicAcls": true, "BlockPublicPolicy": true, "IgnorePublicAcls": true, "RestrictPublicBuckets": true});
    call("PutPublicAccessBlock", json!({"PublicAccessBlockConfiguration": private})).await?;
    call("PutBucketVersioning", json!({"VersioningConfiguration": {"Status": "Enabled"}})).await?;
    if new || lacks("GetBucketEncryption").await? {
        let rules = json!([{"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}]);
        call("PutBucketEncryption", json!({"ServerSideEncryptionConfiguration": {"Rules": rules}})).await?;
    }
    if new || lacks("GetBucketPolicy").await? {
        call("PutBucketPolicy", json!({"Policy": only_over_tls(place, bucket)})).await?;
    }
    // Only on a bucket of backstay's own making: on another, the rule would expire other people's versions.
    if new || (bucket == default_bucket(place) && lacks("GetBucketLifecycleConfiguration").await?) {
        let rule = json!({
            "ID": "ExpireOldVersions",
            "Status": "Enabled",
            "Filter": {"Prefix": ""},
            "NoncurrentVersionExpiration": {"NoncurrentDays": OLD_VERSION_DAYS},
            "Expiration": {"ExpiredObjectDeleteMarker": true},
        });
        call("PutBucketLifecycleConfiguration", json!({"LifecycleConfiguration": {"Rules": [rule]}})).await?;
    }
    Ok(new)
}

/// A bucket policy.
pub(crate) fn only_over_tls(place: &Environment, bucket: &str) -> String {
    let arn = format!("arn:{}:s3:::{bucket}", place.partition);
    let statement = json!({
        "Sid": "OnlyOverTls",
        "Effect": "Deny",
        "Principal": "*",
        "Action": "s3:*",
        "Resource": [arn, format!("{arn}/*")],
        "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    });
    json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()
}

pub fn default_bucket(place: &Environment) -> String {
    format!("backstay-state-{}-{}", place.account, place.region)
}
