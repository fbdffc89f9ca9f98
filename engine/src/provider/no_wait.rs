//! Resources that were left to become ready by themselves.
//!
//! A provider asks [`skip`] before a wait that no call of its own follows. If it may, the record of the resource gets
//! a mark, and whatever needs the resource later waits for it first.

use std::cell::RefCell;

use backstay_journal::Physical;

/// The attribute that holds the mark. Null once the resource has been seen ready.
pub(crate) const NOT_AWAITED: &str = "(settling)";

tokio::task_local! {
    pub(crate) static LAST_WAIT: RefCell<LastWait>;
}

#[derive(Default)]
pub(crate) enum LastWait {
    #[default]
    Required,
    Optional,
    /// With its handle.
    Skipped(String),
}

/// Whether to return now, although the resource is not ready yet.
pub fn skip() -> bool {
    skip_with("")
}

/// The same, where taking the wait up again needs a `handle`, such as the id of a change.
pub fn skip_with(handle: &str) -> bool {
    let skip = |wait: &RefCell<LastWait>| {
        let may_skip = !matches!(*wait.borrow(), LastWait::Required);
        may_skip.then(|| wait.replace(LastWait::Skipped(handle.to_owned()))).is_some()
    };
    LAST_WAIT.try_with(skip).unwrap_or(false)
}

/// That of the wait which was skipped for this resource, if one was.
pub fn handle(physical: &Physical) -> Option<&str> {
    physical.attributes.get(NOT_AWAITED)?.as_str()
}
