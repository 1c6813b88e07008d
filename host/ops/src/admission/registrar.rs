//! Keeps the keys and the webhook configurations current.
//!
//! The registrar polls, so that it needs no right to list or watch, and RBAC can name each object.
//!
//! The leader registers the webhooks once the host is ready for reviews, and behind a Service 5 seconds later. The
//! leader restores what others change or delete, except the selector terms that they add, as cloud providers do.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubehook_capabilities::Phase;
use kubehook_cluster::{Reason, SourceError, Writer};
use kubehook_runtime::Leadership;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::address::{WebhookAddress, WebhookPath};
use super::configuration::{Configuration, REMOVED, ROTATE, kind_name};
use super::key_store::KeyStore;
use super::keys::{Circumstances, Identity, Keys};
use super::state::{AdmissionState, REMOVED_MESSAGE};
use super::webhook_list::wanted;

/// How often the plugins are compared with the configurations as last read. That takes no request.
const TICK: Duration = Duration::from_millis(200);
/// How often the Secret and the configurations are read.
const READ_INTERVAL: Duration = Duration::from_secs(3);
const ROUND_TIMEOUT: Duration = Duration::from_secs(15);
/// A Service sends requests to a Pod only after a probe has found it ready.
const SERVICE_DELAY: Duration = Duration::from_secs(5);
/// Replicas get new files, and a rollout replaces them, within this time.
const MAX_DISAGREEMENT: Duration = Duration::from_secs(5 * 60);

pub struct Registrar {
    state: Arc<AdmissionState>,
    cluster: Arc<dyn Writer>,
    leadership: Leadership,
    /// Without a store the keys end with the process.
    store: Option<KeyStore>,
    configurations: Vec<Configuration>,
    read_at: Option<Instant>,
    was_leader: bool,
    /// The values of [`REMOVED`] at the first read. A host that starts after a removal registers as usual.
    earlier_removals: Option<Vec<String>>,
    ready_since: Option<Instant>,
    /// The keys that the webhooks have, and since when.
    registered: Option<(Keys, Instant)>,
    /// Since when each plugin has had a webhook, and no endpoint on this replica.
    missing_since: BTreeMap<String, Instant>,
}

impl Registrar {
    pub fn new(
        state: Arc<AdmissionState>,
        cluster: Arc<dyn Writer>,
        leadership: Leadership,
        store: Option<KeyStore>,
    ) -> Self {
        Self {
            state,
            cluster,
            leadership,
            store,
            configurations: Vec::new(),
            read_at: None,
            was_leader: false,
            earlier_removals: None,
            ready_since: None,
            registered: None,
            missing_since: BTreeMap::new(),
        }
    }

    /// Gets the keys, and fails if the host could not register.
    pub async fn check(&mut self) -> Result<(), SourceError> {
        self.read_configurations().await?;
        for configuration in &self.configurations {
            configuration.check_rights(&*self.cluster).await?;
        }
        self.update_keys().await
    }

    pub async fn run(mut self) {
        loop {
            let silent = |_| SourceError::new(Reason::Silent, format!("no answer came within {ROUND_TIMEOUT:?}"));
            let error = timeout(ROUND_TIMEOUT, self.round()).await.map_err(silent).flatten().err();
            let mut pause = TICK;
            if let Some(error) = &error {
                self.read_at = None;
                pause =
                    error.retry_after.unwrap_or(if error.reason == Reason::Conflict { TICK } else { READ_INTERVAL });
            }
            // A conflict is another writer's success, and the next round reads that.
            self.report(error.filter(|error| error.reason != Reason::Conflict).map(|error| error.message));
            sleep(pause).await;
        }
    }

    async fn round(&mut self) -> Result<(), SourceError> {
        let is_leader = self.leadership.is_held();
        let was_leader = std::mem::replace(&mut self.was_leader, is_leader);
        if is_leader != was_leader || self.read_at.is_none_or(|then| then.elapsed() >= READ_INTERVAL) {
            self.read_configurations().await?;
            self.update_keys().await?;
            self.read_at = Some(Instant::now());
        }
        if self.ready_since.is_none() && self.state.not_ready_reasons().is_empty() {
            self.ready_since = Some(Instant::now());
        }
        let is_service = matches!(self.state.address, WebhookAddress::Service { .. });
        let is_reachable = self.ready_since.is_some_and(|since| !is_service || since.elapsed() >= SERVICE_DELAY);
        match self.state.keys() {
            Some(keys) if is_reachable && is_leader => self.register(keys).await,
            _ => {
                self.registered = None;
                Ok(())
            }
        }
    }

    async fn read_configurations(&mut self) -> Result<(), SourceError> {
        let mut configurations = Vec::new();
        for phase in Phase::ALL {
            configurations.push(Configuration::read(&*self.cluster, phase, &self.state.name).await?);
        }
        self.configurations = configurations;
        let removals = Vec::from_iter(self.removals().map(str::to_owned));
        self.earlier_removals.get_or_insert(removals);
        Ok(())
    }

    async fn register(&mut self, keys: Keys) -> Result<(), SourceError> {
        let AdmissionState { endpoints, address, name, .. } = &*self.state;
        let is_removed = self.is_removed();
        for mut configuration in std::mem::take(&mut self.configurations) {
            let phase = configuration.phase;
            let webhooks = wanted(endpoints, phase, configuration.webhooks(), address, &keys);
            if !is_removed && !configuration.has(&webhooks) && self.leadership.is_held() {
                configuration = configuration.write(&*self.cluster, &webhooks).await?;
                let names = Vec::from_iter(webhooks.iter().filter_map(|webhook| webhook["name"].as_str()));
                info!("registered the webhooks of {} {name}: [{}]", kind_name(phase), names.join(", "));
            }
            self.configurations.push(configuration);
        }
        if self.registered.as_ref().is_none_or(|(registered, _)| *registered != keys) {
            self.registered = Some((keys, Instant::now()));
        }
        Ok(())
    }

    /// Serves the shared keys, and takes the next step of a rotation if one is due.
    async fn update_keys(&mut self) -> Result<(), SourceError> {
        let stored = match &self.store {
            Some(store) => Some(store.read().await?),
            None => None,
        };
        let is_lost =
            stored.as_ref().is_some_and(|stored| !stored.keys.as_ref().is_some_and(|keys| self.state.serve(keys)));
        let changed = self.next_keys(is_lost);
        let changed =
            changed.map_err(|error| SourceError::new(Reason::Invalid, format!("cannot make a certificate: {error}")));
        let Some(keys) = changed? else { return Ok(()) };
        if let Some((store, stored)) = self.store.as_ref().zip(stored) {
            store.write(&keys, &stored).await?;
        }
        self.state.serve(&keys);
        Ok(())
    }

    /// `is_lost` is set if the Secret has been deleted, emptied or damaged. That begins a rotation.
    fn next_keys(&self, is_lost: bool) -> Result<Option<Keys>, rcgen::Error> {
        let server_name = &self.state.address.server_name();
        let now = SystemTime::now();
        let Some(keys) = self.state.keys() else { return Ok(Some(Keys::new(Identity::generate(server_name, now)?))) };
        if is_lost {
            return Ok(Some(Keys { next: Some(Identity::generate(server_name, now)?), ..keys }));
        }
        let registered = self.registered.as_ref().filter(|(registered, _)| *registered == keys);
        // Only a write of the webhooks takes the annotation off, and one request is one rotation.
        let takes_requests = !self.is_removed();
        keys.step(&Circumstances {
            server_name,
            now,
            is_leader: self.leadership.is_held(),
            is_rotation_requested: takes_requests
                && self.configurations.iter().any(|read| read.annotation(ROTATE).is_some()),
            registered_for: registered.map(|(_, since)| since.elapsed()).unwrap_or_default(),
        })
    }

    fn removals(&self) -> impl Iterator<Item = &str> {
        self.configurations.iter().filter_map(|configuration| configuration.annotation(REMOVED))
    }

    fn is_removed(&self) -> bool {
        self.removals().any(|removal| !self.earlier_removals.iter().flatten().any(|earlier| earlier == removal))
    }

    /// Updates the status, and logs what is new in it.
    fn report(&mut self, error: Option<String>) {
        let answers = |phase, id: &str| {
            self.state
                .endpoints
                .get(id)
                .is_some_and(|endpoint| endpoint.webhooks(phase).is_none_or(|own| !own.is_empty()))
        };
        let webhooks = || self.configurations.iter().flat_map(Configuration::webhooks);
        let missing = webhooks().filter_map(WebhookPath::of).filter(|path| !answers(path.phase, path.plugin));
        let since = |id: &str| self.missing_since.get(id).copied().unwrap_or_else(Instant::now);
        self.missing_since = missing.map(|path| (path.plugin.to_owned(), since(path.plugin))).collect();

        let mut registration = self.state.registration.lock();
        if let Some(error) = error.as_ref().filter(|_| registration.error != error) {
            warn!("{error}\nthe admission webhooks stay as they are");
        }
        if error.is_none() {
            if self.is_removed() && !registration.is_removed {
                warn!("{REMOVED_MESSAGE}");
            }
            registration.is_removed = self.is_removed();
            registration.webhooks = webhooks().count();
        }
        let overdue = self.missing_since.iter().filter(|(_, since)| since.elapsed() > MAX_DISAGREEMENT);
        registration.missing_plugins = overdue.map(|(id, _)| id.clone()).collect();
        registration.error = error;
    }
}
