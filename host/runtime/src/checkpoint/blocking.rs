//! Runs compression without delaying other tasks.

use tokio::runtime::{Handle, RuntimeFlavor};

/// A runtime with one thread runs `work` inline, which keeps the harness's tests repeatable.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
