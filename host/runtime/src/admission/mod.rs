//! Answers admission reviews with the plugins' own instances, and says which requests the API server must send.
//!
//! This module knows no HTTP. The listener, the test harness and `check` all call [`AdmissionEndpoint::review`].

mod decision;
mod endpoint;
mod mutation;
mod review;
mod scope;
mod stats;
mod validation;
mod webhooks;

pub use self::decision::{Decision, Denial, ReviewOutcome};
pub use self::endpoint::{AdmissionEndpoint, AdmissionEndpoints, Unanswered};
pub use self::review::Review;
pub use self::stats::{AdmissionStatus, PhaseStats, ReviewRecorder};
