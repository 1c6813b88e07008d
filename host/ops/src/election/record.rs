//! Reads and writes the Lease object.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubehook_cluster::{Action, Kind, ObjectKey, Projection, Reason, Resource, SourceError, Write, Writer};
use kubehook_runtime::HOST_MANAGER;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use super::holder::{HOLDER_ANNOTATION, Holder};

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

    pub fn renewed(&self) -> Self {
        Self { renew_time: now(), ..self.clone() }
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
    #[serde(skip)]
    holder: Option<Holder>,
    #[serde(default)]
    pub spec: LeaseSpec,
}

impl LeaseRecord {
    /// What the current holder has said about itself.
    pub fn holder(&self) -> Option<Holder> {
        self.holder.clone().filter(|holder| self.spec.holder() == Some(&holder.identity))
    }
}

/// A Lease as it was last read, and when this candidate first saw it in that state.
///
/// If the Lease is deleted, its holder may not know yet. So the last observed state still has to expire.
#[derive(Default)]
pub struct Observed(Option<(LeaseSpec, Instant)>);

impl Observed {
    pub fn update(&mut self, spec: &LeaseSpec) {
        if self.0.as_ref().is_none_or(|(known, _)| known != spec) {
            self.0 = Some((spec.clone(), Instant::now()));
        }
    }

    /// When the Lease expires, if anyone but `identity` holds it.
    pub fn held_by_other_until(&self, identity: &str) -> Option<Instant> {
        let (spec, _) = self.0.as_ref()?;
        self.free_since()
            .filter(|free| spec.holder().is_some_and(|holder| holder != identity) && *free > Instant::now())
    }

    /// When the Lease was seen to be released, or expires. `None` if it has never been seen.
    pub fn free_since(&self) -> Option<Instant> {
        let (spec, since) = self.0.as_ref()?;
        Some(if spec.holder().is_some() { *since + spec.duration() } else { *since })
    }

    pub fn is_held_by(&self, identity: &str) -> bool {
        self.0.as_ref().is_some_and(|(spec, _)| spec.holder() == Some(identity))
    }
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
        let holder = lease.annotation(HOLDER_ANNOTATION).and_then(|text| serde_json::from_str(&text).ok());
        Ok(Some(LeaseRecord { version: lease.version().to_owned(), holder, ..record }))
    }

    /// Fails with a conflict if the Lease has changed since `current` was read. `None` creates the Lease.
    pub async fn write(
        &self,
        current: Option<&LeaseRecord>,
        spec: &LeaseSpec,
        holder: Option<&Holder>,
    ) -> Result<(), SourceError> {
        let annotation = holder.map(|holder| json!(holder).to_string());
        let body = json!({"metadata": {"annotations": {HOLDER_ANNOTATION: annotation}}, "spec": spec});
        let action = if current.is_some() { Action::Merge } else { Action::Create };
        let mut write = Write::new(Arc::clone(&self.resource), self.key.clone(), action(body), HOST_MANAGER);
        write.version = current.map(|record| record.version.clone());
        self.cluster.write(&write).await.map(drop)
    }
}
