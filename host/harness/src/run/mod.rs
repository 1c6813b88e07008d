//! Runs one test against a host.

mod host;
mod steps;
mod verify;

pub use self::steps::{TestCluster, TestRun};
