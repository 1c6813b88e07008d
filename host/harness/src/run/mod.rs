//! Runs one test against a host.

mod host;
mod steps;
mod submit;
mod verify;

pub use self::steps::{TestCluster, TestRun};
