//! The registry that makes informers shared.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use kubehook_cluster::{Clock, Kind, Query, Reason, Resource, Source, SourceError};
use parking_lot::Mutex;

use crate::Informer;
use crate::compression::Compression;
use crate::informer::InformerInner;
use crate::options::Options;
use crate::request::fail_if_silent;
use crate::supervisor::Supervisor;

/// Hands out one [`Informer`] per distinct [`Query`] on a source. Clones share them.
#[derive(Clone)]
pub struct Informers {
    source: Arc<dyn Source>,
    options: Options,
    supervisor: Supervisor,
    compression: Arc<Compression>,
    running: Arc<Mutex<HashMap<Query, Weak<InformerInner>>>>,
}

impl Informers {
    /// A registry with no informers yet.
    pub fn new(source: Arc<dyn Source>, options: Options) -> Self {
        let compression = Arc::new(Compression::new(options.plain_bytes));
        Self { source, options, supervisor: Supervisor::default(), compression, running: Arc::default() }
    }

    /// The source that the informers list and watch.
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

    /// Fails a request that takes longer than [`Options::silence`].
    pub async fn with_timeout<T>(
        &self,
        request: impl Future<Output = Result<T, SourceError>>,
    ) -> Result<T, SourceError> {
        let timeout = self.options.silence;
        let silent = |_| SourceError::new(Reason::Silent, format!("the API server did not answer within {timeout:?}"));
        tokio::time::timeout(timeout, request).await.map_err(silent)?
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
            None => fail_if_silent(&self.options, self.source.resolve(kind)).await?,
        }
    }

    /// The informer for `query`. If none is running, it is started on the current tokio runtime.
    pub fn informer(&self, query: Query) -> Informer {
        let mut running = self.running.lock();
        running.get(&query).and_then(Informer::upgrade).unwrap_or_else(|| {
            running.retain(|_, informer| informer.strong_count() > 0);
            let informer = Informer::start(
                Arc::clone(&self.source),
                query.clone(),
                self.options.clone(),
                self.compression.share(),
                &self.supervisor,
            );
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
    /// The wait ends at once if the source cannot name its newest change. An API server cannot.
    pub async fn caught_up(&self) {
        let Some(version) = self.source.newest_version() else { return };
        for informer in self.running() {
            informer.reached(&version).await;
        }
    }
}
