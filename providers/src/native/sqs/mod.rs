//! Amazon SQS.

mod policy;
mod queue;

pub use self::policy::{QUEUE_POLICY, Queues};
pub use self::queue::{QUEUE, Queue};
