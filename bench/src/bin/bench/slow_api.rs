//! The server in `bench/slow-api`, which stands for an API outside the cluster.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use kubehook_tests::in_repository;
use serde::Deserialize;

use crate::process::Process;

/// A request with this in its path or body is never answered.
pub const HANG_MARKER: &str = "hang-";

pub struct SlowApi {
    pub url: String,
    server: Process,
}

/// A request that the server has received.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub method: String,
    pub path: String,
    pub body: String,
    /// How many requests were unanswered when this one arrived, including itself.
    pub in_flight: usize,
}

impl SlowApi {
    pub fn start(delay: Duration) -> Result<Self> {
        let mut command = Command::new(in_repository("target/bench/slow-api"));
        let server = Process::start("the slow API", command.arg(format!("{}ms", delay.as_millis())))?;
        Ok(Self { url: server.line()?, server })
    }

    /// Waits for the next request.
    pub fn next_call(&self) -> Result<Call> {
        Ok(serde_json::from_str(&self.server.line()?)?)
    }

    /// Takes the requests that have arrived, without waiting.
    pub fn take_calls(&self) -> Result<Vec<Call>> {
        self.server.take_lines().iter().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }
}
