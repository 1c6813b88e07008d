//! A cluster that lives in memory, as a [`Source`].

mod admit;
mod store;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tokio::sync::watch;

use self::admit::{Admitted, Catalog};
use self::store::{Change, Store};
use crate::manifests::Manifest;
use crate::{
    Clock, Decoder, Invalid, Kind, Object, ObjectKey, Page, PageRequest, Projection, Query, Reason, Resource, Source,
    SourceError, WatchEvent, WatchStream,
};

/// Stores objects, gives them a UID and versions, and serves lists and watches of them.
///
/// It knows the built-in kinds and those of the CustomResourceDefinitions that it holds. It applies
/// no defaults, checks no schemas and converts no versions. Clones are the same cluster.
#[derive(Clone)]
pub struct MemoryCluster {
    /// Every change to the store wakes the watches.
    store: watch::Sender<Store>,
    clock: Clock,
}

impl MemoryCluster {
    /// An empty cluster. `clock` dates its objects.
    pub fn new(clock: Clock) -> Self {
        Self { store: watch::Sender::new(Store::default()), clock }
    }

    /// Creates the object, or replaces the one of its name. The same content again changes nothing.
    pub fn apply(&self, object: Value) -> Result<Object, Invalid> {
        let Value::Object(body) = object else { return Err(Invalid("an object must be a JSON object".to_owned())) };
        let text = |key: &str| body.get(key).and_then(Value::as_str).unwrap_or_default();
        let kind = Kind::new(text("apiVersion"), text("kind"))?;
        self.change(|store| {
            let resource = store.catalog.resolve(&kind).map_err(|error| Invalid(error.message))?;
            store.catalog.learn(&kind, &body)?;
            store.put(Admitted::new(resource, body, 0)?, &self.clock)
        })
    }

    /// Deletes an object, and says whether there was one.
    pub fn delete(&self, kind: &Kind, key: &ObjectKey) -> bool {
        self.change(|store| store.remove(&store::Address::new(kind, key)))
    }

    /// Makes the cluster hold exactly `manifests`, by adds, updates and deletes.
    ///
    /// After an error nothing has changed. On success it returns notes on what it had to guess.
    pub fn replace_all(&self, manifests: Vec<Manifest>) -> Result<Vec<String>, Invalid> {
        let (mut catalog, mut notes) = (Catalog::default(), Vec::new());
        for Manifest { kind, body, origin } in &manifests {
            catalog.learn(kind, body).map_err(|problem| Invalid(format!("{origin}: {problem}")))?;
        }
        let (mut admitted, mut origins, mut generated_names) = (Vec::new(), BTreeMap::new(), 0);
        for Manifest { kind, body, origin } in manifests {
            let resource = catalog.resolve(&kind).unwrap_or_else(|unknown| {
                let resource = catalog.guess(&kind);
                notes.push(format!("{origin}: reading {kind} as the resource {}, though {unknown}", resource.plural));
                resource
            });
            generated_names +=
                usize::from(body.get("metadata").is_some_and(|metadata| metadata.get("generateName").is_some()));
            let object = Admitted::new(resource, body, generated_names)
                .map_err(|problem| Invalid(format!("{origin}: {problem}")))?;
            if let Some((index, earlier)) = origins.insert(object.address(), (admitted.len(), origin.clone())) {
                notes.push(format!("{origin}: {} {} replaces the one at {earlier}", kind.name(), object.key));
                admitted[index] = None;
            }
            admitted.push(Some(object));
        }
        self.change(|store| {
            store.catalog = catalog;
            let gone: BTreeSet<_> =
                store.addresses().filter(|address| !origins.contains_key(address)).cloned().collect();
            for address in &gone {
                store.remove(address);
            }
            admitted.into_iter().flatten().try_for_each(|object| store.put(object, &self.clock).map(drop))
        })?;
        Ok(notes)
    }

    /// Forgets past changes, as etcd's compaction does. A watch that is behind must then list again.
    pub fn compact(&self) {
        self.change(Store::compact);
    }

    fn change<T>(&self, change: impl FnOnce(&mut Store) -> T) -> T {
        let mut result = None;
        self.store.send_modify(|store| result = Some(change(store)));
        result.expect("send_modify runs its closure")
    }
}

#[async_trait]
impl Source for MemoryCluster {
    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.store.borrow().catalog.resolve(kind)
    }

    // One page holds everything: the objects are in memory already.
    async fn list(&self, query: &Query, _: PageRequest<'_>) -> Result<Page, SourceError> {
        let (store, mut decoder) = (self.store.borrow(), query.decoder());
        let matching = store.objects(&query.resource.kind).filter(|object| selects(query, object));
        let objects = matching.map(|object| project(&mut decoder, object)).collect::<Result<_, _>>()?;
        Ok(Page { objects, version: store.version().to_string(), ..Page::default() })
    }

    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        let version =
            version.parse().map_err(|_| SourceError::new(Reason::Invalid, format!("{version:?} is not a version")))?;
        let cursor = Cursor { store: self.store.subscribe(), query: query.clone(), decoder: query.decoder(), version };
        let batches = stream::try_unfold(cursor, |mut cursor| async move {
            let events = cursor.next_events().await?;
            Ok::<_, SourceError>(events.map(|events| (stream::iter(events).map(Ok), cursor)))
        });
        Ok(batches.try_flatten().take_until(tokio::time::sleep(duration)).boxed())
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        let mut decoder = Decoder::new(Arc::clone(resource), projection.clone());
        self.store
            .borrow()
            .get(&store::Address::new(&resource.kind, key))
            .map(|object| project(&mut decoder, object))
            .transpose()
    }

    fn newest_version(&self) -> Option<String> {
        Some(self.store.borrow().version().to_string())
    }
}

/// A watch's place in the history.
struct Cursor {
    store: watch::Receiver<Store>,
    query: Query,
    decoder: Decoder,
    version: u64,
}

impl Cursor {
    /// Waits for changes, and ends them with a bookmark. `None` once the cluster is dropped.
    async fn next_events(&mut self) -> Result<Option<Vec<WatchEvent>>, SourceError> {
        let version = self.version;
        let Ok(store) = self.store.wait_for(|store| store.version() > version).await else { return Ok(None) };
        let mut events = Vec::new();
        for Change { version, before, after } in store.changes_after(version)? {
            let selected = |object: &&Object| selects(&self.query, object);
            if let Some(object) = after.as_ref().filter(selected) {
                events.push(WatchEvent::Applied(project(&mut self.decoder, object)?));
            } else if let Some(object) = before.as_ref().filter(selected) {
                // An API server sends the last state that matched, at the version of the change.
                let json = store::with_version(object, *version);
                events.push(WatchEvent::Deleted(self.decoder.decode(&json).map_err(undecodable)?));
            }
        }
        self.version = store.version();
        events.push(WatchEvent::Bookmark(self.version.to_string()));
        Ok(Some(events))
    }
}

fn selects(query: &Query, object: &Object) -> bool {
    object.kind().same_objects(&query.resource.kind)
        && query.spans(object.key())
        && query.labels.matches(object)
        && query.fields.matches(object)
}

fn project(decoder: &mut Decoder, object: &Object) -> Result<Object, SourceError> {
    decoder.decode(object.json()).map_err(undecodable)
}

fn undecodable(error: crate::DecodeError) -> SourceError {
    SourceError::new(Reason::Invalid, error.to_string())
}
