//! What `/status` answers, and `kubehook status` shows.

mod fetch;

use std::collections::BTreeMap;

use kubehook_runtime::{LoadState, PluginStatus};
use serde::{Deserialize, Serialize};

pub use self::fetch::{StatusError, fetch};
use crate::snapshot::{InformerSnapshot, Snapshot};

/// A running host. Later versions add fields and states, and remove none.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// That of kubehook.
    pub version: String,
    /// What `/readyz` says.
    pub ready: bool,
    /// `I/N`, if it is a shard.
    pub shard: Option<String>,
    /// Its Lease, if it needs one to act.
    pub lease: Option<Lease>,
    /// Sorted by name.
    pub plugins: Vec<Plugin>,
    /// Sorted by query.
    pub informers: Vec<Informer>,
}

/// A host's place in an election.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Lease {
    /// `NAMESPACE/NAME`.
    pub name: String,
    /// What this host calls itself there.
    pub identity: String,
    /// Whether this host acts now.
    pub leader: bool,
    /// Who held it when it was last read.
    pub holder: Option<String>,
    /// Why the last attempt to read or write it failed.
    pub error: Option<String>,
}

/// One plugin.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Plugin {
    /// The name of its file.
    pub name: String,
    /// `running`, `standby`, `stale`, `loading`, `waiting`, `failed` or `elsewhere`.
    pub state: String,
    /// Why, unless it simply runs or stands by.
    pub reason: Option<String>,
    /// What the module that runs calls its version.
    pub version: Option<String>,
    /// That module's digest.
    pub digest: Option<String>,
    /// Objects and tasks that wait for their turn.
    pub queue: usize,
    /// Calls that have ended.
    pub calls: u64,
    /// Those that failed.
    pub failures: u64,
    /// Objects whose last call failed, and is to be repeated.
    pub failing: usize,
    /// The first ten of those.
    pub failing_objects: Vec<FailingObject>,
    /// The number of objects that still exist, and whose last call failed permanently. An older host leaves it out.
    #[serde(default)]
    pub given_up: usize,
    /// The first ten objects that were given up on. An older host leaves them out.
    #[serde(default)]
    pub given_up_objects: Vec<GivenUpObject>,
    /// The bytes of its instance.
    pub memory_bytes: u64,
    /// How many of its findings stand, by result.
    pub findings: BTreeMap<String, usize>,
    /// The last call or load that failed.
    pub last_error: Option<LastError>,
}

/// An object that is being retried.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct FailingObject {
    /// `NAMESPACE/NAME`, or the name alone.
    pub key: String,
    /// Its failures in a row.
    pub attempts: u32,
}

/// An object whose last call failed permanently.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct GivenUpObject {
    /// `NAMESPACE/NAME`, or the name alone.
    pub key: String,
}

/// A failure.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct LastError {
    /// In RFC 3339.
    pub time: String,
    /// What failed, and why.
    pub message: String,
}

/// One list and watch, and its cache.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Informer {
    /// The label `informer` of its metrics.
    pub id: String,
    /// Such as `deployments.apps`.
    pub resource: String,
    /// The resource, with its namespace and selectors.
    pub query: String,
    /// Whether it has had a complete list.
    pub synced: bool,
    /// How many objects it holds.
    pub objects: usize,
    /// The length of their JSON.
    pub bytes: usize,
    /// Lists after the first.
    pub relists: u64,
    /// Since it last heard from the API server.
    pub seconds_since_contact: Option<f64>,
    /// Why its last request failed, unless one has succeeded since.
    pub error: Option<String>,
}

impl Status {
    pub(crate) fn of(host: &Snapshot) -> Self {
        let lease = host.election.clone().map(|election| Lease {
            name: election.lease.to_string(),
            identity: election.identity,
            leader: election.is_leader,
            holder: election.holder,
            error: election.problem,
        });
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ready: host.is_ready(),
            shard: host.shard.map(|shard| shard.to_string()),
            lease,
            plugins: host.plugins.iter().map(|plugin| Plugin::of(plugin, host.is_standby())).collect(),
            informers: host.informers.iter().map(Informer::of).collect(),
        }
    }
}

impl Plugin {
    fn of(plugin: &PluginStatus, is_standby: bool) -> Self {
        let PluginStatus { queue, pending, stats, .. } = plugin;
        let (state, reason) = state(plugin, is_standby);
        let failing_objects = pending.first_failing.iter();
        Self {
            name: plugin.name.to_string(),
            state: state.to_owned(),
            reason,
            version: plugin.version.clone(),
            digest: plugin.running.clone(),
            queue: pending.due,
            calls: queue.calls,
            failures: queue.retries + queue.permanent_failures,
            failing: pending.failing,
            failing_objects: failing_objects
                .map(|(key, attempts)| FailingObject { key: key.to_string(), attempts: *attempts })
                .collect(),
            given_up: pending.given_up,
            given_up_objects: pending.first_given_up.iter().map(|key| GivenUpObject { key: key.to_string() }).collect(),
            memory_bytes: stats.memory,
            findings: plugin.findings.iter().map(|(result, count)| (result.to_string(), *count)).collect(),
            last_error: stats.last_error.clone().map(|(time, message)| LastError {
                time: humantime::format_rfc3339_seconds(time).to_string(),
                message,
            }),
        }
    }
}

fn state(plugin: &PluginStatus, is_standby: bool) -> (&'static str, Option<String>) {
    let at_work = if is_standby { "standby" } else { "running" };
    match (&plugin.load, plugin.running.is_some()) {
        (LoadState::Running, _) => (at_work, plugin.shard.map(|shard| format!("for the namespaces of shard {shard}"))),
        (LoadState::Loading(step), true) => (at_work, Some(format!("a new version is loading: {step}"))),
        (LoadState::Loading(step), false) => ("loading", Some(step.to_string())),
        (LoadState::Waiting(why) | LoadState::Failed(why), true) => ("stale", Some(why.clone())),
        (LoadState::Waiting(why), false) => ("waiting", Some(why.clone())),
        (LoadState::Failed(why), false) => ("failed", Some(why.clone())),
        (LoadState::Elsewhere(owner), _) => ("elsewhere", Some(format!("shard {owner} runs it"))),
    }
}

impl Informer {
    fn of(informer: &InformerSnapshot) -> Self {
        Self {
            id: informer.id(),
            resource: informer.resource(),
            query: informer.query.to_string(),
            synced: informer.is_synced,
            objects: informer.size.objects,
            bytes: informer.size.bytes,
            relists: informer.relists(),
            seconds_since_contact: informer.since_contact().map(|since| since.as_secs_f64()),
            error: informer.error.as_ref().map(ToString::to_string),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plugin_in_the_answer_of_the_first_release_can_be_read() {
        let answer = json!({
            "name": "notify", "state": "running", "reason": null, "version": "0.1.0", "digest": "sha256:00",
            "queue": 0, "calls": 11, "failures": 10, "failing": 1,
            "failingObjects": [{"key": "default/nightly", "attempts": 10}],
            "memoryBytes": 65536, "findings": {}, "lastError": null,
        });
        let plugin = Plugin::deserialize(answer).unwrap();
        assert_eq!(plugin.failing, 1);
        assert_eq!(plugin.given_up, 0);
        assert!(plugin.given_up_objects.is_empty());
    }
}
