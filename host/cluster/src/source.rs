//! The interface through which informers read a cluster.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;

use crate::{Decoder, FieldSelector, Kind, LabelSelector, Object, ObjectKey, Projection, Resource, Shard, nearest};

/// Something that lists and watches objects as an API server does.
///
/// An implementation repeats a request only after a short `Retry-After` or with new credentials. Other retries, backoff
/// and deadlines are the caller's.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    /// Finds the resource that serves `kind`.
    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError>;

    /// Every kind that can be listed and watched, each in one version, sorted.
    async fn kinds(&self) -> Result<Vec<Resource>, SourceError> {
        Err(SourceError::new(Reason::Invalid, "this source cannot list its kinds"))
    }

    /// One page of the objects that match `query`. All pages of a list show the same moment.
    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError>;

    /// Like [`list`](Self::list), but each object goes to `on_object` as soon as it is read, and the page has none.
    async fn list_each(
        &self,
        query: &Query,
        page: PageRequest<'_>,
        on_object: &mut (dyn FnMut(Object) + Send),
    ) -> Result<Page, SourceError> {
        let mut page = self.list(query, page).await?;
        page.objects.drain(..).for_each(on_object);
        Ok(page)
    }

    /// The changes after `version`. The stream should end by itself after about `duration`.
    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError>;

    /// The current state of one object, or `None` if there is none of that name.
    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError>;

    /// The cluster's URL, with no credentials. The default is the URL at which a Pod reaches its own API server.
    fn url(&self) -> &str {
        "https://kubernetes.default.svc"
    }

    /// Why the source cannot authenticate now, if it cannot.
    fn authentication_error(&self) -> Option<String> {
        None
    }

    /// Whether an object can be in a namespace that has no Namespace, as among manifests.
    fn may_lack_namespaces(&self) -> bool {
        false
    }

    /// The version of the newest change, if the source knows it and every watch will report it.
    fn newest_version(&self) -> Option<String> {
        None
    }
}

/// Selects the objects to list and watch. Equal queries can share one informer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    /// The resource to read.
    pub resource: Arc<Resource>,
    /// One namespace, or `None` for all.
    pub namespace: Option<String>,
    /// Only objects with these labels.
    pub labels: LabelSelector,
    /// Only objects with these fields.
    pub fields: FieldSelector,
    /// How much of each object to keep.
    pub projection: Projection,
    /// Only the namespaces of this shard. An API server cannot select by that, so an informer drops the others.
    pub shard: Option<Shard>,
}

impl Query {
    /// Every object of `resource`, in every namespace.
    pub fn all(resource: Arc<Resource>) -> Self {
        Self {
            resource,
            namespace: None,
            labels: LabelSelector::default(),
            fields: FieldSelector::default(),
            projection: Projection::default(),
            shard: None,
        }
    }

    /// Whether `key` is in a namespace that this query reads.
    pub fn spans(&self, key: &ObjectKey) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| key.namespace() == Some(namespace))
            && self.shard.is_none_or(|shard| shard.caches(key))
    }

    /// Whether `object` belongs to this query. For a field selector it must have the selected fields.
    pub fn selects(&self, object: &Object) -> bool {
        object.kind().same_objects(&self.resource.kind)
            && self.spans(object.key())
            && self.labels.matches(object)
            && self.fields.matches(object)
    }

    /// A decoder for this query's objects.
    pub fn decoder(&self) -> Decoder {
        Decoder::new(Arc::clone(&self.resource), self.projection.clone())
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.resource.plural)?;
        let group = self.resource.kind.group();
        if !group.is_empty() {
            write!(f, ".{group}")?;
        }
        if let Some(namespace) = &self.namespace {
            write!(f, " in {namespace}")?;
        }
        if let Some(shard) = self.shard {
            write!(f, " of shard {shard}")?;
        }
        if !self.labels.is_empty() {
            write!(f, " with labels {}", self.labels)?;
        }
        if !self.fields.is_empty() {
            write!(f, " with fields {}", self.fields)?;
        }
        Ok(())
    }
}

/// Which page of a list to fetch.
#[derive(Clone, Copy, Debug)]
pub struct PageRequest<'a> {
    /// The most objects to return.
    pub limit: usize,
    /// The previous page's [`Page::next`]; `None` starts a list.
    pub after: Option<&'a str>,
}

/// Part of a list.
#[derive(Debug, Default)]
pub struct Page {
    /// The objects on this page.
    pub objects: Vec<Object>,
    /// Objects that exist but could not be read. They are not deleted.
    pub unreadable: Vec<ObjectKey>,
    /// The version to watch from.
    pub version: String,
    /// The token for the next page; `None` on the last.
    pub next: Option<String>,
}

/// One step of a watch.
#[derive(Clone, Debug)]
pub enum WatchEvent {
    /// The object was created or changed, or came to match the query.
    Applied(Object),
    /// The object was deleted, or stopped matching the query.
    Deleted(Object),
    /// Nothing that matches has changed up to this version.
    Bookmark(String),
}

impl WatchEvent {
    /// The version that a watch has reached with this event.
    pub fn version(&self) -> &str {
        match self {
            Self::Applied(object) | Self::Deleted(object) => object.version(),
            Self::Bookmark(version) => version,
        }
    }
}

/// The events of a watch. The stream yields nothing after an error.
pub type WatchStream = BoxStream<'static, Result<WatchEvent, SourceError>>;

/// A request that a source could not serve.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SourceError {
    /// The class of the error, for a program to act on.
    pub reason: Reason,
    /// A description of the error, for a person.
    pub message: String,
    /// How long the server asked the client to wait before a retry.
    pub retry_after: Option<Duration>,
}

/// The class of a [`SourceError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The version or page token is too old; only a new list helps.
    Expired,
    /// The kind is not installed, or the object of a write does not exist.
    NotFound,
    /// The object exists already, has changed since it was read, or has another field manager.
    Conflict,
    /// There are no credentials now, or the server does not accept them.
    Unauthenticated,
    /// The user lacks the right, or admission refused the request.
    Denied,
    /// The request itself is wrong.
    Invalid,
    /// The connection could not be made, or broke.
    Unreachable,
    /// The server is there, but cannot answer now.
    Unavailable,
    /// The connection stayed open, and nothing came.
    Silent,
}

impl SourceError {
    /// A longer `Retry-After` is assumed to be a mistake, and is cut to this.
    pub const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);

    /// An error with no `retry_after`.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), retry_after: None }
    }

    /// The error for a `kind` that is not among the kinds that its `apiVersion` serves.
    pub(crate) fn unknown_kind<'a>(kind: &Kind, served: impl IntoIterator<Item = &'a str>) -> Self {
        let hint = nearest(kind.name(), served).map_or_else(
            || "check the spelling, or install its CustomResourceDefinition".to_owned(),
            |other| format!("did you mean {other}?"),
        );
        Self::new(
            Reason::NotFound,
            format!("the cluster has no kind {} in {}; {hint}", kind.name(), kind.api_version()),
        )
    }
}
