//! Encodes a [`Snapshot`] as Prometheus metrics. Nothing is counted here, so a series ends with its plugin or informer.

mod admission;
mod checkpoint;
mod custom;
mod family;
mod shadow;

use std::fmt;

use kubehook_capabilities::FindingResult;
use kubehook_runtime::PluginStatus;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::registry::Registry;

use self::family::{Families, Labels};
use crate::snapshot::{InformerSnapshot, Snapshot};

pub fn encode(snapshot: Snapshot) -> Result<String, fmt::Error> {
    let mut registry = Registry::default();
    let mut text = String::new();
    registry.register_collector(Box::new(snapshot));
    prometheus_text::encode(&mut text, &registry).map(|()| text)
}

impl Collector for Snapshot {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        host(self, &mut encoder)?;
        work_queues(&self.plugins, &mut encoder)?;
        plugins(&self.plugins, &mut encoder)?;
        informers(&self.informers, &mut encoder)?;
        checkpoint::encode(self, &mut encoder)?;
        admission::encode(self, &mut encoder)?;
        shadow::encode(&self.plugins, &mut encoder)?;
        custom::encode(&self.plugins, &mut encoder)
    }
}

fn host(host: &Snapshot, encoder: &mut DescriptorEncoder) -> fmt::Result {
    let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
    Families::new(encoder, [(version, ())]).gauge(
        "kubehook_build_info",
        "Always 1. The label is kubehook's version.",
        |()| 1,
    )?;
    let mut metrics = Families::new(encoder, [(Labels::new(), host)]);
    metrics.gauge("kubehook_ready", "Whether /readyz succeeds.", |host| host.is_ready())?;
    let left = |host: &&Snapshot| host.left_finalizers.iter().map(|left| left.objects).sum::<usize>();
    metrics.gauge(
        "kubehook_left_finalizers",
        "Finalizers of removed plugins and subscriptions that are still on objects.",
        left,
    )?;
    let leases = host.election.iter().map(|election| (vec![("name", election.lease.name().to_owned())], election));
    let mut metrics = Families::new(encoder, leases);
    metrics.gauge("leader_election_master_status", "Whether this host is the leader.", |election| election.is_leader)
}

/// These metrics have the names and the label that client-go's work queues use.
fn work_queues(plugins: &[PluginStatus], encoder: &mut DescriptorEncoder) -> fmt::Result {
    let mut metrics =
        Families::new(encoder, plugins.iter().map(|plugin| (vec![("name", plugin.name.to_string())], plugin)));
    metrics.gauge("workqueue_depth", "Objects and tasks that wait for their turn.", |plugin| plugin.pending.due)?;
    metrics.counter("workqueue_adds", "Work that has become due.", |plugin| plugin.queue.added)?;
    metrics.counter("workqueue_retries", "Failed calls that are retried.", |plugin| plugin.queue.retries)?;
    metrics.histogram("workqueue_queue_duration_seconds", "How long calls waited to start.", |plugin| {
        plugin.stats.waited
    })?;
    metrics.histogram("workqueue_work_duration_seconds", "How long calls took.", |plugin| plugin.stats.worked)?;
    let running = |plugin: &PluginStatus| {
        Vec::from_iter(plugin.stats.running_since.iter().map(|since| since.elapsed().as_secs_f64()))
    };
    metrics.gauge("workqueue_unfinished_work_seconds", "How long the running calls have taken in all.", |plugin| {
        running(plugin).into_iter().fold(0.0, |total, seconds| total + seconds)
    })?;
    metrics.gauge(
        "workqueue_longest_running_processor_seconds",
        "How long the oldest running call has taken.",
        |plugin| running(plugin).first().copied().unwrap_or_default(),
    )
}

fn plugins(plugins: &[PluginStatus], encoder: &mut DescriptorEncoder) -> fmt::Result {
    let labels = |plugin: &PluginStatus| vec![("plugin", plugin.name.to_string())];
    let mut metrics = Families::new(encoder, plugins.iter().map(|plugin| (labels(plugin), plugin)));
    metrics
        .gauge("kubehook_plugin_loaded", "Whether a version runs or stands by.", |plugin| plugin.digest.is_some())?;
    metrics.gauge("kubehook_plugin_concurrency", "How many calls may run at once.", |plugin| {
        plugin.concurrency.unwrap_or(0)
    })?;
    metrics
        .gauge("kubehook_plugin_running_calls", "Calls that are running.", |plugin| plugin.stats.running_since.len())?;
    metrics.gauge("kubehook_plugin_instances", "The plugin's instances.", |plugin| plugin.stats.instances)?;
    metrics.gauge(
        "kubehook_plugin_stale",
        "Whether an old version runs because the newest cannot load.",
        |plugin| plugin.is_stale(),
    )?;
    metrics.gauge(
        "kubehook_plugin_healthy",
        "Whether the plugin's state is running, standby or elsewhere.",
        |plugin| plugin.is_healthy(),
    )?;
    metrics.gauge(
        "kubehook_plugin_memory_bytes",
        "The memory that counts against limits.memory after the last call, summed over the instances.",
        |plugin| plugin.stats.memory,
    )?;
    metrics
        .gauge("kubehook_plugin_failing_objects", "Objects that are being retried.", |plugin| plugin.pending.failing)?;
    metrics.gauge(
        "kubehook_plugin_given_up_objects",
        "Existing objects whose last call failed permanently.",
        |plugin| plugin.pending.given_up,
    )?;
    metrics.gauge(
        "kubehook_plugin_unhandled_objects",
        "Objects that have the plugin's finalizer, and are outside its subscriptions.",
        |plugin| plugin.stats.unhandled,
    )?;
    metrics.counter(
        "kubehook_plugin_shrunk_deletes",
        "Failing deletes that were reduced to their object's identity, past the queue's limit.",
        |plugin| plugin.queue.shrunk_deletes,
    )?;
    metrics.counter(
        "kubehook_plugin_calls",
        "Calls that have ended, including the host's own queued tasks, such as a sweep for finalizers.",
        |plugin| plugin.queue.calls,
    )?;
    metrics
        .counter("kubehook_plugin_traps", "Calls that ended in a trap or a timeout.", |plugin| plugin.stats.traps)?;
    metrics.counter("kubehook_plugin_reloads", "Versions that replaced another.", |plugin| plugin.stats.reloads)?;
    metrics
        .counter("kubehook_plugin_load_failures", "Versions that did not load.", |plugin| plugin.stats.failed_loads)?;
    metrics.counter(
        "kubehook_plugin_merged_events",
        "Changes that merged with another change to the same object.",
        |plugin| plugin.queue.merged,
    )?;

    let split = |label: &'static str, parts: fn(&PluginStatus) -> Vec<(String, u64)>| {
        plugins.iter().flat_map(move |plugin| {
            let series = move |(value, number)| ([labels(plugin), vec![(label, value)]].concat(), number);
            parts(plugin).into_iter().map(series)
        })
    };
    let failures = split("outcome", |PluginStatus { queue, .. }| {
        vec![("retry".into(), queue.retries), ("permanent".into(), queue.permanent_failures)]
    });
    Families::new(encoder, failures).counter(
        "kubehook_plugin_failures",
        "Calls that failed. The outcome is retry or permanent.",
        |number| *number,
    )?;
    let dropped = split("reason", |PluginStatus { queue, .. }| vec![("unseen".into(), queue.dropped_unseen)]);
    let mut metrics = Families::new(encoder, dropped);
    metrics.counter(
        "kubehook_plugin_dropped_events",
        "Objects that were created and deleted unseen, while the queue was past its limit.",
        |number| *number,
    )?;
    let findings = split("result", |plugin| {
        let count =
            |result: FindingResult| (result.to_string(), plugin.findings.get(&result).map_or(0, |count| *count as u64));
        FindingResult::ALL.into_iter().filter(|_| plugin.reports_findings).map(count).collect()
    });
    Families::new(encoder, findings).gauge(
        "kubehook_findings",
        "Current findings, by result. A waived finding counts as a skip.",
        |number| *number,
    )?;
    let versions = plugins.iter().filter_map(|plugin| {
        let version = [("version", plugin.version.clone().unwrap_or_default()), ("digest", plugin.digest.clone()?)];
        Some(([labels(plugin), version.into()].concat(), ()))
    });
    Families::new(encoder, versions).gauge(
        "kubehook_plugin_info",
        "Always 1. The labels identify the loaded module.",
        |()| 1,
    )
}

fn informers(informers: &[InformerSnapshot], encoder: &mut DescriptorEncoder) -> fmt::Result {
    let labels = |informer: &InformerSnapshot| vec![("resource", informer.resource()), ("informer", informer.id())];
    let mut metrics = Families::new(encoder, informers.iter().map(|informer| (labels(informer), informer)));
    metrics.gauge("kubehook_informer_synced", "Whether the informer has had a complete list.", |informer| {
        informer.is_synced
    })?;
    metrics.gauge("kubehook_informer_objects", "Objects in the informer's cache.", |informer| informer.size.objects)?;
    metrics
        .gauge("kubehook_informer_bytes", "The length of the cached objects' JSON.", |informer| informer.size.bytes)?;
    metrics.counter("kubehook_informer_relists", "Lists after the first.", |informer| informer.relists())?;
    metrics.counter("kubehook_informer_failures", "Requests and watches that failed.", |informer| {
        informer.stats.failures
    })?;
    metrics.counter(
        "kubehook_informer_stalls",
        "Requests and watches that stayed open and went silent.",
        |informer| informer.stats.stalls,
    )?;
    let contacted = informers.iter().filter_map(|informer| Some((labels(informer), informer.since_contact()?)));
    let mut metrics = Families::new(encoder, contacted);
    metrics.gauge("kubehook_informer_since_contact_seconds", "Time since the last list, event or bookmark.", |since| {
        since.as_secs_f64()
    })
}
