//! The mark on a resource whose last wait was [skipped](super::CallContext::skip_wait).

use backstay_journal::Physical;

/// The attribute that holds the mark. Null once the resource has been seen ready.
pub(crate) const NOT_AWAITED: &str = "(settling)";

/// The handle of the wait that was skipped for this resource, if one was.
pub fn handle(physical: &Physical) -> Option<&str> {
    physical.attributes.get(NOT_AWAITED)?.as_str()
}
