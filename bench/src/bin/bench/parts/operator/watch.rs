//! A watch on the API server, which times an operator's work without polling.

use std::sync::mpsc::RecvTimeoutError;

use anyhow::{Result, ensure};
use kubehook_tests::Cluster;
use serde_json::Value;

use crate::process::Process;

pub struct Watch<'a> {
    cluster: &'a Cluster,
    path: String,
    kubectl: Process,
    /// The highest resource version that it has seen.
    version: u64,
}

impl<'a> Watch<'a> {
    /// Starts to watch a collection, and skips the `existing` objects that come first.
    pub fn start(cluster: &'a Cluster, path: String, existing: usize) -> Result<Self> {
        let kubectl = connect(cluster, &path, 0)?;
        let mut watch = Self { cluster, path, kubectl, version: 0 };
        for _ in 0..existing {
            watch.next_object()?;
        }
        Ok(watch)
    }

    /// Waits for the next object that is added or changed.
    pub fn next_object(&mut self) -> Result<Value> {
        loop {
            let mut event: Value = serde_json::from_str(&self.next_line()?)?;
            ensure!(event["type"] != "ERROR", "a watch failed: {event}");
            let version = event["object"]["metadata"]["resourceVersion"].as_str().unwrap_or_default().parse()?;
            self.version = self.version.max(version);
            if event["type"] != "DELETED" {
                return Ok(event["object"].take());
            }
        }
    }

    /// The API server may end a watch at any time, so this resumes one that has ended.
    fn next_line(&mut self) -> Result<String> {
        match self.kubectl.line() {
            Err(error) if error.downcast_ref() == Some(&RecvTimeoutError::Disconnected) => {
                eprintln!("    resuming the watch of {}", self.path);
                self.kubectl = connect(self.cluster, &self.path, self.version)?;
                self.kubectl.line()
            }
            line => line,
        }
    }
}

fn connect(cluster: &Cluster, path: &str, version: u64) -> Result<Process> {
    let mut kubectl = cluster.kubectl_command(&format!("get --raw {path}?watch=true&resourceVersion={version}"));
    Process::start(&format!("the watch of {path}"), &mut kubectl)
}
