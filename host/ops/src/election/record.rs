//! Reads and writes the Lease object.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubehook_cluster::{Action, Kind, ObjectKey, Projection, Reason, Resource, SourceError, Write, Writer};
use kubehook_runtime::HOST_MANAGER;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LeaseSpec {
    holder_identity: String,
    lease_duration_seconds: u32,
    acquire_time: Option<String>,
    renew_time: Option<String>,
    lease_transitions: i32,
}

impl LeaseSpec {
    pub fn holder(&self) -> Option<&str> {
        Some(self.holder_identity.as_str()).filter(|holder| !holder.is_empty())
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.lease_duration_seconds.into())
    }

    /// The spec that replaces `current` when `identity` acquires or renews the Lease.
    pub fn claim(current: Option<&Self>, identity: &str, duration: Duration) -> Self {
        let (acquire_time, lease_transitions) = match current {
            Some(own) if own.holder_identity == identity => (own.acquire_time.clone(), own.lease_transitions),
            Some(other) => (now(), other.lease_transitions.saturating_add(1)),
            None => (now(), 0),
        };
        Self {
            holder_identity: identity.to_owned(),
            lease_duration_seconds: duration.as_secs().try_into().unwrap_or(u32::MAX),
            acquire_time,
            renew_time: now(),
            lease_transitions,
        }
    }

    /// Whether the last renewal is still valid by this machine's clock. An election does not rely on that.
    pub fn looks_current(&self) -> bool {
        let renewed = self.renew_time.as_deref().and_then(|time| humantime::parse_rfc3339(time).ok());
        renewed.is_some_and(|renewed| renewed + self.duration() > SystemTime::now())
    }

    pub fn released(&self) -> Self {
        Self {
            holder_identity: String::new(),
            lease_duration_seconds: 1,
            acquire_time: now(),
            renew_time: now(),
            ..*self
        }
    }
}

fn now() -> Option<String> {
    Some(humantime::format_rfc3339_micros(SystemTime::now()).to_string())
}

/// A Lease as it was read, with its resourceVersion.
#[derive(Deserialize)]
pub struct LeaseRecord {
    #[serde(skip)]
    version: String,
    #[serde(default)]
    pub spec: LeaseSpec,
}

/// The Lease that candidates compete for, like client-go's `LeaseLock`.
pub struct LeaseLock {
    pub cluster: Arc<dyn Writer>,
    pub resource: Arc<Resource>,
    pub key: ObjectKey,
}

impl LeaseLock {
    pub fn new(cluster: Arc<dyn Writer>, key: ObjectKey) -> Result<Self, SourceError> {
        let kind = Kind::new("coordination.k8s.io/v1", "Lease").ok();
        let resource = kind.as_ref().and_then(Resource::built_in);
        let resource = resource.ok_or_else(|| SourceError::new(Reason::NotFound, "Lease is not a built-in kind"))?;
        Ok(Self { cluster, resource: Arc::new(resource), key })
    }

    pub async fn read(&self) -> Result<Option<LeaseRecord>, SourceError> {
        let Some(lease) = self.cluster.get(&self.resource, &self.key, &Projection::default()).await? else {
            return Ok(None);
        };
        let record = lease.parse().map_err(|error| SourceError::new(Reason::Invalid, error.to_string()))?;
        Ok(Some(LeaseRecord { version: lease.version().to_owned(), ..record }))
    }

    /// Fails with a conflict if the Lease has changed since `current` was read. `None` creates the Lease.
    pub async fn write(&self, current: Option<&LeaseRecord>, spec: &LeaseSpec) -> Result<(), SourceError> {
        let action = if current.is_some() { Action::Merge } else { Action::Create };
        let mut write =
            Write::new(Arc::clone(&self.resource), self.key.clone(), action(json!({"spec": spec})), HOST_MANAGER);
        write.version = current.map(|record| record.version.clone());
        self.cluster.write(&write).await.map(drop)
    }
}
