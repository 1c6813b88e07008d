//! An operator's requests, as the API server's audit log has them.

use std::collections::BTreeMap;
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kubehook_tests::{DEADLINE, in_repository};
use serde_json::Value;
use tempfile::NamedTempFile;

/// The only user whose requests `bench/operator/audit.yaml` logs.
pub const USER: &str = "limited";
const QUIET_PERIOD: Duration = Duration::from_secs(1);

/// Counts by a label such as `patch databases/status`. A failed request's label ends in its status code.
pub type Requests = BTreeMap<String, usize>;

pub struct AuditLog(NamedTempFile);

impl AuditLog {
    pub fn new() -> Result<Self> {
        Ok(Self(NamedTempFile::new()?))
    }

    /// The flags that make an API server write this log.
    pub fn flags(&self) -> String {
        let policy = in_repository("bench/operator/audit.yaml");
        format!("--audit-policy-file {} --audit-log-path {}", policy.display(), self.0.path().display())
    }

    /// Waits until the operator has made no request for a second.
    pub fn wait_until_quiet(&self) -> Result<()> {
        let started = Instant::now();
        loop {
            let size = fs::metadata(&self.0)?.len();
            sleep(QUIET_PERIOD);
            if fs::metadata(&self.0)?.len() == size {
                return Ok(());
            }
            ensure!(started.elapsed() < DEADLINE, "the requests did not stop: {:#?}", self.requests()?);
        }
    }

    pub fn requests(&self) -> Result<Requests> {
        let mut requests = Requests::new();
        for line in fs::read_to_string(&self.0)?.lines() {
            let entry: Value = serde_json::from_str(line)?;
            // A watch is logged when it starts, and again when it ends.
            let stage = if entry["verb"] == "watch" { "ResponseStarted" } else { "ResponseComplete" };
            if entry["stage"] == stage {
                *requests.entry(label(&entry)).or_default() += 1;
            }
        }
        Ok(requests)
    }
}

fn label(entry: &Value) -> String {
    let Some(resource) = entry["objectRef"]["resource"].as_str() else {
        return "discovery".to_owned();
    };
    let mut label = format!("{} {resource}", entry["verb"].as_str().unwrap_or_default());
    if let Some(subresource) = entry["objectRef"]["subresource"].as_str() {
        label += &format!("/{subresource}");
    }
    if let Some(code @ 400..) = entry["responseStatus"]["code"].as_u64() {
        label += &format!(", answered {code}");
    }
    label
}
