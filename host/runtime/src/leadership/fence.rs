//! The ways out of the host, open only during a term.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use kubehook_capabilities::http::Transport;
use kubehook_cluster::{
    Kind, Object, ObjectKey, Page, PageRequest, Projection, Query, Reason, Resource, Source, SourceError, WatchStream,
    Write, Writer,
};

use super::Leadership;

const DEPOSED: &str = "this host is no longer the leader";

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
    async fn ask<T>(&self, request: impl Future<Output = Result<T, SourceError>>) -> Result<T, SourceError> {
        self.leadership.during_term(request).await.ok_or_else(|| SourceError::new(Reason::Unavailable, DEPOSED))?
    }
}

#[async_trait]
impl Source for Fenced<dyn Writer> {
    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.ask(self.inner.resolve(kind)).await
    }

    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        self.ask(self.inner.list(query, page)).await
    }

    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        self.ask(self.inner.watch(query, version, duration)).await
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        self.ask(self.inner.get(resource, key, projection)).await
    }
}

#[async_trait]
impl Writer for Fenced<dyn Writer> {
    async fn write(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        self.ask(self.inner.write(write)).await
    }

    fn impersonating(&self, user: &str) -> Arc<dyn Writer> {
        self.leadership.fence_cluster(self.inner.impersonating(user))
    }
}

#[async_trait]
impl Transport for Fenced<dyn Transport> {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        self.leadership.during_term(self.inner.send(request)).await.ok_or_else(|| DEPOSED.to_owned())?
    }
}
