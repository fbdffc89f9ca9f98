//! Amazon S3.

mod bucket;
mod dialect;
mod metadata;
mod parts;
mod policy;

pub use self::bucket::{BUCKET, Bucket};
pub use self::policy::{BUCKET_POLICY, Buckets};
