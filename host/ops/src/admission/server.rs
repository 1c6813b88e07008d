//! Starts and stops the admission listener and the registrar.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::Phase;
use kubehook_capabilities::http::certificates_in;
use kubehook_cluster::{ObjectKey, Reason, SourceError, Writer};
use kubehook_informer::Supervisor;
use kubehook_runtime::{AdmissionEndpoints, Leadership, ReviewOptions};
use rustls::RootCertStore;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{error, info};

use super::address::WebhookAddress;
use super::configuration::Configuration;
use super::key_store::KeyStore;
use super::registrar::Registrar;
use super::state::AdmissionState;
use crate::listener::{ListenError, Listener, crypto_provider};

/// How long a stopping host goes on answering, until the API servers and the Service have learnt of its end.
const DRAIN_TIME: Duration = Duration::from_secs(5);
/// How long a cluster that does not answer can delay the start or the removal, and a running review the exit.
const STEP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_THREADS: usize = 8;

/// How a host takes part in admission.
#[derive(Clone, Debug)]
pub struct AdmissionOptions {
    /// The address to listen at, as `HOST:PORT` or `:PORT`.
    pub listen: String,
    /// How the API server reaches that listener.
    pub address: WebhookAddress,
    /// The name of both webhook configurations.
    pub name: String,
    /// The Secret in which replicas share their keys. A host without one is alone, and removes its webhooks when it stops.
    pub secret: Option<ObjectKey>,
    /// A PEM file with the authorities of the client certificates that callers must have.
    pub client_ca: Option<PathBuf>,
    /// The namespaces that the host's own Pods run in.
    pub own_namespaces: BTreeSet<String>,
}

impl AdmissionOptions {
    pub(crate) fn review_options(&self) -> ReviewOptions {
        let mut options = ReviewOptions { secret: self.secret.clone(), ..ReviewOptions::default() };
        options.exempt_namespaces.extend(self.own_namespaces.iter().cloned());
        options
    }
}

/// Reviews run on threads of their own, so that no backlog of events or large list delays them.
struct Threads {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Threads {
    fn start() -> std::io::Result<Self> {
        let count = std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        let runtime =
            Builder::new_multi_thread().worker_threads(count).thread_name("admission").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Dropping a runtime in the usual way blocks, which a task may not.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// A listener that is bound, and serves nothing yet.
pub struct BoundAdmission {
    state: Arc<AdmissionState>,
    listener: Listener,
    threads: Threads,
    registrar: Registrar,
    /// The cluster to remove the webhooks from, if the host is alone.
    remove_from: Option<Arc<dyn Writer>>,
}

impl BoundAdmission {
    pub async fn bind(
        options: AdmissionOptions,
        endpoints: AdmissionEndpoints,
        cluster: Arc<dyn Writer>,
        leadership: Leadership,
    ) -> Result<Self, ListenError> {
        let AdmissionOptions { listen, address, name, secret, client_ca, .. } = options;
        let clients =
            client_ca.as_deref().map_or_else(|| Ok(WebPkiClientVerifier::no_client_auth()), client_verifier)?;
        let state = Arc::new(AdmissionState::new(endpoints, address, name, clients));
        let unavailable = |cause| ListenError::Bind { address: listen.clone(), cause };
        let threads = Threads::start().map_err(unavailable)?;
        let listener =
            Listener::bind(&listen, None).await?.for_admission(&state, &threads.handle).map_err(unavailable)?;
        let remove_from = secret.is_none().then(|| Arc::clone(&cluster));
        let store = secret.map(|secret| KeyStore { cluster: Arc::clone(&cluster), secret });
        let registrar = Registrar::new(Arc::clone(&state), cluster, leadership, store);
        Ok(Self { state, listener, threads, registrar, remove_from })
    }

    /// Fails if the host lacks a right, or a name is taken. A cluster that is down does not stop the start.
    pub async fn check(&mut self) -> Result<(), SourceError> {
        match timeout(STEP_TIMEOUT, self.registrar.check()).await {
            Ok(Err(error)) if error.reason == Reason::Denied => {
                let way_out =
                    "apply what `kubehook rbac --admission` prints, with the same --lease and --admission-name";
                Err(SourceError { message: format!("{error}\n{way_out}"), ..error })
            }
            Ok(Err(error)) if error.reason == Reason::Invalid => Err(error),
            _ => Ok(()),
        }
    }

    pub fn start(self, supervisor: &Supervisor) -> AdmissionServer {
        let Self { state, listener, threads, registrar, remove_from } = self;
        info!("answering admission reviews at {}, which the API server reaches at {}", listener.url(), state.address);
        let registrar = AbortOnDropHandle::new(supervisor.spawn("the registrar of the webhooks", registrar.run()));
        let stop = CancellationToken::new();
        let entered = threads.handle.enter();
        let listener =
            supervisor.spawn("the admission listener", listener.serve_admission(Arc::clone(&state), stop.clone()));
        drop(entered);
        AdmissionServer {
            state,
            registrar,
            listener: AbortOnDropHandle::new(listener),
            stop,
            remove_from,
            _threads: threads,
        }
    }
}

fn client_verifier(file: &Path) -> Result<Arc<dyn ClientCertVerifier>, ListenError> {
    let unusable = |problem: String| ListenError::Tls { path: file.to_owned(), problem };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates_in(file).map_err(unusable)?);
    WebPkiClientVerifier::builder_with_provider(roots.into(), crypto_provider())
        .build()
        .map_err(|error| unusable(error.to_string()))
}

pub struct AdmissionServer {
    pub state: Arc<AdmissionState>,
    registrar: AbortOnDropHandle<()>,
    listener: AbortOnDropHandle<()>,
    stop: CancellationToken,
    remove_from: Option<Arc<dyn Writer>>,
    _threads: Threads,
}

impl AdmissionServer {
    /// Stops being ready, removes the webhooks of a host that is alone, and then answers for [`DRAIN_TIME`] more.
    pub async fn shut_down(self) {
        self.state.draining.cancel();
        self.registrar.abort();
        self.registrar.await.ok();
        if let Some(cluster) = &self.remove_from {
            let removed = timeout(STEP_TIMEOUT, remove_webhooks(&**cluster, &self.state.name)).await;
            match removed.map_err(|_| "the API server does not answer".to_owned()).flatten() {
                Ok(()) => info!("removed the admission webhooks"),
                Err(problem) => error!("{problem}\nthe admission webhooks remain; run `kubehook admission remove`"),
            }
        }
        sleep(DRAIN_TIME).await;
        self.stop.cancel();
        timeout(STEP_TIMEOUT, self.listener).await.ok();
    }
}

async fn remove_webhooks(cluster: &dyn Writer, name: &str) -> Result<(), String> {
    for phase in Phase::ALL {
        loop {
            match async { Configuration::read(cluster, phase, name).await?.remove(cluster).await }.await {
                Ok(()) => break,
                Err(error) if error.reason == Reason::Conflict => {}
                Err(error) => return Err(error.message),
            }
        }
    }
    Ok(())
}
