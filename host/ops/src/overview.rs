//! One look at a running host. Status, readiness and metrics are all made from it, so they agree.

use std::time::Duration;

use kubehook_cluster::text::one_line;
use kubehook_cluster::{Query, Shard, SourceError};
use kubehook_informer::{CacheSize, Informer, InformerStats, Informers};
use kubehook_runtime::{LoadState, Monitor, PluginStatus};
use sha2::{Digest, Sha256};

use crate::ElectionHandle;
use crate::election::Standing;

/// The parts of a host that can be looked at.
#[derive(Clone)]
pub struct Overview {
    /// Its plugins.
    pub plugins: Monitor,
    /// Its caches.
    pub informers: Informers,
    /// Its place in an election, if it takes part in one.
    pub seat: Option<ElectionHandle>,
    /// Its share of the work.
    pub shard: Option<Shard>,
}

#[derive(Debug)]
pub(crate) struct Snapshot {
    pub plugins: Vec<PluginStatus>,
    pub informers: Vec<Cache>,
    pub standing: Option<Standing>,
    pub shard: Option<Shard>,
}

#[derive(Debug)]
pub(crate) struct Cache {
    pub query: Query,
    pub is_synced: bool,
    pub size: CacheSize,
    pub stats: InformerStats,
    pub error: Option<SourceError>,
}

impl Overview {
    pub(crate) fn snapshot(&self) -> Snapshot {
        let mut informers: Vec<Cache> = self.informers.running().iter().map(Cache::of).collect();
        informers.sort_by_cached_key(|cache| (cache.query.to_string(), cache.id()));
        Snapshot {
            plugins: self.plugins.status(),
            informers,
            standing: self.seat.as_ref().map(ElectionHandle::standing),
            shard: self.shard,
        }
    }
}

impl Snapshot {
    pub fn is_standby(&self) -> bool {
        self.standing.as_ref().is_some_and(|standing| !standing.is_leader)
    }

    /// Why the host is not ready, one line each. A stale plugin is no reason, since it goes on working.
    pub fn hindrances(&self) -> Vec<String> {
        let of_plugin = |plugin: &PluginStatus| {
            let why = match &plugin.load {
                LoadState::Loading(step) => step.to_string(),
                LoadState::Waiting(why) | LoadState::Failed(why) => why.lines().next().unwrap_or_default().to_owned(),
                LoadState::Running | LoadState::Elsewhere(_) => return None,
            };
            plugin.running.is_none().then(|| format!("plugin `{}`: {why}", plugin.name))
        };
        let standby = self.standing.as_ref().filter(|standing| !standing.is_leader);
        let of_lease =
            standby.and_then(|standing| Some(format!("Lease {}: {}", standing.lease, standing.problem.as_ref()?)));
        self.plugins.iter().filter_map(of_plugin).chain(of_lease).map(|line| one_line(&line)).collect()
    }
}

impl Cache {
    fn of(informer: &Informer) -> Self {
        Self {
            query: informer.query().clone(),
            is_synced: informer.has_synced(),
            size: informer.size(),
            stats: informer.stats(),
            error: informer.last_error(),
        }
    }

    /// Tells informers apart where their queries cannot be shown, since a selector may hold an object's name.
    pub fn id(&self) -> String {
        format!("{:.8x}", Sha256::digest(format!("{:?}", self.query)))
    }

    /// Such as `deployments.apps`.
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
