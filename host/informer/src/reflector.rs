//! Keeps a cache equal to its source: list, watch, resume, and list again when resuming cannot work.
//!
//! kube makes the requests, but its watcher is not used. That watcher parses every object, fails a whole list over one
//! of them, and notices a silent connection only after five minutes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kubehook_cluster::{CachedObject, Object, PageRequest, Query, Reason, Source, SourceError, WatchEvent, is_older};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tracing::{debug, info, info_span, warn};

use crate::cache::Cache;
use crate::comparison::{Comparison, Missing};
use crate::compression::BudgetShare;
use crate::request::{current_version, fail_if_silent};
use crate::{Backoff, Options};

/// The `tracing` target of spans that last as long as work that a person may wait for. Each has the field `what`,
/// and may have `done`.
pub const PROGRESS_TARGET: &str = "progress";
/// A watch that stays open this long counts as healthy, even if it has brought no event.
const HEALTHY_AFTER: Duration = Duration::from_secs(1);
/// A watch that the source ends after this long has brought all that was waiting. An API server takes whole seconds.
const CATCH_UP_DURATION: Duration = Duration::from_secs(1);
/// The page size after a list has outlasted its page token. One request cannot expire.
const WHOLE_LIST: usize = 1_000_000;

#[derive(Clone, Default)]
pub(crate) struct SyncStatus {
    /// Every change up to this version is in the cache and in the queues. `None` until the first list ends.
    pub version: Option<String>,
    /// The version of the last list or event.
    pub last_change: String,
    pub error: Option<SourceError>,
    pub stats: InformerStats,
    /// The number of the last request to catch up that has been served.
    pub caught_up: u64,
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
    /// Compare the cache with a list of metadata, after an outage. A restored source may have passed the cache's
    /// version already, and then a watch resumes as if nothing had happened.
    Verify,
    /// Read all that the source has now, on a new connection.
    CatchUp,
}

pub(crate) struct Reflector {
    source: Arc<dyn Source>,
    query: Query,
    options: Options,
    cache: Arc<Mutex<Cache>>,
    budget: BudgetShare,
    status: watch::Sender<SyncStatus>,
    /// Counts the requests to catch up.
    catch_up_requests: watch::Receiver<u64>,
    /// The number of failures since the last healthy watch. A successful list does not reset it, or a watch that
    /// always expires would cause lists at full speed.
    failures: u32,
    /// Whether the last list ended because its page token had expired.
    has_page_expired: bool,
}

impl Reflector {
    pub fn new(
        source: Arc<dyn Source>,
        query: Query,
        options: Options,
        cache: Arc<Mutex<Cache>>,
        budget: BudgetShare,
        status: watch::Sender<SyncStatus>,
        catch_up_requests: watch::Receiver<u64>,
    ) -> Self {
        Self { source, query, options, cache, budget, status, catch_up_requests, failures: 0, has_page_expired: false }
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
            State::Watch => self.watch_until_request().await,
            State::Probe => self.probe().await,
            State::Verify => self.verify().await,
            State::CatchUp => self.serve_catch_up().await,
        };
        let error = match result {
            Ok(next) => return next,
            Err(error) => error,
        };
        self.back_off(&error).await;
        match (state, error.reason) {
            (State::List, _) | (_, Reason::Expired | Reason::NotFound) => State::List,
            (State::Verify, _) => State::Verify,
            // Watches that keep failing on a source that answers are one outage.
            (State::Watch, _) if self.failures > 1 => State::Probe,
            _ if is_outage(&error) => State::Verify,
            _ => State::Probe,
        }
    }

    /// Lists all pages. The cache changes only after the last one, so a list that breaks off deletes nothing.
    async fn list(&mut self) -> Result<State, SourceError> {
        let mut listed = BTreeMap::new();
        let mut listed_bytes = 0;
        let mut after = None;
        let listing = info_span!(target: PROGRESS_TARGET, "listing", what = %self.query, done = 0);
        let limit = if self.has_page_expired { WHOLE_LIST } else { self.options.page_size };
        loop {
            let request = PageRequest { limit, after: after.as_deref() };
            let mut keep = |object: Object| {
                if self.is_in_shard(&object) {
                    listed_bytes += object.as_cached().json_length();
                    let kept = self.copy_to_keep(&object, listed_bytes);
                    listed.insert(kept.key().clone(), kept);
                }
            };
            let page = self.source.list_each(&self.query, request, &mut keep);
            let page = fail_if_silent(&self.options, page).await.flatten();
            // A whole list that fails is followed by pages again, since it may be too much for one request.
            self.has_page_expired =
                after.is_some() && page.as_ref().is_err_and(|error| error.reason == Reason::Expired);
            let page = page?;
            let mut cache = self.cache.lock();
            listed.extend(page.unreadable.into_iter().filter_map(|key| Some((key.clone(), cache.get(&key)?.clone()))));
            listing.record("done", listed.len());
            after = page.next;
            if after.is_none() {
                debug!("listed {} {}", listed.len(), self.query);
                cache.replace(listed, &self.query);
                // The cache stays locked until the status is set, which `Informer::has_synced` relies on.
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

    /// Keeping the cached copy of what is unchanged keeps a relist from doubling memory.
    fn copy_to_keep(&self, listed: &Object, listed_bytes: usize) -> CachedObject {
        let cache = self.cache.lock();
        if let Some(cached) = cache.get(listed.key()).filter(|cached| cached.is_same_version(listed)) {
            return cached.clone();
        }
        let cache_bytes = cache.size().bytes.max(listed_bytes);
        drop(cache);
        self.budget.add(listed.as_cached(), cache_bytes);
        listed.as_cached().clone()
    }

    async fn watch_until_request(&mut self) -> Result<State, SourceError> {
        let served = self.status.borrow().caught_up;
        let mut requests = self.catch_up_requests.clone();
        tokio::select! {
            biased;
            true = async { requests.wait_for(|requested| *requested > served).await.is_ok() } => Ok(State::CatchUp),
            next = self.watch() => next,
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
            WatchEvent::Applied(object) if self.is_in_shard(object) => {
                let size = self.cache.lock().apply(object);
                self.budget.add(object.as_cached(), size.bytes);
            }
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
        Ok(if self.source_version().await?.is_some() { State::Watch } else { State::List })
    }

    async fn verify(&self) -> Result<State, SourceError> {
        if self.source_version().await?.is_none() {
            return Ok(State::List);
        }
        let comparison = Comparison::new(&self.cache, self.version());
        if let Some(Missing { objects, version }) = comparison.run(&*self.source, &self.query, &self.options).await? {
            // The watch has a delete for each missing object, unless the source's history is another one.
            if !objects.is_empty() {
                self.catch_up_to(&version).await?;
            }
            let cache = self.cache.lock();
            if !objects.iter().any(|missing| cache.get(missing.key()).is_some_and(|now| now.is_same_version(missing))) {
                return Ok(State::Watch);
            }
        }
        warn!("the cluster does not match its own history, as after a restore; listing {} again", self.query);
        Ok(State::List)
    }

    async fn serve_catch_up(&self) -> Result<State, SourceError> {
        let request = *self.catch_up_requests.borrow();
        let Some(version) = self.source_version().await? else { return Ok(State::List) };
        self.catch_up_to(&version).await?;
        self.status.send_modify(|status| status.caught_up = request);
        Ok(State::Watch)
    }

    /// A quiet watch does not say how far it has got. So these are short, and one that ends with nothing has caught up.
    async fn catch_up_to(&self, version: &str) -> Result<(), SourceError> {
        let mut last_start = None;
        while is_older(&self.version(), version) && last_start != Some(self.version()) {
            let start = last_start.insert(self.version());
            let watch = self.source.watch(&self.query, start, CATCH_UP_DURATION);
            let mut events = fail_if_silent(&self.options, watch).await??;
            while is_older(&self.version(), version)
                && let Some(event) = fail_if_silent(&self.options, events.next()).await?
            {
                self.handle_event(event?).await;
            }
        }
        Ok(())
    }

    /// The version that the source has now, or `None` if it has gone back in time.
    async fn source_version(&self) -> Result<Option<String>, SourceError> {
        let source_version = fail_if_silent(&self.options, current_version(&*self.source, &self.query)).await??;
        if is_older(&source_version, &self.version()) {
            warn!(
                "the cluster went back from version {} to {source_version}; listing {} again",
                self.version(),
                self.query
            );
            return Ok(None);
        }
        Ok(Some(source_version))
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

/// Whether the source may have been down. One that asks for a pause is only busy.
fn is_outage(error: &SourceError) -> bool {
    matches!(error.reason, Reason::Unreachable | Reason::Unavailable | Reason::Silent) && error.retry_after.is_none()
}
