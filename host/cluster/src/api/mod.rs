//! A real API server as a [`Source`].
//!
//! Bodies are read as bytes, because kube's typed list and watch parse every object, and fail a whole list over one.

mod apply_body;
mod client;
mod connect;
mod discovery;
mod exchange;
pub(crate) mod page;
mod resource_names;
pub(crate) mod wire;
mod write;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use connect::{ConnectError, ConnectOptions};

use self::client::Client;
use self::exchange::{DEFAULT_PATIENCE, Exchange, Feedback, within};
use self::page::PageReader;
use crate::{
    Decoder, Kind, MAX_OBJECT_BYTES, Object, ObjectKey, Page, PageRequest, Projection, Query, Reason, Resource, Source,
    SourceError, WatchStream, bounded,
};

const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// The longest discovery document or error. Those are read into trees, which take far more memory than their text.
const MAX_DOCUMENT_BYTES: usize = 4 << 20;
/// The limit on each discovery request, so that an aggregated API that hangs does not block the other kinds.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(15);

/// A connection to a Kubernetes API server.
#[derive(Clone)]
pub struct ApiServer {
    client: Arc<Client>,
    feedback: Arc<Feedback>,
    impersonated: Option<String>,
    /// How long a request waits out the server's `Retry-After`, before it fails with the rest of that time.
    patience: Duration,
}

impl ApiServer {
    fn new(client: Arc<Client>) -> Self {
        Self { client, feedback: Arc::default(), impersonated: None, patience: DEFAULT_PATIENCE }
    }

    /// The same connection, whose requests wait for as long as a busy server asks. It is for callers with no retries.
    #[must_use]
    pub fn patient(&self) -> Self {
        Self { patience: SourceError::MAX_RETRY_AFTER, ..self.clone() }
    }

    /// The name of the kubeconfig context, or `in-cluster`.
    pub fn context(&self) -> &str {
        &self.client.profile().context
    }

    /// The SHA-256 digest of the certificate authority that the server is verified with, if one is configured.
    pub fn authority(&self) -> Option<String> {
        self.client.authority()
    }

    /// The context's namespace, or with no kubeconfig the Pod's, or else `default`.
    pub fn default_namespace(&self) -> &str {
        &self.client.profile().namespace
    }

    async fn open(&self, exchange: Exchange<'_>) -> Result<Body, SourceError> {
        let (head, body) = self.exchange(exchange).await?;
        if head.status.is_success() {
            Ok(body)
        } else {
            Err(wire::response_error(&head, &self.read(&head, body).await?))
        }
    }

    /// Reads an object or an error. An error that is too long is cut, so that its status still counts.
    async fn read(&self, head: &http::response::Parts, body: Body) -> Result<Vec<u8>, SourceError> {
        if head.status.is_success() {
            self.read_whole(body, MAX_OBJECT_BYTES).await
        } else {
            self.read_until_past(body, MAX_DOCUMENT_BYTES).await
        }
    }

    async fn read_whole(&self, body: Body, limit: usize) -> Result<Vec<u8>, SourceError> {
        let bytes = self.read_until_past(body, limit).await?;
        bounded::check_size(bytes.len() as u64, limit as u64).map_err(wire::bad_response)?;
        Ok(bytes)
    }

    /// Reads to the end, or to the first chunk that is past `limit`.
    async fn read_until_past(&self, body: Body, limit: usize) -> Result<Vec<u8>, SourceError> {
        let mut chunks = body.into_data_stream();
        let mut bytes = Vec::new();
        while bytes.len() <= limit
            && let Some(chunk) = chunks.try_next().await.map_err(|error| self.client.unreachable(&error))?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    async fn fetch_discovery(&self, path: &str) -> Result<Vec<u8>, SourceError> {
        let body = self.open(Exchange { timeout: Some(DISCOVERY_TIMEOUT), ..Exchange::get(None, path, JSON) }).await?;
        within(DISCOVERY_TIMEOUT, self.read_whole(body, MAX_DOCUMENT_BYTES)).await
    }
}

#[async_trait]
impl Source for ApiServer {
    fn url(&self) -> &str {
        self.client.url()
    }

    fn authentication_error(&self) -> Option<String> {
        let slow = self.client.is_renewal_slow().then(|| "the credential command has not ended yet".to_owned());
        slow.or_else(|| self.feedback.authentication_error.lock().clone())
    }

    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.discover(kind).await.map(Arc::new)
    }

    async fn kinds(&self) -> Result<Vec<Resource>, SourceError> {
        self.discover_all().await
    }

    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        let mut objects = Vec::new();
        let page = self.list_each(query, page, &mut |object| objects.push(object)).await?;
        Ok(Page { objects, ..page })
    }

    async fn list_each(
        &self,
        query: &Query,
        page: PageRequest<'_>,
        on_object: &mut (dyn FnMut(Object) + Send),
    ) -> Result<Page, SourceError> {
        let path =
            query_path(query, &[("limit", &page.limit.to_string()), ("continue", page.after.unwrap_or_default())])?;
        let accept = if query.projection.is_metadata_only() { METADATA_LIST } else { JSON };
        let body = self.open(Exchange::get(Some(&query.resource), &path, accept)).await?;
        let mut chunks = body.into_data_stream();
        let mut reader = PageReader::new(query);
        while let Some(chunk) = chunks.try_next().await.map_err(|error| self.client.unreachable(&error))? {
            reader.feed(&chunk)?;
            reader.drain().for_each(&mut *on_object);
        }
        let mut answer = reader.finish()?;
        answer.objects.drain(..).for_each(on_object);
        if answer.next.is_some() && answer.next.as_deref() == page.after {
            return Err(wire::bad_response("a page of a list names itself as the next, so the list would never end"));
        }
        Ok(answer)
    }

    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        let seconds = duration.as_secs().max(1).to_string();
        let parameters = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds),
        ];
        let accept = if query.projection.is_metadata_only() { METADATA } else { JSON };
        let body = self.open(Exchange::get(Some(&query.resource), &query_path(query, &parameters)?, accept)).await?;
        let client = Arc::clone(&self.client);
        let mut reader = wire::WatchReader::new(query);
        let batches = body.into_data_stream().map_err(move |error| client.unreachable(&error));
        Ok(batches.map_ok(move |chunk| futures::stream::iter(reader.feed(&chunk))).try_flatten().boxed())
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        let path = format!("{}/{}", collection_path(resource, key.namespace())?, segment(key.name())?);
        let accept = if projection.is_metadata_only() { METADATA } else { JSON };
        match self.open(Exchange::get(Some(resource), &path, accept)).await {
            Ok(body) => {
                let body = self.read_whole(body, MAX_OBJECT_BYTES).await?;
                let mut decoder = Decoder::new(Arc::clone(resource), projection.clone());
                decoder.decode(&wire::text(&body)).map(Some).map_err(wire::bad_response)
            }
            Err(error) if error.reason == Reason::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn group_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

fn collection_path(resource: &Resource, namespace: Option<&str>) -> Result<String, SourceError> {
    let group = group_path(resource.kind.api_version());
    let plural = segment(&resource.plural)?;
    Ok(match namespace {
        Some(namespace) => format!("{group}/namespaces/{}/{plural}", segment(namespace)?),
        None => format!("{group}/{plural}"),
    })
}

fn query_path(query: &Query, parameters: &[(&str, &str)]) -> Result<String, SourceError> {
    let labels = query.labels.to_string();
    let fields = query.fields.to_string();
    let selectors = [("labelSelector", labels.as_str()), ("fieldSelector", fields.as_str())];
    let given = parameters.iter().chain(&selectors).filter(|(_, value)| !value.is_empty());
    let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    Ok(format!("{}?{encoded}", collection_path(&query.resource, query.namespace.as_deref())?))
}

fn segment(name: &str) -> Result<String, SourceError> {
    if matches!(name, "" | "." | "..") || name.contains('/') {
        return Err(SourceError::new(Reason::Invalid, format!("{name:?} cannot be a name")));
    }
    Ok(utf8_percent_encode(name, ESCAPED_IN_PATH).to_string())
}
