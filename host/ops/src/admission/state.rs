//! What the listener, the registrar and the status share.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::text::one_line;
use kubehook_runtime::{AdmissionEndpoints, LoadState};
use parking_lot::{Mutex, RwLock};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use subtle::ConstantTimeEq;
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::address::WebhookAddress;
use super::keys::Keys;
use crate::listener::tls_builder;

/// A plugin whose load waits for longer than this counts as failed, so that it does not keep the others from serving.
const MAX_WAIT_FOR_PLUGIN: Duration = Duration::from_secs(30);

pub struct AdmissionState {
    pub endpoints: AdmissionEndpoints,
    pub(super) address: WebhookAddress,
    /// The name of both webhook configurations.
    pub(super) name: String,
    /// Cancelled when the host begins to stop. It still answers, and closes each connection after its next response.
    pub draining: CancellationToken,
    pub(super) registration: Mutex<Registration>,
    clients: Arc<dyn ClientCertVerifier>,
    served: RwLock<Option<Served>>,
    started: Instant,
}

struct Served {
    keys: Keys,
    acceptor: TlsAcceptor,
}

/// What the registrar last found.
#[derive(Clone, Debug, Default)]
pub struct Registration {
    pub webhooks: usize,
    /// Whether `kubehook admission remove` has taken the webhooks out.
    pub is_removed: bool,
    /// The plugins that have had a webhook for a long time, and that this replica does not answer for.
    pub missing_plugins: BTreeSet<String>,
    pub error: Option<String>,
}

/// Admission at one moment.
#[derive(Debug)]
pub struct AdmissionSnapshot {
    pub address: String,
    pub name: String,
    pub not_ready_reasons: Vec<String>,
    /// When the served certificate ends, in seconds since 1970.
    pub not_after: Option<u64>,
    pub registration: Registration,
}

impl AdmissionState {
    pub(super) fn new(
        endpoints: AdmissionEndpoints,
        address: WebhookAddress,
        name: String,
        clients: Arc<dyn ClientCertVerifier>,
    ) -> Self {
        Self {
            endpoints,
            address,
            name,
            clients,
            draining: CancellationToken::new(),
            registration: Mutex::default(),
            served: RwLock::default(),
            started: Instant::now(),
        }
    }

    pub fn acceptor(&self) -> Option<TlsAcceptor> {
        self.served.read().as_ref().map(|served| served.acceptor.clone())
    }

    /// Why the API server must not send reviews here. A plugin that has failed to load is no reason.
    pub fn not_ready_reasons(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        reasons.extend(self.draining.is_cancelled().then(|| "the host is stopping".to_owned()));
        reasons.extend(self.served.read().is_none().then(|| "the host has no certificate yet".to_owned()));
        for (_, endpoint) in self.endpoints.all() {
            let reason = match endpoint.first_load() {
                Some(LoadState::Loading(step)) => step.to_string(),
                Some(LoadState::Waiting(why)) if self.started.elapsed() < MAX_WAIT_FOR_PLUGIN => why,
                _ => continue,
            };
            reasons.push(one_line(&format!(
                "plugin `{}`: {}",
                endpoint.name(),
                reason.lines().next().unwrap_or_default()
            )));
        }
        reasons
    }

    pub fn snapshot(&self) -> AdmissionSnapshot {
        AdmissionSnapshot {
            address: self.address.to_string(),
            name: self.name.clone(),
            not_ready_reasons: self.not_ready_reasons(),
            not_after: self.served.read().as_ref().map(|served| served.keys.current.not_after),
            registration: self.registration.lock().clone(),
        }
    }

    pub(super) fn keys(&self) -> Option<Keys> {
        self.served.read().as_ref().map(|served| served.keys.clone())
    }

    pub(super) fn accepts(&self, token: &str) -> bool {
        let served = self.served.read();
        let mut identities = served.iter().flat_map(|served| served.keys.all());
        identities.any(|identity| identity.token.as_bytes().ct_eq(token.as_bytes()).into())
    }

    /// Serves `keys` from the next connection on. Returns false, and changes nothing, if they are damaged.
    pub(super) fn serve(&self, keys: &Keys) -> bool {
        if self.served.read().as_ref().is_some_and(|served| served.keys == *keys) {
            return true;
        }
        let Some(config) = self.server_config(keys) else { return false };
        let replaced = self.served.write().replace(Served { keys: keys.clone(), acceptor: Arc::new(config).into() });
        match replaced.map(|replaced| replaced.keys) {
            Some(old) if old.current != keys.current => info!("serving a new admission certificate"),
            Some(old) if old.next != keys.next => info!("rotating the admission certificate"),
            _ => {}
        }
        true
    }

    fn server_config(&self, keys: &Keys) -> Option<ServerConfig> {
        let certificate = CertificateDer::from_pem_slice(keys.current.certificate.as_bytes()).ok()?;
        let key = PrivateKeyDer::from_pem_slice(keys.current.key.as_bytes()).ok()?;
        let config = tls_builder().ok()?.with_client_cert_verifier(Arc::clone(&self.clients));
        config.with_single_cert(vec![certificate], key).ok()
    }
}

impl AdmissionSnapshot {
    /// Why some requests are not reviewed as the settings say.
    pub fn problem(&self) -> Option<String> {
        let Registration { is_removed, missing_plugins, error, .. } = &self.registration;
        let removed = is_removed.then(|| REMOVED_MESSAGE.to_owned());
        let missing =
            missing_plugins.first().map(|id| format!("the leader has plugin `{id}`, and this replica does not"));
        error.clone().or(removed).or(missing)
    }
}

pub const REMOVED_MESSAGE: &str =
    "the webhooks were removed, so nothing is enforced; run `kubehook admission restore`, or restart the hosts";
