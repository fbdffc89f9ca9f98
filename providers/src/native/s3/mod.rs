//! Amazon S3.

mod acl;
mod bucket;
mod dialect;
mod metadata;
pub mod notifications;
mod parts;
mod policy;

use self::bucket::{BUCKET, Bucket};
use self::policy::{BUCKET_POLICY, Buckets};
use super::kit::policy_holder::PolicyOn;
use super::kit::*;

pub const TYPES: Types = &[
    ("Bucket", Own(|at| Arc::new(Bucket(at.kit(&BUCKET))))),
    ("BucketPolicy", Own(|at| Arc::new(PolicyOn(Buckets(at.kit(&BUCKET_POLICY)))))),
];
