//! Informers and their queues, on virtual time and a source that fails on request.
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod compression;
mod concurrency;
mod features;
mod follow;
mod handlers;
mod indexes;
mod model;
mod queue;
mod reconciling;
mod rig;
mod scans;
mod wait;
mod watch;
