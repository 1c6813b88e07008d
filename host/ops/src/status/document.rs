//! The JSON document that `/status` serves.

use std::collections::BTreeMap;

use kubehook_runtime::{LoadState, PluginStatus};
use serde::{Deserialize, Serialize};

use super::admission::{Admission, PluginAdmission};
use super::checkpoint::{Checkpoint, PluginCheckpoint};
use super::shadow::Shadow;
use crate::snapshot::{InformerSnapshot, Snapshot};

/// A running host. Later versions add fields and states, and remove none.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// The version of kubehook.
    pub version: String,
    /// Whether `/readyz` succeeds.
    pub ready: bool,
    /// Whether the host is ready, and its plugins, watches and checkpoint all work. An older host leaves it out.
    pub healthy: Option<bool>,
    /// Why the host cannot authenticate to the API server now, if it cannot.
    pub authentication_error: Option<String>,
    /// The host's shard as `I/N`, if it has one.
    pub shard: Option<String>,
    /// The host's Lease, if it uses leader election.
    pub lease: Option<Lease>,
    /// The host's checkpoint, if it keeps one.
    pub checkpoint: Option<Checkpoint>,
    /// The host's admission listener, if it has one.
    pub admission: Option<Admission>,
    /// Every plugin, sorted by name.
    pub plugins: Vec<Plugin>,
    /// Every informer, sorted by query.
    pub informers: Vec<Informer>,
    /// The finalizers that removed plugins and subscriptions have left on objects. An older host leaves them out.
    #[serde(default)]
    pub left_finalizers: Vec<LeftFinalizer>,
}

/// A finalizer that is still on objects, and that no plugin of the host releases.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LeftFinalizer {
    /// The plugin that had the finalizer.
    pub plugin: String,
    /// The subscription that had the finalizer.
    pub subscription: String,
    /// The number of objects that have it.
    pub count: usize,
    /// The first ten of those objects.
    pub objects: Vec<NamedObject>,
}

/// A host's view of its leader election.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Lease {
    /// The Lease, as `NAMESPACE/NAME`.
    pub name: String,
    /// This host's identity in the election.
    pub identity: String,
    /// Whether this host leads now.
    pub leader: bool,
    /// The holder of the Lease when it was last read.
    pub holder: Option<String>,
    /// Why the last attempt to read or write the Lease failed, or why this host is no standby for its holder.
    pub error: Option<String>,
}

/// One plugin.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Plugin {
    /// The name of the plugin's file, without the extension.
    pub name: String,
    /// `running`, `standby`, `failing`, `blocked`, `stale`, `paused`, `loading`, `waiting`, `failed` or `elsewhere`.
    pub state: String,
    /// The reason for the state, unless the plugin simply runs or stands by.
    pub reason: Option<String>,
    /// The version that the running module declares.
    pub version: Option<String>,
    /// The digest of the running module.
    pub digest: Option<String>,
    /// Objects and tasks that wait for their turn.
    pub queue: usize,
    /// How many calls may run at once. An older host leaves it out, and so does a plugin that has not loaded.
    pub concurrency: Option<usize>,
    /// Calls that are running. An older host leaves it out.
    #[serde(default)]
    pub running: usize,
    /// The number of the plugin's instances. An older host leaves it out.
    #[serde(default)]
    pub instances: usize,
    /// Calls that have ended.
    pub calls: u64,
    /// Calls that failed.
    pub failures: u64,
    /// The number of objects whose last call failed, and will be retried.
    pub failing: usize,
    /// The first ten objects that are being retried.
    pub failing_objects: Vec<FailingObject>,
    /// The number of objects that still exist, and whose last call failed permanently. An older host leaves it out.
    #[serde(default)]
    pub given_up: usize,
    /// The first ten objects that were given up on. An older host leaves them out.
    #[serde(default)]
    pub given_up_objects: Vec<NamedObject>,
    /// The number of objects that have a finalizer of the plugin, and are outside its subscriptions.
    #[serde(default)]
    pub unhandled: usize,
    /// The first ten of those objects.
    #[serde(default)]
    pub unhandled_objects: Vec<NamedObject>,
    /// The plugin's share of the checkpoint, if the host keeps one.
    pub checkpoint: Option<PluginCheckpoint>,
    /// The plugin's part in admission, if its settings give it one.
    pub admission: Option<PluginAdmission>,
    /// The plugin's shadow, if its settings give it one.
    pub shadow: Option<Shadow>,
    /// The number of calls that are kept for `explain`. An older host leaves it out.
    #[serde(default)]
    pub records: usize,
    /// What those calls count against `limits.records`. An older host leaves it out.
    #[serde(default)]
    pub record_bytes: usize,
    /// The memory of the plugin's instances.
    pub memory_bytes: u64,
    /// The number of the plugin's current findings, by result.
    pub findings: BTreeMap<String, usize>,
    /// The keys of each waiver that covers no finding. An older host leaves them out.
    #[serde(default)]
    pub unused_waivers: Vec<String>,
    /// The last call or load that failed. The error stays after its cause is fixed.
    pub last_error: Option<LastError>,
}

/// An object that is being retried.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct FailingObject {
    /// `NAMESPACE/NAME`, or the name alone.
    pub key: String,
    /// The object's failed calls in a row.
    pub attempts: u32,
}

/// An object in a list.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct NamedObject {
    /// `NAMESPACE/NAME`, or the name alone.
    pub key: String,
}

/// A plugin's most recent failure.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct LastError {
    /// The time of the failure, in RFC 3339.
    pub time: String,
    /// What failed, and why, cut at 1 KiB.
    pub message: String,
}

/// One list and watch, and its cache.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Informer {
    /// The value of the metric label `informer`.
    pub id: String,
    /// The resource, such as `deployments.apps`.
    pub resource: String,
    /// The resource, with its namespace and selectors.
    pub query: String,
    /// Whether the informer has had a complete list.
    pub synced: bool,
    /// The number of cached objects.
    pub objects: usize,
    /// The length of the cached objects' JSON.
    pub bytes: usize,
    /// Lists after the first.
    pub relists: u64,
    /// The time since the last list, event or bookmark.
    pub seconds_since_contact: Option<f64>,
    /// Why the last request failed, unless one has succeeded since.
    pub error: Option<String>,
}

impl Status {
    pub(crate) fn of(host: &Snapshot) -> Self {
        let lease = host.election.clone().map(|election| Lease {
            name: election.lease.to_string(),
            identity: election.identity,
            leader: election.is_leader,
            holder: election.holder,
            error: election.problem.or(election.mismatch),
        });
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ready: host.is_ready(),
            healthy: Some(host.is_healthy()),
            authentication_error: host.authentication_error.clone(),
            shard: host.shard.map(|shard| shard.to_string()),
            lease,
            checkpoint: host.checkpoint.as_ref().map(Checkpoint::of),
            admission: host.admission.as_ref().map(Admission::of),
            plugins: host.plugins.iter().map(|plugin| Plugin::of(plugin, host.is_standby())).collect(),
            informers: host.informers.iter().map(Informer::of).collect(),
            left_finalizers: host.left_finalizers.iter().map(LeftFinalizer::of).collect(),
        }
    }
}

impl LeftFinalizer {
    fn of(left: &kubehook_runtime::LeftFinalizer) -> Self {
        Self {
            plugin: left.plugin.clone(),
            subscription: left.subscription.clone(),
            count: left.objects,
            objects: left.first_objects.iter().map(|key| NamedObject { key: key.to_string() }).collect(),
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
            digest: plugin.digest.clone(),
            queue: pending.due,
            concurrency: plugin.concurrency,
            running: stats.running_since.len(),
            instances: stats.instances,
            calls: queue.calls,
            failures: queue.retries + queue.permanent_failures,
            failing: pending.failing,
            failing_objects: failing_objects
                .map(|(key, attempts)| FailingObject { key: key.to_string(), attempts: *attempts })
                .collect(),
            given_up: pending.given_up,
            given_up_objects: pending.first_given_up.iter().map(|key| NamedObject { key: key.to_string() }).collect(),
            unhandled: stats.unhandled,
            unhandled_objects: stats.first_unhandled.iter().map(|key| NamedObject { key: key.to_string() }).collect(),
            checkpoint: plugin.checkpoint.as_ref().map(PluginCheckpoint::of),
            admission: plugin.admission.as_ref().map(PluginAdmission::of),
            shadow: plugin.shadow.as_ref().map(Shadow::of),
            records: plugin.records,
            record_bytes: plugin.record_bytes,
            memory_bytes: stats.memory,
            findings: plugin.findings.iter().map(|(result, count)| (result.to_string(), *count)).collect(),
            unused_waivers: plugin.unused_waivers.clone(),
            last_error: stats.last_error.clone().map(|(time, message)| LastError {
                time: humantime::format_rfc3339_seconds(time).to_string(),
                message,
            }),
        }
    }
}

fn state(plugin: &PluginStatus, is_standby: bool) -> (&'static str, Option<String>) {
    let loaded_state = if is_standby { "standby" } else { "running" };
    match (&plugin.load, plugin.digest.is_some()) {
        _ if plugin.pause.is_some() => ("paused", plugin.pause.clone()),
        (LoadState::Waiting(why) | LoadState::Failed(why), true) => ("stale", Some(why.clone())),
        _ if plugin.is_blocked => ("blocked", Some("it gets no calls until the host's stdout is read".to_owned())),
        _ if plugin.is_failing => ("failing", Some("its calls fail on every object".to_owned())),
        (LoadState::Running, _) => {
            (loaded_state, plugin.shard.map(|shard| format!("for the namespaces of shard {shard}")))
        }
        (LoadState::Loading(step), true) => (loaded_state, Some(format!("a new version is loading: {step}"))),
        (LoadState::Loading(step), false) => ("loading", Some(step.to_string())),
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
