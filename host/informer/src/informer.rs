//! The handle to one running informer.

use std::fmt;
use std::sync::{Arc, Weak};

use kubehook_cluster::{CachedObject, Clock, Object, ObjectKey, Query, Reason, Source, SourceError, is_older};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::cache::{Cache, ChangeLog, KeyRange, ListenerFn};
use crate::compression::BudgetShare;
use crate::index::{Index, IndexHandle};
use crate::observers::CacheUpdates;
use crate::progress::{Position, Recovery};
use crate::reflector::{Reflector, SyncStatus};
use crate::scan::{self, Scan};
use crate::sink::EventSink;
use crate::supervisor::Supervisor;
use crate::{CacheChange, CacheRange, CacheSize, IndexError, InformerStats, Mode, Options};

/// The objects that match one [`Query`], kept current by one list and one watch.
///
/// Clones are the same informer. The watch stops when the last clone and the last handler are gone.
#[derive(Clone)]
pub struct Informer(Arc<InformerInner>);

pub(crate) struct InformerInner {
    query: Query,
    clock: Clock,
    cache: Arc<Mutex<Cache>>,
    status: watch::Sender<SyncStatus>,
    catch_up_requests: watch::Sender<u64>,
    _reflector: AbortOnDropHandle<()>,
}

impl Informer {
    pub(crate) fn start(
        source: Arc<dyn Source>,
        query: Query,
        options: Options,
        budget: BudgetShare,
        supervisor: &Supervisor,
    ) -> Self {
        let cache = Arc::default();
        let status = watch::Sender::default();
        let clock = options.clock.clone();
        let (catch_up_requests, requests) = watch::channel(0);
        let reflector =
            Reflector::new(source, query.clone(), options, Arc::clone(&cache), budget, status.clone(), requests);
        let task = supervisor.spawn(format!("the watch of {query}"), reflector.run());
        Self(Arc::new(InformerInner {
            query,
            clock,
            cache,
            status,
            catch_up_requests,
            _reflector: AbortOnDropHandle::new(task),
        }))
    }

    /// The query that the informer lists and watches.
    pub fn query(&self) -> &Query {
        &self.0.query
    }

    /// Whether the cache holds a complete list. Once true, it stays true. Every handler of an event sees true.
    pub fn has_synced(&self) -> bool {
        let has_version = || self.0.status.borrow().version.is_some();
        if has_version() {
            return true;
        }
        // The first list queues its events before it sets the version, and does both with the cache locked.
        let _cache = self.0.cache.lock();
        has_version()
    }

    /// Waits until [`has_synced`](Self::has_synced). The informer keeps trying for as long as that takes.
    pub async fn wait_for_sync(&self) {
        self.wait_for_status(|status| status.version.is_some()).await;
    }

    /// Waits until the informer has synced, or has an error other than `known`.
    pub async fn sync_or_error(&self, known: Option<&SourceError>) -> Result<(), SourceError> {
        let is_new = |error: &SourceError| Some(error) != known;
        match self.wait_for_status(|status| status.version.is_some() || status.error.as_ref().is_some_and(is_new)).await
        {
            SyncStatus { version: None, error: Some(error), .. } => Err(error),
            _ => Ok(()),
        }
    }

    /// Waits until the cache has every change that the source has now. A quiet kind on an API server takes a second.
    ///
    /// The wait ends at once if the informer has not synced, and early if its kind is removed or forbidden.
    pub async fn catch_up(&self) {
        let mut request = 0;
        self.0.catch_up_requests.send_modify(|requests| {
            *requests += 1;
            request = *requests;
        });
        let is_lasting = |error: &SourceError| matches!(error.reason, Reason::NotFound | Reason::Denied);
        self.wait_for_status(|status| {
            status.caught_up >= request || status.version.is_none() || status.error.as_ref().is_some_and(is_lasting)
        })
        .await;
    }

    /// Why the last request failed, unless one has succeeded since.
    pub fn last_error(&self) -> Option<SourceError> {
        self.0.status.borrow().error.clone()
    }

    /// The version that the cache has reached.
    pub fn version(&self) -> Option<String> {
        self.0.status.borrow().version.clone()
    }

    /// How far the watch has got. Every change up to there has reached the subscriptions that follow the informer.
    pub fn position(&self) -> Option<Position> {
        let status = self.0.status.borrow();
        Some(Position {
            namespace: self.0.query.namespace.clone(),
            shard: None,
            version: status.version.clone()?,
            last_change: status.last_change.clone(),
        })
    }

    /// Counters for the informer's lists and watches.
    pub fn stats(&self) -> InformerStats {
        self.0.status.borrow().stats
    }

    /// The size of the informer's cache.
    pub fn size(&self) -> CacheSize {
        self.0.cache.lock().size()
    }

    /// The cached object of this name.
    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<Object> {
        self.0.cache.lock().get(&ObjectKey::new(namespace, name)).map(CachedObject::open)
    }

    /// Every cached object, sorted by namespace and name.
    ///
    /// The cache is read in chunks, as for [`page`](Self::page), so the result is not a snapshot of one moment.
    /// [`await_list`](Self::await_list) gives snapshots.
    pub fn list(&self) -> Vec<Object> {
        Scan::all(&self.0.cache).flatten().collect()
    }

    /// Indexes every object, now and from now on, under the values that `values_of` returns for it.
    ///
    /// The index lasts as long as the informer. `values_of` runs at each change while the cache is locked. It must
    /// be quick, must not call this informer, and must give the same values for the same object.
    pub fn add_index(
        &self,
        name: &str,
        values_of: impl Fn(&Object) -> Vec<String> + Send + Sync + 'static,
    ) -> Result<(), IndexError> {
        let index = self.0.cache.lock().add_permanent_index(name, Box::new(values_of))?;
        scan::backfill(&self.0.cache, &index);
        Ok(())
    }

    /// Like [`add_index`](Self::add_index), but the index is removed when its last handle is dropped.
    ///
    /// Callers that give the same `name` share one index, so the name must determine what `values_of` returns.
    pub fn shared_index(
        &self,
        name: &str,
        values_of: impl Fn(&Object) -> Vec<String> + Send + Sync + 'static,
    ) -> IndexHandle {
        let index = self.0.cache.lock().shared_index(name, Box::new(values_of));
        scan::backfill(&self.0.cache, &index);
        IndexHandle { _index: index }
    }

    /// The objects that the index `name` has under `value`, sorted by namespace and name.
    ///
    /// The cache is read in chunks, as for [`page`](Self::page).
    pub fn by_index(&self, name: &str, value: &str) -> Result<Vec<Object>, IndexError> {
        self.page(CacheRange { index: Some((name, value)), ..CacheRange::default() }, usize::MAX, |_| true)
    }

    /// How many objects the index `name` has under `value`.
    pub fn index_size(&self, name: &str, value: &str) -> usize {
        let Ok(index) = self.backfilled_index(name) else { return 0 };
        let _cache = self.0.cache.lock();
        index.with_keys(value, |keys| keys.len())
    }

    /// Calls `on_change` at each change to the cache, until the result is dropped.
    ///
    /// `on_change` runs while the cache is locked, so it must be quick, and must not call this informer.
    pub fn on_change(&self, on_change: impl Fn(CacheChange<'_>) + Send + Sync + 'static) -> ChangeListener {
        let on_change: ListenerFn = Arc::new(on_change);
        self.0.cache.lock().listeners.push(Arc::clone(&on_change));
        ChangeListener { informer: self.clone(), on_change }
    }

    /// Up to `limit` objects that pass `keep`, from `part` of the cache, sorted by namespace and name.
    ///
    /// The cache is locked for one short chunk at a time, and never while `keep` runs, so a long scan does not delay
    /// events. The result has no duplicate, and misses no object that matched throughout the scan. An object that
    /// changes during the scan is read either before or after the change.
    pub fn page(
        &self,
        part: CacheRange<'_>,
        limit: usize,
        keep: impl FnMut(&&Object) -> bool,
    ) -> Result<Vec<Object>, IndexError> {
        let range = KeyRange { namespace: part.namespace, after: part.after.cloned() };
        let Some((name, value)) = part.index else {
            return Ok(Scan::new(&self.0.cache, None, range).select(limit, keep));
        };
        let index = self.backfilled_index(name)?;
        Ok(Scan::new(&self.0.cache, Some((&index, value)), range).select(limit, keep))
    }

    /// Finds an index, and waits if another thread is still building it.
    fn backfilled_index(&self, name: &str) -> Result<Arc<Index>, IndexError> {
        let index = self.0.cache.lock().index(name).ok_or_else(|| IndexError::Unknown(name.to_owned()))?;
        scan::backfill(&self.0.cache, &index);
        Ok(index)
    }

    /// Waits until every change up to `version` has been passed on, or the informer is failing.
    pub(crate) async fn reached(&self, version: &str) {
        let has_reached = |ours: &String| !is_older(ours, version);
        self.wait_for_status(|status| status.error.is_some() || status.version.as_ref().is_some_and(has_reached)).await;
    }

    async fn wait_for_status(&self, condition: impl FnMut(&SyncStatus) -> bool) -> SyncStatus {
        // `self` holds a sender, so the channel cannot close.
        self.0.status.subscribe().wait_for(condition).await.map(|status| status.clone()).unwrap_or_default()
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub(crate) fn attach(&self, sink: &EventSink, mode: Mode, mut recovery: Option<&mut Recovery>) {
        let mut cache = self.0.cache.lock();
        if let Some(recovery) = &mut recovery {
            if !cache.has_synced() {
                return recovery.unsynced.push(self.clone());
            }
            recovery.apply_logged(self);
        }
        let Some(objects) = cache.attach(sink, mode) else { return };
        sink.update(|subscription, context| {
            // With the queue locked, later changes wait behind these objects, so the cache can go on.
            drop(cache);
            match recovery {
                Some(recovery) => subscription.resume(&self.0.query, &objects, recovery, context),
                None => subscription.replace(&self.0.query, &objects, context),
            }
        });
    }

    pub(crate) fn log_changes(&self) -> ChangeLog {
        self.0.cache.lock().log_changes()
    }

    pub(crate) fn observe(&self) -> CacheUpdates {
        self.0.cache.lock().observe()
    }

    pub(crate) fn refilter(&self, sink: &EventSink, key: &ObjectKey) {
        let cache = self.0.cache.lock();
        let cached = cache.get(key).map(CachedObject::open);
        let cached = cache.has_synced().then_some(cached.as_slice());
        sink.update(|subscription, context| subscription.refilter(key, &self.0.query, cached, context));
    }

    pub(crate) fn refilter_namespace(&self, sink: &EventSink, namespace: &str) {
        let cache = self.0.cache.lock();
        if !cache.has_synced() {
            return;
        }
        let objects = cache.read(None, &KeyRange { namespace: Some(namespace), after: None }, usize::MAX);
        sink.update(|subscription, context| {
            // With the queue locked, later changes wait behind these objects, so the cache can go on.
            drop(cache);
            subscription.refilter_namespace(namespace, &self.0.query, &objects, context);
        });
    }

    pub(crate) fn detach(&self, sink: &EventSink) {
        self.0.cache.lock().detach(sink);
    }

    pub(crate) fn downgrade(&self) -> Weak<InformerInner> {
        Arc::downgrade(&self.0)
    }

    pub(crate) fn upgrade(weak: &Weak<InformerInner>) -> Option<Self> {
        weak.upgrade().map(Self)
    }
}

impl fmt::Debug for Informer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Informer").field(self.query()).finish()
    }
}

impl PartialEq for Informer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Keeps a callback from [`Informer::on_change`] registered, and its informer running.
#[must_use]
pub struct ChangeListener {
    informer: Informer,
    on_change: ListenerFn,
}

impl Drop for ChangeListener {
    fn drop(&mut self) {
        self.informer.0.cache.lock().listeners.retain(|other| !Arc::ptr_eq(other, &self.on_change));
    }
}
