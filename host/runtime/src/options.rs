//! How a runtime runs its plugins.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::Observer;
use kubehook_capabilities::grants::ObjectFilter;
use kubehook_capabilities::http::Transport;
use kubehook_cluster::{ObjectKey, Shard};
use kubehook_informer::{KeyFilter, Mode};
use sha2::{Digest, Sha256};

use crate::checkpoint::CheckpointStore;
use crate::findings::{FindingsSink, ReportOptions};
use crate::host_path::HostPath;
use crate::leadership::Leadership;
use crate::spec::Registry;

/// How often a run that ends tries a call or an `init`.
pub const ONCE_ATTEMPTS: u32 = 3;

/// How a [`Runtime`](crate::Runtime) runs its plugins.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct RuntimeOptions {
    /// Confines all that plugins do with namespaced kinds to this namespace.
    pub namespace: Option<String>,
    /// Handles what exists, and no later change.
    pub once: Option<Once>,
    /// Makes every plugin a dry run.
    pub dry_run: bool,
    /// Whether a policy's GET and HEAD requests are sent in a dry run. Any other request then is an `error` finding.
    pub sends_policy_reads: bool,
    /// Picks the objects whose events are delivered. Lookups see the others too.
    pub delivered: Option<ObjectFilter>,
    /// Where findings go.
    pub findings_sink: FindingsSink,
    /// Receives a trace of what the plugins do.
    pub observer: Option<Observer>,
    /// Answers HTTP requests in place of the network.
    pub transport: Option<Arc<dyn Transport>>,
    /// What `configFrom` reads in place of the process's environment.
    pub environment: Option<BTreeMap<String, String>>,
    /// When this host may act.
    pub leadership: Leadership,
    /// Runs only this share of the plugins and namespaces.
    pub shard: Option<Shard>,
    /// Where modules that are not files come from.
    pub registry: Option<Arc<dyn Registry>>,
    /// The host's own files, which no grant of a folder may reach.
    pub host_paths: Vec<HostPath>,
    /// Where the plugins' progress is saved.
    pub checkpoint: Option<Arc<dyn CheckpointStore>>,
    /// Makes the plugins whose settings have `admission` answer reviews.
    pub admission: Option<ReviewOptions>,
}

/// How a runtime answers admission reviews.
#[derive(Clone, Debug)]
pub struct ReviewOptions {
    /// The namespaces that no plugin reviews, unless its settings name them.
    pub exempt_namespaces: BTreeSet<String>,
    /// The Secret that holds the host's key, and that no plugin may see.
    pub secret: Option<ObjectKey>,
}

impl Default for ReviewOptions {
    fn default() -> Self {
        Self { exempt_namespaces: ["kube-node-lease", "kube-system"].map(str::to_owned).into(), secret: None }
    }
}

impl RuntimeOptions {
    /// How a runtime with these options keeps the reports that are called `name`.
    ///
    /// `identity` tells the host's results from those of others. Its replicas and its next start must have the same.
    pub fn report_options(&self, name: &str, identity: &str) -> ReportOptions {
        ReportOptions {
            name: name.to_owned(),
            host: format!("{:.12x}", Sha256::digest(identity)),
            namespace: self.namespace.clone(),
            mode: self.queue_mode(),
            leadership: self.leadership.clone(),
        }
    }

    pub(crate) fn queue_mode(&self) -> Mode {
        if self.once.is_some() { Mode::Snapshot { attempts: ONCE_ATTEMPTS } } else { Mode::Follow }
    }

    /// Picks the Secrets that hold the checkpoint and the admission key.
    pub(crate) fn host_secrets(&self) -> Option<KeyFilter> {
        let checkpoint = self.checkpoint.as_ref().and_then(|store| store.secrets().cloned());
        let admission = self.admission.as_ref().and_then(|admission| admission.secret.clone());
        if checkpoint.is_none() && admission.is_none() {
            return None;
        }
        Some(Arc::new(move |key| {
            admission.as_ref() == Some(key) || checkpoint.as_ref().is_some_and(|names| names.contains(key))
        }))
    }

    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        match &self.environment {
            Some(environment) => environment.get(name).cloned(),
            None => std::env::var(name).ok(),
        }
    }
}

/// A run that ends: timers are ignored, and each object is tried three times.
#[derive(Clone, Copy, Debug)]
pub struct Once {
    /// A plugin whose subscriptions take longer than this to sync does not load.
    pub sync_timeout: Duration,
    /// Whether a failed sync is retried until the timeout. That is pointless if the cluster cannot change.
    pub retry_sync: bool,
}
