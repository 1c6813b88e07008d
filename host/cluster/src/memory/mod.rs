//! A cluster that lives in memory, as a [`Source`] and a [`Writer`].

mod address;
mod admission;
mod apply;
mod catalog;
mod defaulting;
mod eviction;
mod files;
mod lifecycle;
mod resolver;
mod store;
mod strategic;
mod subresources;
mod validate;
mod versions;
mod write;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;

pub use self::address::Address;
use self::admission::Purpose;
pub use self::admission::{Admitted, ManifestProblem, StorableObject};
use self::store::{Change, Store};
use self::validate::ValidObject;
use self::versions::Reader;
use crate::manifests::Manifest;
use crate::schema::Operation;
use crate::subresource::{SCALE, SubresourceRead};
use crate::{
    Clock, Invalid, Kind, Object, ObjectKey, Page, PageRequest, Projection, Query, Reason, Resource, Source,
    SourceError, WatchEvent, WatchStream, Write, Writer,
};

/// Stores objects, gives them a UID and versions, and serves lists and watches of them.
///
/// The cluster serves the built-in kinds and those of the CustomResourceDefinitions that it holds. It has
/// finalizers, generations, the common subresources and garbage collection by owner. It sets defaults, and
/// refuses a [`Write`] that brings an unknown field or a wrong type. Clones are the same cluster.
#[derive(Clone)]
pub struct MemoryCluster {
    store: Arc<Mutex<Store>>,
    /// Wakes the watches. Unlike a `watch` channel, `Notify` wakes them in a fixed order.
    changed: Arc<Notify>,
    clock: Clock,
}

impl MemoryCluster {
    /// An empty cluster. `clock` dates its objects.
    pub fn new(clock: Clock) -> Self {
        Self { store: Arc::default(), changed: Arc::default(), clock }
    }

    /// From now on, a [`Write`] cannot create an object in a namespace that has no Namespace.
    pub fn require_namespaces(&self) {
        self.store.lock().requires_namespaces = true;
    }

    /// From now on, the writes of this field manager may have unknown fields and wrong types.
    pub fn skip_validation_for(&self, manager: &str) {
        self.store.lock().unchecked_manager = Some(manager.to_owned());
    }

    /// An object with its defaults, and its values in the form that the cluster stores.
    pub fn with_defaults(&self, object: Value) -> Value {
        self.store.lock().catalog.with_defaults(object)
    }

    /// Creates the object with its defaults, or replaces the one of its name. The same content again changes nothing.
    pub fn apply(&self, object: Value) -> Result<Object, Invalid> {
        let kind = catalog::kind_of(&object)?;
        self.change(|store| {
            let resource = store.catalog.resolve(&kind).map_err(|error| Invalid(error.message))?;
            store.catalog.register_crd(&kind, &object)?;
            let mut valid = ValidObject::new(&resource, object, 0)?;
            store.catalog.set_defaults(&kind, &mut valid.body, Operation::Create)?;
            store.put(valid, &self.clock)
        })
    }

    /// Removes an object at once, whatever its finalizers, and says whether there was one.
    pub fn delete(&self, kind: &Kind, key: &ObjectKey) -> bool {
        self.change(|store| store.remove(&Address::new(kind, key)).is_some())
    }

    /// Replaces the previous manifests with `manifests`, by adds, updates and deletes. What writes have added stays.
    ///
    /// If a manifest cannot be stored, nothing changes. On success, the result has a note for each guessed kind, and
    /// for what an API server would refuse.
    pub fn replace_all(&self, manifests: Vec<Manifest>) -> Result<Vec<String>, Invalid> {
        let files::ValidManifests { catalog, objects, notes } = files::validate(manifests)?;
        self.change(|store| {
            store.catalog = catalog;
            files::replace(store, objects, &self.clock)
        })?;
        Ok(notes)
    }

    /// Checks manifests as an API server would, and stores none. From now on the cluster serves their kinds.
    pub fn admit(&self, manifests: Vec<Manifest>) -> Vec<Admitted> {
        admission::admit(manifests, &mut self.store.lock().catalog, Purpose::Check).0
    }

    /// Stores an admitted object, in place of any of its name.
    pub fn store(&self, object: &StorableObject) -> Result<Object, Invalid> {
        self.change(|store| store.put_text(object, &self.clock))
    }

    /// Serves a resource that no manifest defines.
    pub fn serve(&self, resource: Resource) {
        self.store.lock().catalog.insert(resource);
    }

    /// Whether the cluster has an object of this name.
    pub fn contains(&self, kind: &Kind, key: &ObjectKey) -> bool {
        self.store.lock().get(&Address::new(kind, key)).is_some()
    }

    /// Forgets past changes, as etcd's compaction does. A watch that is behind must then list again.
    pub fn compact(&self) {
        self.change(Store::compact);
    }

    fn change<T>(&self, change: impl FnOnce(&mut Store) -> T) -> T {
        let result = change(&mut self.store.lock());
        self.changed.notify_waiters();
        result
    }
}

#[async_trait]
impl Writer for MemoryCluster {
    async fn write(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        if write.is_to(SCALE) {
            return Ok(Some(write.identity_in(&self.submit(write).await?)));
        }
        let mut reader = Reader::new(&write.resource, &Projection::default());
        let written = self.change(|store| write::perform(store, write, &self.clock))?;
        written.map(|object| reader.decode(object.json())).transpose()
    }

    async fn submit(&self, write: &Write) -> Result<Value, SourceError> {
        self.change(|store| subresources::submit(store, write, &self.clock))
    }

    async fn read_subresource(&self, read: &SubresourceRead) -> Result<Vec<u8>, SourceError> {
        subresources::read(&self.store.lock(), read)
    }

    // The cluster has no users and no RBAC, so a plugin's `serviceAccount` has no effect.
    fn impersonating(&self, _: &str) -> Arc<dyn Writer> {
        Arc::new(self.clone())
    }
}

#[async_trait]
impl Source for MemoryCluster {
    fn may_lack_namespaces(&self) -> bool {
        !self.store.lock().requires_namespaces
    }

    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.store.lock().catalog.resolve(kind)
    }

    async fn kinds(&self) -> Result<Vec<Resource>, SourceError> {
        Ok(self.store.lock().catalog.all())
    }

    // A token is the first page's version and the last key.
    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        let store = self.store.lock();
        let mut reader = Reader::new(&query.resource, &query.projection);
        let (version, after) = match page.after.map(|token| token.splitn(3, '/').collect::<Vec<_>>()).as_deref() {
            None => (store.version().to_string(), ObjectKey::new(query.namespace.as_deref(), "")),
            Some(&[version, namespace, name]) => (version.to_owned(), ObjectKey::new(Some(namespace), name)),
            Some(_) => return Err(SourceError::new(Reason::Invalid, "that is not the token of a page")),
        };
        let moment = version.parse().unwrap_or_default();
        let mut matching =
            store.objects_at(moment, &query.resource.kind, &after)?.filter(|object| query.selects(object));
        let objects: Vec<_> = matching
            .by_ref()
            .take(page.limit)
            .map(|object| reader.read(&store.catalog, object))
            .collect::<Result<_, _>>()?;
        let last = objects.last().map(Object::key).filter(|_| matching.next().is_some());
        let next = last.map(|key| format!("{version}/{}/{}", key.namespace().unwrap_or_default(), key.name()));
        Ok(Page { objects, version, next, ..Page::default() })
    }

    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        let version =
            version.parse().map_err(|_| SourceError::new(Reason::Invalid, format!("{version:?} is not a version")))?;
        let reader = Reader::new(&query.resource, &query.projection);
        let cursor = WatchCursor { cluster: self.clone(), query: query.clone(), reader, version };
        let batches = stream::try_unfold(cursor, |mut cursor| async move {
            let events = cursor.next_events().await?;
            Ok::<_, SourceError>(Some((stream::iter(events).map(Ok), cursor)))
        });
        Ok(batches.try_flatten().take_until(tokio::time::sleep(duration)).boxed())
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        let store = self.store.lock();
        let object = store.get(&Address::new(&resource.kind, key));
        object.map(|object| Reader::new(resource, projection).read(&store.catalog, object)).transpose()
    }

    fn newest_version(&self) -> Option<String> {
        Some(self.store.lock().version().to_string())
    }
}

/// A watch's place in the history.
struct WatchCursor {
    cluster: MemoryCluster,
    query: Query,
    reader: Reader,
    version: u64,
}

impl WatchCursor {
    /// Waits for changes, and ends them with a bookmark.
    async fn next_events(&mut self) -> Result<Vec<WatchEvent>, SourceError> {
        let version = self.version;
        loop {
            let changed = self.cluster.changed.notified();
            if self.cluster.store.lock().version() > version {
                break;
            }
            changed.await;
        }
        let store = self.cluster.store.lock();
        let mut events = Vec::new();
        for Change { version, before, after } in store.changes_after(version)? {
            let selected = |object: &&Object| self.query.selects(object);
            if let Some(object) = after.as_ref().filter(selected) {
                events.push(WatchEvent::Applied(self.reader.read(&store.catalog, object)?));
            } else if let Some(object) = before.as_ref().filter(selected) {
                // An API server sends the last state that matched, at the version of the change.
                let json = store::with_version(&self.reader.read(&store.catalog, object)?, *version);
                events.push(WatchEvent::Deleted(self.reader.decode(&json)?));
            }
        }
        self.version = store.version();
        events.push(WatchEvent::Bookmark(self.version.to_string()));
        Ok(events)
    }
}
