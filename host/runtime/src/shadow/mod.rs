//! Repeats each call of the live version on another version, and reports where the two differ.
//!
//! A shadow has a thread of its own, and is fed from a bounded queue. Nothing of the live plugin waits for it.

mod compare;
mod status;
mod task;

pub use self::status::{ShadowDifference, ShadowMonitor, ShadowState, ShadowStatus};
pub use self::task::Shadow;
