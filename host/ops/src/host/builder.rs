//! The options of a host, and the order in which its parts start.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{SourceError, Writer};
use kubehook_informer::{Informers, Options};
use kubehook_runtime::checkpoint::{CheckpointError, Checkpoints};
use kubehook_runtime::{FindingsSink, LoadError, ManifestFiles, Output, PluginFiles, Reports, Runtime, RuntimeOptions};
use kubehook_sandbox::Sandbox;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::info;

use super::follow::follow_manifests;
use super::running::{HealthServer, Host, HostFailure, InboundServer};
use crate::admission::{AdmissionOptions, BoundAdmission};
use crate::election::{Election, LeaseOptions};
use crate::listener::{ListenError, Listener, TlsFiles};
use crate::snapshot::HostMonitor;

/// How long a store that does not answer can delay the start.
const CHECKPOINT_CHECK_TIMEOUT: Duration = Duration::from_secs(5);

/// Why a host did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// Leader election cannot be set up.
    #[error(transparent)]
    Election(SourceError),
    /// The cluster has no API for policy reports, or the existing reports cannot be listed.
    #[error("cannot keep reports")]
    Reports(#[source] SourceError),
    /// The plugin runtime cannot be created.
    #[error(transparent)]
    Runtime(#[from] LoadError),
    /// The host may not use its checkpoint's store, or the checkpoint cannot be read.
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    /// The host may not keep its admission key or its webhook configurations.
    #[error(transparent)]
    Admission(SourceError),
    /// A listener cannot be opened.
    #[error(transparent)]
    Listen(#[from] ListenError),
    /// A background task panicked during start-up.
    #[error(transparent)]
    Failed(HostFailure),
}

/// Where a host takes HTTP requests for its plugins.
#[derive(Clone, Debug)]
pub struct InboundOptions {
    /// The address to listen at, as `HOST:PORT` or `:PORT`.
    pub address: String,
    /// The certificate to serve. Without one, the listener speaks plain HTTP.
    pub tls: Option<TlsFiles>,
    /// Whether a proxy provides TLS. Without that or a certificate, the address must be on loopback.
    pub is_behind_tls_proxy: bool,
}

/// Which policy reports a host keeps.
#[derive(Clone, Debug)]
pub struct ReportsOptions {
    /// The start of each report's name.
    pub name: String,
    /// Tells the host's results from those of others. Its replicas and its next start must have the same.
    pub identity: String,
}

/// Collects the options of a [`Host`]. Nothing runs before [`start`](Self::start).
#[must_use]
pub struct HostBuilder {
    cluster: Arc<dyn Writer>,
    sandbox: Sandbox,
    plugins: Vec<PluginFiles>,
    informer_options: Options,
    informers: Option<Informers>,
    runtime_options: RuntimeOptions,
    output: Output,
    lease: Option<LeaseOptions>,
    reports: Option<ReportsOptions>,
    inbound: Option<InboundOptions>,
    admission: Option<AdmissionOptions>,
    health_address: Option<String>,
    manifest_files: Option<ManifestFiles>,
}

impl Host {
    /// Begins a host for `cluster`. By default it has no plugins, Lease, reports or listeners, and discards output.
    pub fn builder(cluster: Arc<dyn Writer>, sandbox: Sandbox) -> HostBuilder {
        HostBuilder {
            cluster,
            sandbox,
            plugins: Vec::new(),
            informer_options: Options::default(),
            informers: None,
            runtime_options: RuntimeOptions::default(),
            output: Output::discard(),
            lease: None,
            reports: None,
            inbound: None,
            admission: None,
            health_address: None,
            manifest_files: None,
        }
    }
}

impl HostBuilder {
    /// Sets the plugins that the host starts with.
    pub fn plugins(self, plugins: Vec<PluginFiles>) -> Self {
        Self { plugins, ..self }
    }

    /// Sets how the informers list and watch. The whole host uses the clock in these options.
    pub fn informer_options(self, informer_options: Options) -> Self {
        Self { informer_options, ..self }
    }

    /// Shares the informers of another host on the same cluster, in place of starting new ones.
    pub fn informers(self, informers: Option<Informers>) -> Self {
        Self { informers, ..self }
    }

    /// Sets how plugins run. A [`lease`](Self::lease) replaces `leadership`, and [`reports`](Self::reports) replace
    /// `findings_sink`.
    pub fn runtime_options(self, runtime_options: RuntimeOptions) -> Self {
        Self { runtime_options, ..self }
    }

    /// Sets where the lines that plugins print go.
    pub fn output(self, output: Output) -> Self {
        Self { output, ..self }
    }

    /// Turns on leader election: the host acts only while it holds this Lease.
    pub fn lease(self, lease: Option<LeaseOptions>) -> Self {
        Self { lease, ..self }
    }

    /// Keeps findings in the cluster, as policy reports.
    pub fn reports(self, reports: Option<ReportsOptions>) -> Self {
        Self { reports, ..self }
    }

    /// Serves `POST /plugins/NAME`.
    pub fn inbound_listener(self, inbound: Option<InboundOptions>) -> Self {
        Self { inbound, ..self }
    }

    /// Answers admission reviews, and keeps the webhook configurations. It replaces `admission` in the runtime options.
    pub fn admission_listener(self, admission: Option<AdmissionOptions>) -> Self {
        Self { admission, ..self }
    }

    /// Serves `/healthz`, `/readyz`, `/status` and `/metrics` at `HOST:PORT` or `:PORT`.
    pub fn health_listener(self, health_address: Option<String>) -> Self {
        Self { health_address, ..self }
    }

    /// Keeps an in-memory cluster equal to its manifest files. This needs tokio's multi-threaded runtime.
    pub fn follow_manifests(self, manifest_files: Option<ManifestFiles>) -> Self {
        Self { manifest_files, ..self }
    }

    /// Starts the host, and returns without waiting for its plugins to load.
    ///
    /// Every step that can fail or wait comes before the first plugin loads and before the Lease is requested. So
    /// neither an error nor dropping this future leaves anything to shut down.
    pub async fn start(self) -> Result<Host, StartError> {
        let cluster = self.cluster;
        let mut options = self.runtime_options;

        let election = self.lease.map(|lease| Election::new(Arc::clone(&cluster), lease));
        let election = election.transpose().map_err(StartError::Election)?;
        if let Some(election) = &election {
            options.leadership = election.handle().leadership();
        }

        let informers =
            self.informers.unwrap_or_else(|| Informers::new(Arc::clone(&cluster) as _, self.informer_options));
        let supervisor = informers.supervisor();
        let mut reports = None;
        if let Some(ReportsOptions { name, identity }) = &self.reports {
            let opened = tokio::select! {
                biased;
                panic = supervisor.failed() => return Err(StartError::Failed(panic.into())),
                opened = Reports::open(Arc::clone(&cluster), &informers, options.report_options(name, identity)) => opened,
            };
            let opened = opened.map_err(StartError::Reports)?;
            info!("findings become reports of the kind {}", opened.kind());
            options.findings_sink = FindingsSink::Reports(Box::new(opened.clone()));
            reports = Some(opened);
        }

        let shard = options.shard;
        let leadership = options.leadership.clone();
        options.admission = self.admission.as_ref().map(AdmissionOptions::review_options).or(options.admission);
        let mut runtime =
            Runtime::new(self.sandbox, Arc::clone(&cluster), informers.clone(), self.output.clone(), options)?;
        let checkpoints = runtime.checkpoints().cloned();
        if let Some(checkpoints) = &checkpoints {
            check_checkpoint(checkpoints).await?;
        }
        let inbound_listener = bind_inbound(self.inbound).await?;
        let health_listener = bind_health(self.health_address).await?;
        let mut admission = None;
        if let Some(options) = self.admission {
            let bound =
                admission.insert(BoundAdmission::bind(options, runtime.admission(), cluster, leadership).await?);
            bound.check().await.map_err(StartError::Admission)?;
        }

        let saver = checkpoints.as_ref().map(|checkpoints| checkpoints.start(self.output.clone()));
        runtime.set_plugins(self.plugins);
        let admission = admission.map(|bound| bound.start(supervisor));
        let monitor = HostMonitor {
            admission: admission.as_ref().map(|server| Arc::clone(&server.state)),
            plugins: runtime.monitor(),
            left_finalizers: runtime.left_finalizers(),
            informers: informers.clone(),
            election: election.as_ref().map(Election::handle),
            shard,
            checkpoints,
        };
        let inbound = inbound_listener.map(|listener| {
            let stop = CancellationToken::new();
            let serve = listener.serve_plugins(runtime.endpoints(), stop.clone());
            InboundServer { stop, task: AbortOnDropHandle::new(supervisor.spawn("the inbound listener", serve)) }
        });
        let health = health_listener.map(|listener| {
            let url = listener.url();
            let serve = listener.serve_health(monitor.clone());
            HealthServer { url, _task: AbortOnDropHandle::new(supervisor.spawn("the health listener", serve)) }
        });
        let election = election.map(|election| election.start(runtime.monitor(), supervisor));
        let manifest_watch = self.manifest_files.map(|files| {
            AbortOnDropHandle::new(supervisor.spawn("the watch of the manifest files", follow_manifests(files)))
        });
        Ok(Host {
            runtime,
            monitor,
            output: self.output,
            reports,
            election,
            inbound,
            admission,
            health,
            saver,
            _manifest_watch: manifest_watch,
        })
    }
}

/// A store that is down or full does not stop the start. The status shows its errors.
async fn check_checkpoint(checkpoints: &Checkpoints) -> Result<(), CheckpointError> {
    match tokio::time::timeout(CHECKPOINT_CHECK_TIMEOUT, checkpoints.check()).await {
        Ok(Err(error)) if !error.is_transient() => return Err(error),
        _ => info!("keeping the checkpoint in {}", checkpoints.status().location),
    }
    Ok(())
}

async fn bind_inbound(options: Option<InboundOptions>) -> Result<Option<Listener>, ListenError> {
    let Some(InboundOptions { address, tls, is_behind_tls_proxy }) = options else { return Ok(None) };
    if tls.is_none() && !is_behind_tls_proxy {
        Listener::check_loopback(&address).await?;
    }
    let listener = Listener::bind(&address, tls).await?;
    info!("taking requests at {}", listener.url());
    Ok(Some(listener))
}

async fn bind_health(address: Option<String>) -> Result<Option<Listener>, ListenError> {
    let Some(address) = address else { return Ok(None) };
    let listener = Listener::bind(&address, None).await?;
    info!("serving health, status and metrics at {}", listener.url());
    Ok(Some(listener))
}
