//! Repeats each call of the live version on another version, and reports where the two differ.
//!
//! A shadow has a thread of its own, and is fed from a bounded queue. Nothing of the live plugin waits for it.
//!
//! A shadow gets the live call's answers. A read that the live call did not make goes to the caches, or else to the API
//! server. Such a write succeeds unsent, and such a request gets an empty 200. The comparison is then inexact.
//! A shadow's log and stdout are not written.

mod compare;
mod status;
mod task;

pub use self::status::{ShadowDifference, ShadowMonitor, ShadowState, ShadowStatus};
pub use self::task::Shadow;
