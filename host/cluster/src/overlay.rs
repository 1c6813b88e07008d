//! Overlays manifests on a cluster, to show what the cluster would hold once they were applied.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use serde_json::Value;
use tracing::warn;

use crate::subresource::{self, SubresourceRead};
use crate::{
    Kind, MemoryCluster, Object, ObjectKey, Page, PageRequest, Projection, Query, Reason, Resource, Source,
    SourceError, WatchStream, Write, Writer,
};

/// The objects of `top`, and those of `base` that have another name. An overlay serves a single evaluation: its
/// watches stay silent, and no write changes `base`.
#[derive(Clone)]
pub struct Overlay {
    top: MemoryCluster,
    base: Arc<dyn Writer>,
    /// Where to list a kind that the user may not list in all namespaces.
    home_namespace: Option<String>,
}

impl Overlay {
    /// Lays `top` over `base`.
    pub fn new(top: MemoryCluster, base: Arc<dyn Writer>) -> Self {
        Self { top, base, home_namespace: None }
    }

    /// Lists a kind in `namespace` alone, if the user may not list it in all namespaces.
    #[must_use]
    pub fn with_home_namespace(self, namespace: Option<String>) -> Self {
        Self { home_namespace: namespace, ..self }
    }

    async fn list_base(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        let is_cluster_wide = query.resource.namespaced && query.namespace.is_none();
        match (self.base.list(query, page).await, &self.home_namespace) {
            (Err(error), Some(namespace)) if error.reason == Reason::Denied && is_cluster_wide => {
                let plural = &query.resource.plural;
                warn!("lookups see the cluster's {plural} in {namespace} only, since you may not list them everywhere");
                self.base.list(&Query { namespace: Some(namespace.clone()), ..query.clone() }, page).await
            }
            (answer, _) => answer,
        }
    }

    fn layer_for(&self, write: &Write) -> &dyn Writer {
        let kind = &write.resource.kind;
        let changes_nothing = write.dry_run || subresource::review(kind).is_some();
        if changes_nothing && !self.top.contains(kind, &write.key) { &*self.base } else { &self.top }
    }

    /// A kind that only the manifests define has no objects in the cluster.
    async fn empty_if_only_in_manifests<T: Default>(
        &self,
        kind: &Kind,
        answer: Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        match answer {
            Err(error) if error.reason == Reason::NotFound && self.top.resolve(kind).await.is_ok() => Ok(T::default()),
            other => other,
        }
    }
}

#[async_trait]
impl Source for Overlay {
    fn may_lack_namespaces(&self) -> bool {
        true
    }

    fn url(&self) -> &str {
        self.base.url()
    }

    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        match self.base.resolve(kind).await {
            Err(error) if error.reason == Reason::NotFound => self.top.resolve(kind).await.or(Err(error)),
            other => other,
        }
    }

    async fn kinds(&self) -> Result<Vec<Resource>, SourceError> {
        self.base.kinds().await
    }

    /// Lists the cluster's objects, and adds all of the manifests' objects to the last page.
    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        let kind = &query.resource.kind;
        let mut page = self.empty_if_only_in_manifests(kind, self.list_base(query, page).await).await?;
        page.objects.retain(|object| !self.top.contains(kind, object.key()));
        if page.next.is_none() {
            page.objects.extend(self.top.list(query, PageRequest { limit: usize::MAX, after: None }).await?.objects);
        }
        Ok(page)
    }

    async fn watch(&self, _: &Query, _: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        Ok(stream::pending().take_until(tokio::time::sleep(duration)).boxed())
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        match self.top.get(resource, key, projection).await? {
            None => {
                self.empty_if_only_in_manifests(&resource.kind, self.base.get(resource, key, projection).await).await
            }
            found => Ok(found),
        }
    }
}

#[async_trait]
impl Writer for Overlay {
    async fn write(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        self.layer_for(write).write(write).await
    }

    async fn submit(&self, write: &Write) -> Result<Value, SourceError> {
        self.layer_for(write).submit(write).await
    }

    async fn read_subresource(&self, read: &SubresourceRead) -> Result<Vec<u8>, SourceError> {
        match self.top.contains(&read.resource.kind, &read.key) {
            true => self.top.read_subresource(read).await,
            false => self.base.read_subresource(read).await,
        }
    }

    fn impersonating(&self, user: &str) -> Arc<dyn Writer> {
        Arc::new(Self { base: self.base.impersonating(user), ..self.clone() })
    }
}
