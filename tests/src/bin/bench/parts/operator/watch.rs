//! A watch on the API server, which times an operator's work without polling.

use anyhow::{Result, ensure};
use kubehook_tests::Cluster;
use serde_json::Value;

use crate::process::Process;

pub struct Watch(Process);

impl Watch {
    /// Starts to watch a collection, and skips the `existing` objects that come first.
    pub fn start(cluster: &Cluster, path: &str, existing: usize) -> Result<Self> {
        let mut kubectl = cluster.kubectl_command(&format!("get --raw {path}?watch=true&resourceVersion=0"));
        let watch = Self(Process::start(&format!("the watch of {path}"), &mut kubectl)?);
        for _ in 0..existing {
            watch.next_object()?;
        }
        Ok(watch)
    }

    /// Waits for the next object that is added or changed.
    pub fn next_object(&self) -> Result<Value> {
        loop {
            let mut event: Value = serde_json::from_str(&self.0.line()?)?;
            ensure!(event["type"] != "ERROR", "a watch failed: {event}");
            if event["type"] != "DELETED" {
                return Ok(event["object"].take());
            }
        }
    }
}
