//! Fails the running call after it has read a missing part of an object through a method that returns no `Result`.

use std::cell::RefCell;

use crate::Error;

thread_local! {
    static MISSING_READ: RefCell<Option<Error>> = const { RefCell::new(None) };
}

/// Keeps the error of the call's first such read.
pub(crate) fn fail_call(error: Error) {
    MISSING_READ.with_borrow_mut(|first| {
        first.get_or_insert(error);
    });
}

/// Refuses a write or a request after such a read, since the handler has taken a missing value for an absent one.
pub(crate) fn check_reads() -> Result<(), String> {
    MISSING_READ.with_borrow(|first| first.as_ref().map_or(Ok(()), |error| Err(error.to_string())))
}

/// Returns the error that the call must end with, and forgets it.
pub(crate) fn take_failure() -> Option<Error> {
    MISSING_READ.take()
}
