//! The state of a running host at one moment. Status, readiness and metrics are all made from it, so they agree.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::text::one_line;
use kubehook_cluster::{Query, Shard, SourceError};
use kubehook_informer::{CacheSize, Informer, InformerStats, Informers, TaskPanic};
use kubehook_runtime::checkpoint::{CheckpointState, CheckpointStatus, Checkpoints};
use kubehook_runtime::{LeftFinalizer, LeftFinalizers, Monitor, PluginStatus};

use crate::admission::{AdmissionSnapshot, AdmissionState};
use crate::election::{ElectionHandle, ElectionStatus};
use crate::informer_id::informer_id;
use crate::readiness::plugin_not_ready_reason;

/// Takes snapshots of a host, from any task.
#[derive(Clone)]
pub struct HostMonitor {
    pub plugins: Monitor,
    pub left_finalizers: LeftFinalizers,
    pub informers: Informers,
    pub election: Option<ElectionHandle>,
    pub shard: Option<Shard>,
    pub checkpoints: Option<Checkpoints>,
    pub admission: Option<Arc<AdmissionState>>,
}

#[derive(Debug)]
pub struct Snapshot {
    pub plugins: Vec<PluginStatus>,
    pub left_finalizers: Vec<LeftFinalizer>,
    pub informers: Vec<InformerSnapshot>,
    pub election: Option<ElectionStatus>,
    pub shard: Option<Shard>,
    pub checkpoint: Option<CheckpointStatus>,
    pub admission: Option<AdmissionSnapshot>,
    pub panic: Option<TaskPanic>,
    pub authentication_error: Option<String>,
}

#[derive(Debug)]
pub struct InformerSnapshot {
    pub query: Query,
    pub is_synced: bool,
    pub size: CacheSize,
    pub stats: InformerStats,
    pub error: Option<SourceError>,
}

impl HostMonitor {
    pub fn snapshot(&self) -> Snapshot {
        let mut informers: Vec<_> = self.informers.running().iter().map(InformerSnapshot::of).collect();
        informers.sort_by_cached_key(|informer| (informer.query.to_string(), informer.id()));
        Snapshot {
            plugins: self.plugins.status(),
            left_finalizers: self.left_finalizers.status(),
            informers,
            election: self.election.as_ref().map(ElectionHandle::status),
            shard: self.shard,
            checkpoint: self.checkpoints.as_ref().map(Checkpoints::status),
            admission: self.admission.as_deref().map(AdmissionState::snapshot),
            panic: self.panic(),
            authentication_error: self.informers.source().authentication_error(),
        }
    }

    /// The first background task that panicked, if any has.
    pub fn panic(&self) -> Option<TaskPanic> {
        self.informers.supervisor().failure()
    }
}

impl Snapshot {
    pub fn is_standby(&self) -> bool {
        self.election.as_ref().is_some_and(|election| !election.is_leader)
    }

    pub fn is_ready(&self) -> bool {
        self.not_ready_reasons().is_empty()
    }

    /// Whether the host is ready, and every plugin, every watch, the checkpoint and the webhooks do their work.
    pub fn is_healthy(&self) -> bool {
        self.is_ready()
            && self.plugins.iter().all(PluginStatus::is_healthy)
            // An informer that has never synced is an optional subscription's, or makes its plugin wait.
            && self.informers.iter().all(|informer| informer.error.is_none() || !informer.is_synced)
            && self.checkpoint.iter().all(|checkpoint| checkpoint.state != CheckpointState::Failing)
            && self.admission.iter().all(|admission| admission.problem().is_none())
    }

    /// Why the host is not ready, one line for each reason.
    pub fn not_ready_reasons(&self) -> Vec<String> {
        let panic = self.panic.iter().map(ToString::to_string);
        let authentication = self.authentication_error.iter().map(|error| format!("cannot authenticate: {error}"));
        let plugins = self.plugins.iter().filter_map(plugin_not_ready_reason);
        let lease = self.election.iter().filter_map(standby_not_ready_reason);
        let checkpoint = self.checkpoint.iter().filter_map(checkpoint_not_ready_reason);
        panic.chain(authentication).chain(plugins).chain(lease).chain(checkpoint).map(|line| one_line(&line)).collect()
    }
}

/// A standby that cannot read its Lease could not take over. One that does not match the leader is no standby for it.
fn standby_not_ready_reason(election: &ElectionStatus) -> Option<String> {
    let problem = election.problem.as_ref().or(election.mismatch.as_ref()).filter(|_| !election.is_leader)?;
    Some(format!("Lease {}: {problem}", election.lease))
}

/// A checkpoint that cannot be read holds back every event. One that cannot be written does not.
fn checkpoint_not_ready_reason(checkpoint: &CheckpointStatus) -> Option<String> {
    let error = checkpoint.error.as_ref().filter(|_| checkpoint.state == CheckpointState::Loading)?;
    error.to_string().lines().next().map(str::to_owned)
}

impl InformerSnapshot {
    fn of(informer: &Informer) -> Self {
        Self {
            query: informer.query().clone(),
            is_synced: informer.has_synced(),
            size: informer.size(),
            stats: informer.stats(),
            error: informer.last_error(),
        }
    }

    pub fn id(&self) -> String {
        informer_id(&self.query)
    }

    /// The resource as kubectl spells it, such as `deployments.apps`.
    pub fn resource(&self) -> String {
        Query::all(self.query.resource.clone()).to_string()
    }

    pub fn relists(&self) -> u64 {
        self.stats.lists.saturating_sub(1)
    }

    pub fn since_contact(&self) -> Option<Duration> {
        self.stats.last_contact.map(|contact| contact.elapsed())
    }
}
