//! Where a plugin takes reviews, whichever version it has.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use kubehook_capabilities::{Phase, TraceEvent};
use parking_lot::RwLock;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tracing::{info, warn};

use super::decision::{Decision, Evaluated};
use super::review::{Review, Reviewing};
use super::stats::{AdmissionStatus, ReviewRecorder};
use super::validation::only_removes_finalizers;
use super::webhooks::webhooks;
use crate::finalizer::dns_label;
use crate::load::{LoadState, ReviewPool, Reviews};
use crate::spec::{AdmissionMode, AdmissionSettings};
use crate::stats::StatsRecorder;

/// Why a plugin gives no decision.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unanswered {
    /// No version of the plugin has loaded.
    #[error("it has not loaded on this host")]
    NotLoaded,
    /// The plugin's settings have no `admission`.
    #[error("it has no `admission` on this host")]
    Off,
}

/// One plugin, as admission sees it.
#[derive(Clone)]
pub struct AdmissionEndpoint {
    pub(crate) name: Arc<str>,
    pub(crate) reviews: watch::Receiver<Reviews>,
    pub(crate) load: watch::Receiver<LoadState>,
    /// Whether the newest settings have `admission`, or cannot be read.
    pub(crate) may_be_wanted: bool,
    pub(crate) recorder: ReviewRecorder,
    pub(crate) stats: StatsRecorder,
}

impl AdmissionEndpoint {
    /// The plugin's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How far the load has got, if the plugin should answer and no version has loaded yet.
    pub fn first_load(&self) -> Option<LoadState> {
        let is_missing = self.may_be_wanted && matches!(*self.reviews.borrow(), Reviews::NotLoaded);
        is_missing.then(|| self.load.borrow().clone())
    }

    /// The plugin's webhooks, without their `name` and `clientConfig`. They are unknown during its [`first_load`](Self::first_load).
    pub fn webhooks(&self, phase: Phase) -> Option<Vec<Value>> {
        match self.reviews.borrow().clone() {
            Reviews::Answered(pool) => Some(webhooks(&pool, settings_of(&pool), phase)),
            Reviews::NotLoaded if self.may_be_wanted => None,
            Reviews::NotLoaded | Reviews::Off => Some(Vec::new()),
        }
    }

    /// Has the plugin decide. A review that comes while its first version loads waits for that.
    pub fn review<'a>(&'a self, review: &'a Review<'_>) -> BoxFuture<'a, Result<Decision, Unanswered>> {
        // Unboxed, the future would make each connection's as large as a call into wasmtime.
        Box::pin(self.decide(review))
    }

    async fn decide(&self, review: &Review<'_>) -> Result<Decision, Unanswered> {
        let started = Instant::now();
        let deadline = started + review.timeout;
        let pool = &*self.pool(deadline).await?;
        let reviewing = Reviewing { pool, review, deadline };
        let mut evaluated = match review.phase {
            Phase::Mutate => reviewing.mutate().await,
            Phase::Validate => reviewing.validate().await,
        };
        if evaluated.error.is_some() {
            evaluated.is_finalizing = review.old.is_some_and(|old| only_removes_finalizers(old, review.object));
        }
        let settings = settings_of(pool);
        self.log(&reviewing, &evaluated, settings);
        let decision = evaluated.decide(&self.name, settings);
        self.recorder.record(review.phase, decision.outcome(), started.elapsed());
        Ok(decision)
    }

    /// `declared` is `admission` in the settings of the version that gets the events.
    pub(crate) fn status(&self, declared: Option<AdmissionSettings>) -> Option<AdmissionStatus> {
        let Reviews::Answered(pool) = self.reviews.borrow().clone() else {
            return declared.map(|settings| AdmissionStatus { settings, is_answered: false, phases: Vec::new() });
        };
        let settings = settings_of(&pool);
        let mut phases = Phase::ALL.map(|phase| (phase, self.recorder.of(phase))).to_vec();
        phases.retain(|(phase, stats)| stats.durations.count() > 0 || !webhooks(&pool, settings, *phase).is_empty());
        Some(AdmissionStatus { settings, is_answered: true, phases })
    }

    async fn pool(&self, deadline: Instant) -> Result<Arc<ReviewPool>, Unanswered> {
        if self.first_load().is_some() {
            let mut reviews = self.reviews.clone();
            let mut load = self.load.clone();
            let loaded = async {
                tokio::select! {
                    biased;
                    _ = reviews.wait_for(|reviews| !matches!(reviews, Reviews::NotLoaded)) => {}
                    Ok(_) = load.wait_for(|load| !matches!(load, LoadState::Loading(_))) => {}
                }
            };
            timeout_at(deadline, loaded).await.ok();
        }
        match &*self.reviews.borrow() {
            Reviews::Answered(pool) => Ok(Arc::clone(pool)),
            Reviews::NotLoaded if self.may_be_wanted => Err(Unanswered::NotLoaded),
            Reviews::NotLoaded | Reviews::Off => Err(Unanswered::Off),
        }
    }

    fn log(&self, reviewing: &Reviewing<'_>, evaluated: &Evaluated, settings: AdmissionSettings) {
        if evaluated.error.is_none() && evaluated.failures.is_empty() {
            return;
        }
        let Reviewing { pool, review, .. } = reviewing;
        let plugin = &*self.name;
        let object = evaluated.object.as_ref().map_or_else(|| review.kind.name().to_owned(), ToString::to_string);
        if let Some(error) = &evaluated.error {
            let handler = review.phase.as_str();
            let failed = TraceEvent::Failed { handler, subject: Some(&object), message: error, permanent: true };
            pool.context.logger.trace(failed);
            let message = format!("could not {handler} {object}: {error}");
            self.stats.record_error(&message);
            if self.recorder.may_log_error(Instant::now()) {
                warn!("plugin `{plugin}` {message}");
            }
        }
        if let Some(first) = evaluated.failures.first().filter(|_| settings.mode == AdmissionMode::Enforce) {
            info!("plugin `{plugin}` refused {object} from {}, by its rule {}", review.user.username, first.rule);
        }
    }
}

/// A dry run refuses and changes nothing.
fn settings_of(pool: &ReviewPool) -> AdmissionSettings {
    let mut settings = pool.settings;
    if pool.version.settings.dry_run || pool.version.authorizer.newest.borrow().dry_run {
        settings.mode = AdmissionMode::Warn;
    }
    settings
}

/// The endpoints of a runtime's plugins, by their ids. They keep answering after the runtime has shut down.
///
/// An id is the plugin's name as a DNS label, which fits in a webhook's name and path.
#[derive(Clone, Default)]
pub struct AdmissionEndpoints(Arc<RwLock<BTreeMap<String, Arc<AdmissionEndpoint>>>>);

impl AdmissionEndpoints {
    /// The endpoint with this id.
    pub fn get(&self, id: &str) -> Option<Arc<AdmissionEndpoint>> {
        self.0.read().get(id).cloned()
    }

    /// Every endpoint with its id, in the order in which mutating plugins run.
    pub fn all(&self) -> Vec<(String, Arc<AdmissionEndpoint>)> {
        self.0.read().clone().into_iter().collect()
    }

    pub(crate) fn replace(&self, endpoints: impl Iterator<Item = AdmissionEndpoint>) {
        *self.0.write() = endpoints.map(|endpoint| (dns_label(&endpoint.name), Arc::new(endpoint))).collect();
    }
}
