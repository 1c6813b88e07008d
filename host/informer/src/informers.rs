//! The registry that makes informers shared.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kubehook_cluster::{Clock, Kind, Query, Reason, Resource, Source, SourceError};
use parking_lot::Mutex;

use crate::Informer;
use crate::informer::Running;
use crate::reflector::within;
use crate::supervisor::Supervisor;

/// How informers talk to their source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// For backoff, resyncs and deadlines.
    pub clock: Clock,
    /// Objects per page of a list. Default 500.
    pub page_size: usize,
    /// How long a request or a watch may stay silent before it counts as broken. Default 90 s.
    pub silence: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { clock: Clock::system(), page_size: 500, silence: Duration::from_secs(90) }
    }
}

/// Hands out one [`Informer`] per distinct [`Query`] on a source. Clones share them.
#[derive(Clone)]
pub struct Informers {
    source: Arc<dyn Source>,
    options: Options,
    supervisor: Supervisor,
    running: Arc<Mutex<HashMap<Query, Weak<Running>>>>,
}

impl Informers {
    /// A registry with no informers yet.
    pub fn new(source: Arc<dyn Source>, options: Options) -> Self {
        Self { source, options, supervisor: Supervisor::default(), running: Arc::default() }
    }

    /// Where the objects come from.
    pub fn source(&self) -> &Arc<dyn Source> {
        &self.source
    }

    /// Runs the informers' watches, and reports if one panics. A program can give it its own tasks too.
    pub fn supervisor(&self) -> &Supervisor {
        &self.supervisor
    }

    /// The clock that the informers use.
    pub fn clock(&self) -> &Clock {
        &self.options.clock
    }

    /// Gives up on a request that stays silent for as long as an informer's own may.
    pub async fn with_timeout<T>(
        &self,
        request: impl Future<Output = Result<T, SourceError>>,
    ) -> Result<T, SourceError> {
        let patience = self.options.silence;
        let silent = |_| SourceError::new(Reason::Silent, format!("the API server did not answer within {patience:?}"));
        tokio::time::timeout(patience, request).await.map_err(silent)?
    }

    /// Finds the resource that serves `kind`. If an informer runs for it, that takes no request.
    pub async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        let known = self
            .running()
            .into_iter()
            .map(|informer| Arc::clone(&informer.query().resource))
            .find(|resource| resource.kind == *kind);
        match known {
            Some(resource) => Ok(resource),
            None => within(&self.options, self.source.resolve(kind)).await?,
        }
    }

    /// The informer for `query`. If none is running, it is started on the current tokio runtime.
    pub fn informer(&self, query: Query) -> Informer {
        let mut running = self.running.lock();
        running.get(&query).and_then(Informer::upgrade).unwrap_or_else(|| {
            running.retain(|_, informer| informer.strong_count() > 0);
            let informer =
                Informer::start(Arc::clone(&self.source), query.clone(), self.options.clone(), &self.supervisor);
            running.insert(query, informer.downgrade());
            informer
        })
    }

    /// The informers that are in use.
    pub fn running(&self) -> Vec<Informer> {
        self.running.lock().values().filter_map(Informer::upgrade).collect()
    }

    /// Waits until every informer that is in use has synced.
    pub async fn wait_for_sync(&self) {
        for informer in self.running() {
            informer.wait_for_sync().await;
        }
    }

    /// Waits until every informer has passed on the source's newest change, or is failing.
    ///
    /// It returns at once for a source that cannot name its newest change, as an API server cannot.
    pub async fn caught_up(&self) {
        let Some(version) = self.source.newest_version() else { return };
        for informer in self.running() {
            informer.reached(&version).await;
        }
    }
}
