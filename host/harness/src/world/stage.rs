//! The cluster as the host under test sees it: its writes are noted, and it can be made to fail.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use kubehook_capabilities::reason_word;
use kubehook_cluster::{
    Action, Kind, Object, ObjectKey, Page, PageRequest, Projection, Query, Reason, Resource, Source, SourceError,
    WatchStream, Write, Writer,
};
use kubehook_runtime::HOST_MANAGER;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::format::Refusal;
use crate::run::Journal;

#[derive(Clone)]
pub struct Stage {
    cluster: Arc<dyn Writer>,
    journal: Journal,
    /// Each with its line.
    refusals: Arc<Mutex<VecDeque<(u64, Refusal)>>>,
    connection: Arc<Mutex<Connection>>,
}

/// The life of the watches that start on it: they work, then go silent, and at last expire.
#[derive(Clone, Default)]
struct Connection {
    dropped: CancellationToken,
    replaced: CancellationToken,
}

impl Stage {
    pub fn new(cluster: Arc<dyn Writer>, journal: Journal) -> Self {
        Self { cluster, journal, refusals: Arc::default(), connection: Arc::default() }
    }

    pub fn fail_next_write(&self, line: u64, refusal: Refusal) {
        self.refusals.lock().push_back((line, refusal));
    }

    /// The line of a refusal that no write met.
    pub fn unused(&self) -> Option<u64> {
        self.refusals.lock().front().map(|(line, _)| *line)
    }

    pub fn drop_watches(&self) {
        self.connection.lock().dropped.cancel();
    }

    pub fn restore_watches(&self) {
        std::mem::take(&mut *self.connection.lock()).replaced.cancel();
    }

    fn note(&self, write: &Write, error: Option<&SourceError>) {
        let kind = write.resource.kind.name();
        let object = match write.action.body().and_then(|body| body["metadata"]["generateName"].as_str()) {
            Some(stem) if write.key.name().is_empty() => format!("{kind}/{}{stem}*", write.key),
            _ => format!("{kind}/{}", write.key),
        };
        let (verb, part) = (write.action.name(), if write.status { ", its status" } else { "" });
        let outcome = error.map(|error| format!(", refused: {error}")).unwrap_or_default();
        if *write.manager == *HOST_MANAGER {
            return self.journal.remark(&format!("the host changes the finalizers of {object}{outcome}"));
        }
        let body = match &write.action {
            Action::JsonPatch(operations) => Value::from(operations.clone()),
            other => other.body().cloned().unwrap_or_default(),
        };
        let mut record = json!({"verb": verb, "object": object, "status": write.status, "body": body});
        if let Some(error) = error {
            record["error"] = reason_word(error.reason).into();
        }
        self.journal.write(&format!("{verb} {object}{part}{outcome}"), record);
    }
}

#[async_trait]
impl Writer for Stage {
    async fn write(&self, write: &Write) -> Result<Option<Object>, SourceError> {
        if write.dry_run {
            return self.cluster.write(write).await;
        }
        let refusal = self.refusals.lock().pop_front_if(|_| *write.manager != *HOST_MANAGER);
        let written = match refusal {
            Some((_, refusal)) => Err(refusal.error()),
            None => self.cluster.write(write).await,
        };
        self.note(write, written.as_ref().err());
        written
    }

    // The account that the settings name belongs to another cluster.
    fn impersonating(&self, _: &str) -> Arc<dyn Writer> {
        Arc::new(self.clone())
    }
}

#[async_trait]
impl Source for Stage {
    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        self.cluster.resolve(kind).await
    }

    async fn kinds(&self) -> Result<Vec<Resource>, SourceError> {
        self.cluster.kinds().await
    }

    async fn list(&self, query: &Query, page: PageRequest<'_>) -> Result<Page, SourceError> {
        self.cluster.list(query, page).await
    }

    async fn watch(&self, query: &Query, version: &str, duration: Duration) -> Result<WatchStream, SourceError> {
        let Connection { dropped, replaced } = self.connection.lock().clone();
        let events = self.cluster.watch(query, version, duration).await?.take_until(dropped.clone().cancelled_owned());
        let ending = async move {
            dropped.is_cancelled().then_some(())?;
            replaced.cancelled().await;
            Some(Err(SourceError::new(Reason::Expired, "the test dropped the watch")))
        };
        Ok(events.chain(stream::once(ending).flat_map(stream::iter)).boxed())
    }

    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        projection: &Projection,
    ) -> Result<Option<Object>, SourceError> {
        self.cluster.get(resource, key, projection).await
    }

    fn newest_version(&self) -> Option<String> {
        self.cluster.newest_version().filter(|_| !self.connection.lock().dropped.is_cancelled())
    }
}
