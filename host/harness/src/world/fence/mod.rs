//! One test's part of a real cluster.
//!
//! Its namespaces have a prefix there, which neither the test nor the plugin sees. They see only the
//! objects that they wrote, as in memory, and can change nothing else.

mod names;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use kubehook_cluster::{
    Action, ApiServer, Kind, Object, ObjectKey, Page, PageRequest, Projection, Query, Reason, Resource, Source,
    SourceError, WatchEvent, WatchStream, Write, Writer,
};
use parking_lot::Mutex;
use serde_json::json;

use self::names::Prefix;
use super::TEST_MANAGER;

/// For a CustomResourceDefinition to be served, or to go.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Fence {
    server: ApiServer,
    prefix: Prefix,
    own: Arc<Mutex<Own>>,
}

/// What the test and the plugin have written, by its name on the cluster.
#[derive(Default)]
struct Own {
    objects: BTreeMap<(String, String, ObjectKey), Arc<Resource>>,
    /// Each `generateName`, since a watch may report an object before its create has returned.
    stems: Vec<(Kind, ObjectKey)>,
}

impl Own {
    fn add(&mut self, resource: &Arc<Resource>, key: &ObjectKey) {
        self.objects.insert(address(&resource.kind, key), Arc::clone(resource));
    }

    fn has(&self, kind: &Kind, key: &ObjectKey) -> bool {
        let is_stem = |(of, stem): &(Kind, ObjectKey)| {
            of.same_objects(kind) && stem.namespace() == key.namespace() && key.name().starts_with(stem.name())
        };
        self.objects.contains_key(&address(kind, key)) || self.stems.iter().any(is_stem)
    }
}

fn address(kind: &Kind, key: &ObjectKey) -> (String, String, ObjectKey) {
    (kind.group().to_owned(), kind.name().to_owned(), key.clone())
}

impl Fence {
    pub fn new(server: ApiServer) -> Self {
        Self { server, prefix: Prefix::random(), own: Arc::default() }
    }

    /// Deletes all that was written. After an error it goes on, and returns the first.
    pub async fn clear(&self) -> Result<(), String> {
        let mut objects: Vec<_> = std::mem::take(&mut self.own.lock().objects).into_iter().collect();
        objects.sort_by_key(|(_, resource)| (resource.kind.is_definition(), !resource.namespaced));
        let mut result = Ok(());
        for ((_, kind, key), resource) in objects {
            match self.remove(&resource, &key).await {
                Err(error) if error.reason != Reason::NotFound => {
                    result = result.and(Err(format!("cannot remove {kind}/{key} from the cluster: {error}")));
                }
                _ => {}
            }
        }
        result
    }

    async fn remove(&self, resource: &Arc<Resource>, key: &ObjectKey) -> Result<(), SourceError> {
        let write = |action| Write::new(Arc::clone(resource), key.clone(), action, TEST_MANAGER);
        self.server.write(&write(Action::Delete { orphan: false })).await?;
        if resource.kind.is_definition() {
            // The next test may define the same kind.
            return until(|| async {
                Ok(self.server.get(resource, key, &Projection::metadata_only()).await?.is_none())
            })
            .await;
        }
        // Whoever would have released them has stopped.
        self.server.write(&write(Action::Merge(json!({"metadata": {"finalizers": null}})))).await.map(drop)
    }

    /// A definition that the cluster has already is used as it is, and stays.
    async fn define(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        let (resource, key) = (&write.resource, &write.key);
        let existing = self.server.get(resource, key, &Projection::default()).await?;
        if existing.is_some() && !self.own.lock().has(&resource.kind, key) {
            return Ok(existing);
        }
        self.own.lock().add(resource, key);
        let written = self.server.write(write).await?;
        let spec = write.action.body().map(|body| body["spec"].clone()).unwrap_or_default();
        let text = |pointer| spec.pointer(pointer).and_then(serde_json::Value::as_str).unwrap_or_default();
        if let Ok(kind) = Kind::new(&format!("{}/{}", text("/group"), text("/versions/0/name")), text("/names/kind")) {
            until(|| async { Ok(self.server.resolve(&kind).await.is_ok()) }).await?;
        }
        Ok(written)
    }

    async fn send(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        let Write { resource, key, action, .. } = write;
        let is_from_test = *write.manager == *TEST_MANAGER;
        if resource.kind.is_definition() && is_from_test && matches!(action, Action::Apply { .. }) {
            return self.define(write).await;
        }
        if !resource.namespaced && !resource.kind.is_namespace() && !self.own.lock().has(&resource.kind, key) {
            return Err(SourceError::new(
                Reason::Denied,
                "on a real cluster, a test writes only within its namespaces",
            ));
        }
        match action.body().and_then(|body| body["metadata"]["generateName"].as_str()) {
            Some(stem) if key.name().is_empty() => {
                self.own.lock().stems.push((resource.kind.clone(), ObjectKey::new(key.namespace(), stem)));
            }
            _ if matches!(action, Action::Create(_) | Action::Apply { .. }) => self.own.lock().add(resource, key),
            _ => {}
        }
        let written = self.server.write(write).await?;
        if let Some(object) = written.as_ref().filter(|_| !write.dry_run) {
            self.own.lock().add(resource, object.key());
            if resource.kind.is_namespace() && is_from_test {
                self.admit_pods(object.key().name()).await;
            }
        }
        Ok(written)
    }

    /// A Pod is refused until its account exists, and the controller that makes the default one may be slow.
    async fn admit_pods(&self, namespace: &str) {
        let Some(accounts) = Kind::new("v1", "ServiceAccount").ok().as_ref().and_then(Resource::built_in) else {
            return;
        };
        let key = ObjectKey::new(Some(namespace), "default");
        self.server.write(&Write::new(Arc::new(accounts), key, Action::Create(json!({})), TEST_MANAGER)).await.ok();
    }

    /// The object as the test knows it, unless it is someone else's.
    fn show(&self, object: &Object) -> Result<Option<Object>, SourceError> {
        let is_own = self.own.lock().has(object.kind(), object.key());
        is_own.then(|| self.prefix.object_inside(object)).transpose()
    }

    /// The query for the server, and the one that is left to apply here.
    fn split(&self, query: &Query) -> (Query, Option<Query>) {
        let outside = self.prefix.query_outside(query);
        let is_whole = (&outside.labels, &outside.fields) == (&query.labels, &query.fields);
        (outside, (!is_whole).then(|| query.clone()))
    }

    fn relay(&self, event: WatchEvent, filter: Option<&Query>) -> Result<WatchEvent, SourceError> {
        let (WatchEvent::Applied(object) | WatchEvent::Deleted(object)) = &event else { return Ok(event) };
        let is_there =
            |shown: &Object| matches!(event, WatchEvent::Applied(_)) && filter.is_none_or(|query| query.selects(shown));
        Ok(match self.show(object)? {
            Some(shown) if is_there(&shown) => WatchEvent::Applied(shown),
            Some(shown) => WatchEvent::Deleted(shown),
            None => WatchEvent::Bookmark(object.version().to_owned()),
        })
    }
}

async fn until<Asked: Future<Output = Result<bool, SourceError>>>(
    is_done: impl Fn() -> Asked,
) -> Result<(), SourceError> {
    let waiting = async {
        while !is_done().await? {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    };
    let late = |_| SourceError::new(Reason::Silent, format!("the cluster did not act on it within {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, waiting).await.map_err(late)?
}

#[async_trait]
impl Writer for Fence {
    async fn write(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        let written =
            self.send(&self.prefix.write_outside(write)).await.map_err(|error| self.prefix.error_inside(error))?;
        written.map(|object| self.prefix.object_inside(&object)).transpose()
    }

    fn impersonating(&self, _: &str) -> Arc<dyn Writer> {
        Arc::new(self.clone())
    }
}

#[async_trait]
impl Source for Fence {
    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        match Resource::built_in(kind) {
            Some(resource) => Ok(Arc::new(resource)),
            None => self.server.resolve(kind).await,
        }
    }

    async fn kinds(&self) -> Result<Vec<Resource>, SourceError> {
        self.server.kinds().await
    }

    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        let (outside, filter) = self.split(query);
        let page = self.server.list(&outside, page).await.map_err(|error| self.prefix.error_inside(error))?;
        let mut objects: Vec<_> =
            page.objects.iter().filter_map(|object| self.show(object).transpose()).collect::<Result<_, _>>()?;
        objects.retain(|object| filter.as_ref().is_none_or(|query| query.selects(object)));
        Ok(Page { objects, unreadable: Vec::new(), ..page })
    }

    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        let (fence, (outside, filter)) = (self.clone(), self.split(query));
        let events = self.server.watch(&outside, version, duration).await?;
        Ok(events.and_then(move |event| std::future::ready(fence.relay(event, filter.as_ref()))).boxed())
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        let found = self.server.get(resource, &self.prefix.key_outside(&resource.kind, key), projection).await;
        found.map_err(|error| self.prefix.error_inside(error))?.map_or(Ok(None), |object| self.show(&object))
    }
}
