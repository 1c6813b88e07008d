//! Fencing: requests to the cluster and over HTTP are made only during a term.
//!
//! The fence checks the clock and then sends. A freeze between the two goes unnoticed, and so does a suspended machine
//! whose monotonic clock stands still. Only a `resourceVersion` precondition stops such a late write.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use kubehook_capabilities::http::Transport;
use kubehook_cluster::subresource::SubresourceRead;
use kubehook_cluster::{
    Kind, Object, ObjectKey, Page, PageRequest, Projection, Query, Reason, Resource, Source, SourceError, WatchStream,
    Write, Writer,
};
use serde_json::Value;

use super::Leadership;

const NOT_LEADER: &str = "this host is no longer the leader";

struct Fenced<T: ?Sized> {
    leadership: Leadership,
    inner: Arc<T>,
}

impl Leadership {
    pub(crate) fn fence_cluster(&self, inner: Arc<dyn Writer>) -> Arc<dyn Writer> {
        Arc::new(Fenced { leadership: self.clone(), inner })
    }

    pub(crate) fn fence_http(&self, inner: Arc<dyn Transport>) -> Arc<dyn Transport> {
        Arc::new(Fenced { leadership: self.clone(), inner })
    }
}

impl Fenced<dyn Writer> {
    async fn during_term<T>(&self, request: impl Future<Output = Result<T, SourceError>>) -> Result<T, SourceError> {
        self.leadership.during_term(request).await.ok_or_else(|| SourceError::new(Reason::Unavailable, NOT_LEADER))?
    }
}

// A method that is left to its default would answer for the trait, and not for the cluster.
#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Source for Fenced<dyn Writer> {
    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.during_term(self.inner.resolve(kind)).await
    }

    async fn kinds(&self) -> Result<Vec<Resource>, SourceError> {
        self.during_term(self.inner.kinds()).await
    }

    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        self.during_term(self.inner.list(query, page)).await
    }

    async fn list_each(
        &self,
        query: &Query,
        page: PageRequest<'_>,
        on_object: &mut (dyn FnMut(Object) + Send),
    ) -> Result<Page, SourceError> {
        self.during_term(self.inner.list_each(query, page, on_object)).await
    }

    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        self.during_term(self.inner.watch(query, version, duration)).await
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        self.during_term(self.inner.get(resource, key, projection)).await
    }

    fn url(&self) -> &str {
        self.inner.url()
    }

    fn authentication_error(&self) -> Option<String> {
        self.inner.authentication_error()
    }

    fn may_lack_namespaces(&self) -> bool {
        self.inner.may_lack_namespaces()
    }

    fn newest_version(&self) -> Option<String> {
        self.inner.newest_version()
    }
}

#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Writer for Fenced<dyn Writer> {
    async fn write(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        self.during_term(self.inner.write(write)).await
    }

    async fn submit(&self, write: &Write) -> Result<Value, SourceError> {
        self.during_term(self.inner.submit(write)).await
    }

    async fn read_subresource(&self, read: &SubresourceRead) -> Result<Vec<u8>, SourceError> {
        self.during_term(self.inner.read_subresource(read)).await
    }

    fn impersonating(&self, user: &str) -> Arc<dyn Writer> {
        self.leadership.fence_cluster(self.inner.impersonating(user))
    }
}

#[async_trait]
impl Transport for Fenced<dyn Transport> {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        self.leadership.during_term(self.inner.send(request)).await.ok_or_else(|| NOT_LEADER.to_owned())?
    }
}

#[cfg(test)]
mod tests {
    use kubehook_cluster::{Clock, MemoryCluster};
    use serde_json::json;
    use tokio::time::Instant;

    use super::*;
    use crate::leadership::LeadershipSender;

    #[tokio::test(start_paused = true)]
    async fn a_fenced_cluster_answers_as_the_cluster_does_but_makes_requests_only_during_a_term() {
        let cluster = MemoryCluster::new(Clock::system());
        cluster.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})).unwrap();
        let sender = LeadershipSender::default();
        let fenced = sender.leadership().fence_cluster(Arc::new(cluster.clone()));
        assert_eq!(fenced.kinds().await.unwrap_err().message, NOT_LEADER);

        sender.grant(Instant::now() + Duration::from_secs(10));
        assert_eq!(fenced.kinds().await.unwrap(), cluster.kinds().await.unwrap());
        assert!(cluster.newest_version().is_some());
        assert_eq!(fenced.newest_version(), cluster.newest_version());
    }
}
