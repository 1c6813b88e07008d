//! Keeps a cache equal to its source: list, watch, resume, and list again when resuming cannot work.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kubehook_cluster::{
    LabelSelector, Object, PageRequest, Projection, Query, Reason, Source, SourceError, WatchEvent, is_older,
};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tracing::{debug, info, info_span, warn};

use crate::cache::Cache;
use crate::{Backoff, Options};

/// The `tracing` target of spans that last as long as work that a person may wait for. Each has the field `what`,
/// and may have `done`.
pub const PROGRESS_TARGET: &str = "progress";
/// A watch that stays open this long counts as healthy, even if it has brought no event.
const HEALTHY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct SyncStatus {
    /// Every change up to this version is in the cache and in the queues. `None` until the first list ends.
    pub version: Option<String>,
    /// The version of the last list or event.
    pub last_change: String,
    pub error: Option<SourceError>,
    pub stats: InformerStats,
}

/// Counters for an informer's lists and watches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InformerStats {
    /// Complete lists, the first included.
    pub lists: u64,
    /// Requests and watches that failed.
    pub failures: u64,
    /// Failures in which the connection stayed open and went silent.
    pub stalls: u64,
    /// When a list last ended, or a watch last brought an event or a bookmark.
    pub last_contact: Option<Instant>,
}

#[derive(Clone, Copy)]
enum State {
    List,
    Watch,
    /// Check that the source has not gone back in time. After an etcd restore, a watch from a version
    /// in the future is accepted, and stays silent.
    Probe,
}

pub(crate) struct Reflector {
    source: Arc<dyn Source>,
    query: Query,
    options: Options,
    cache: Arc<Mutex<Cache>>,
    status: watch::Sender<SyncStatus>,
    /// The number of failures since the last healthy watch. A successful list does not reset it, or a watch that
    /// always expires would cause lists at full speed.
    failures: u32,
}

impl Reflector {
    pub fn new(
        source: Arc<dyn Source>,
        query: Query,
        options: Options,
        cache: Arc<Mutex<Cache>>,
        status: watch::Sender<SyncStatus>,
    ) -> Self {
        Self { source, query, options, cache, status, failures: 0 }
    }

    pub async fn run(mut self) {
        let mut state = State::List;
        loop {
            state = self.step(state).await;
        }
    }

    async fn step(&mut self, state: State) -> State {
        let result = match state {
            State::List => self.list().await,
            State::Watch => self.watch().await,
            State::Probe => self.probe().await,
        };
        let error = match result {
            Ok(next) => return next,
            Err(error) => error,
        };
        self.back_off(&error).await;
        match (state, error.reason) {
            (State::List, _) | (_, Reason::Expired | Reason::NotFound) => State::List,
            _ => State::Probe,
        }
    }

    /// Lists all pages. The cache changes only after the last one, so a list that breaks off deletes nothing.
    async fn list(&self) -> Result<State, SourceError> {
        let mut listed = BTreeMap::new();
        let mut after = None;
        let listing = info_span!(target: PROGRESS_TARGET, "listing", what = %self.query, done = 0);
        loop {
            let request = PageRequest { limit: self.options.page_size, after: after.as_deref() };
            let page = fail_if_silent(&self.options, self.source.list(&self.query, request)).await??;
            let mut cache = self.cache.lock();
            for object in page.objects.into_iter().filter(|object| self.is_in_shard(object)) {
                // Keeping the cached copy of what is unchanged keeps a relist from doubling memory.
                let object =
                    cache.get(object.key()).filter(|cached| cached.is_same_version(&object)).cloned().unwrap_or(object);
                listed.insert(object.key().clone(), object);
            }
            listed.extend(page.unreadable.into_iter().filter_map(|key| Some((key.clone(), cache.get(&key)?.clone()))));
            listing.record("done", listed.len());
            after = page.next;
            if after.is_none() {
                debug!("listed {} {}", listed.len(), self.query);
                cache.replace(listed, &self.query);
                drop(cache);
                self.status.send_modify(|status| {
                    status.stats.lists += 1;
                    status.stats.last_contact = Some(self.options.clock.now());
                    status.last_change.clone_from(&page.version);
                    // Before the first list, an error is about the list. Later it may be about the watch.
                    if status.version.replace(page.version).is_none() {
                        status.error = None;
                    }
                });
                return Ok(State::Watch);
            }
        }
    }

    async fn watch(&mut self) -> Result<State, SourceError> {
        // The source ends a healthy watch well before its silence would count as a fault.
        let duration = self.options.silence * 2 / 3;
        let start = self.version();
        let mut events = fail_if_silent(&self.options, self.source.watch(&self.query, &start, duration)).await??;
        let mut was_silent = true;

        // A watch is healthy once it has brought something new, or has lasted.
        let healthy_at = self.options.clock.now() + HEALTHY_AFTER.min(duration / 2);
        while self.version() == start {
            let event = tokio::select! {
                biased;
                event = events.next() => event.ok_or_else(|| SourceError::new(Reason::Unavailable, "the watch ended at once"))?,
                () = self.options.clock.sleep(healthy_at - self.options.clock.now()) => break,
            };
            self.handle_event(event?).await;
            was_silent = false;
        }
        self.mark_healthy();

        while let Some(event) = fail_if_silent(&self.options, events.next()).await? {
            self.handle_event(event?).await;
            was_silent = false;
        }
        Ok(if was_silent { State::Probe } else { State::Watch })
    }

    async fn handle_event(&self, event: WatchEvent) {
        match &event {
            WatchEvent::Applied(object) if self.is_in_shard(object) => self.cache.lock().apply(object.clone()),
            WatchEvent::Deleted(object) => self.cache.lock().delete(object.key(), Some(object)),
            WatchEvent::Applied(_) | WatchEvent::Bookmark(_) => {}
        }
        let version = event.version();
        self.status.send_modify(|status| {
            status.stats.last_contact = Some(self.options.clock.now());
            // A watch from no version would start from now, and miss deletes.
            if !version.is_empty() {
                version.clone_into(status.version.get_or_insert_default());
                if !matches!(event, WatchEvent::Bookmark(_)) {
                    version.clone_into(&mut status.last_change);
                }
            }
        });
        tokio::task::coop::consume_budget().await;
    }

    async fn probe(&self) -> Result<State, SourceError> {
        let source_version = fail_if_silent(&self.options, current_version(&*self.source, &self.query)).await??;
        if is_older(&source_version, &self.version()) {
            warn!(
                "the cluster went back from version {} to {source_version}; listing {} again",
                self.version(),
                self.query
            );
            return Ok(State::List);
        }
        Ok(State::Watch)
    }

    fn is_in_shard(&self, object: &Object) -> bool {
        self.query.shard.is_none_or(|shard| shard.caches(object.key()))
    }

    fn version(&self) -> String {
        self.status.borrow().version.clone().unwrap_or_default()
    }

    async fn back_off(&mut self, error: &SourceError) {
        self.failures = self.failures.saturating_add(1);
        self.status.send_modify(|status| {
            status.stats.failures += 1;
            status.stats.stalls += u64::from(error.reason == Reason::Silent);
        });
        let is_routine = error.reason == Reason::Expired && self.failures == 1;
        let is_new_error = !is_routine
            && self.status.send_if_modified(|status| status.error.replace(error.clone()).as_ref() != Some(error));
        // Until the first list, whoever waits for it reports the error.
        if is_new_error && self.status.borrow().version.is_some() {
            warn!("the watch of {} is down, and will be retried: {error}", self.query);
        }
        let delay = Backoff::after_request(error, self.failures, &self.options.clock);
        debug!("{}: {error}; next try in {delay:.1?}", self.query);
        self.options.clock.sleep(delay).await;
    }

    fn mark_healthy(&mut self) {
        self.failures = 0;
        if self.status.send_if_modified(|status| status.error.take().is_some()) {
            info!("the watch of {} is back", self.query);
        }
    }
}

/// The version that the source has now, from a list of one object.
pub(crate) async fn current_version(source: &dyn Source, query: &Query) -> Result<String, SourceError> {
    // Without a label selector, the server stops at the first object. The field selector stays, since RBAC may allow
    // only one name.
    let any = Query { labels: LabelSelector::default(), projection: Projection::metadata_only(), ..query.clone() };
    Ok(source.list(&any, PageRequest { limit: 1, after: None }).await?.version)
}

/// Fails if `answer` takes longer than [`Options::silence`].
pub(crate) async fn fail_if_silent<T>(options: &Options, answer: impl Future<Output = T>) -> Result<T, SourceError> {
    tokio::select! {
        biased;
        answer = answer => Ok(answer),
        () = options.clock.sleep(options.silence) => {
            Err(SourceError::new(Reason::Silent, format!("the API server sent nothing for {:?}", options.silence)))
        }
    }
}
