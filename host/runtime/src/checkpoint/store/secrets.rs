//! A store in Secrets. It needs the rights to get and patch each by name, and creates one that is missing if it may.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kubehook_cluster::{Action, Kind, Object, ObjectKey, Projection, Reason, Resource, SourceError, Write, Writer};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::interface::{CheckpointStore, HEAD, Slot, Stored};
use super::names::{SECRET_SEGMENTS, SECRET_TYPE, SecretNames};
use crate::checkpoint::error::{CheckpointError, Malformed};
use crate::finalizer::HOST_MANAGER;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Keeps checkpoints in Secrets.
pub struct SecretStore {
    cluster: Arc<dyn Writer>,
    names: SecretNames,
    resource: Arc<Resource>,
    authority: Option<String>,
    /// The UID of each shard's head. A copy of the Secret in another cluster has another.
    head_uids: Mutex<BTreeMap<u32, String>>,
}

#[derive(Deserialize)]
struct Secret {
    #[serde(default, rename = "type")]
    secret_type: String,
    data: Option<SecretData>,
}

#[derive(Deserialize)]
struct SecretData {
    checkpoint: Option<String>,
}

impl SecretStore {
    /// A store in these Secrets of `cluster`. `authority` is the digest of that cluster's certificate authority.
    pub fn new(
        cluster: Arc<dyn Writer>,
        names: SecretNames,
        authority: Option<String>,
    ) -> Result<Self, CheckpointError> {
        let resource = Kind::new("v1", "Secret").ok().and_then(|kind| Resource::built_in(&kind));
        let resource = resource.ok_or_else(|| CheckpointError::Refused("Secret is not a known kind".to_owned()))?;
        Ok(Self { cluster, names, resource: Arc::new(resource), authority, head_uids: Mutex::default() })
    }

    fn note_uid(&self, slot: Slot, secret: Option<&Object>) {
        if let Some(head) = secret.filter(|_| slot.number == HEAD) {
            self.head_uids.lock().insert(slot.shard, head.uid().to_owned());
        }
    }

    fn key(&self, Slot { shard, number }: Slot) -> ObjectKey {
        let name = if number == HEAD { self.names.head(shard) } else { self.names.segment(shard, number) };
        ObjectKey::new(Some(&self.names.namespace), &name)
    }

    /// A Secret that does not exist has the empty version.
    fn write_request(&self, slot: Slot, bytes: Option<&[u8]>, version: &str) -> Write {
        let data = bytes.map(|bytes| BASE64_STANDARD.encode(bytes));
        let action = match (version, data) {
            ("", None) => Action::Create(json!({"type": SECRET_TYPE})),
            ("", Some(data)) => Action::Create(json!({"type": SECRET_TYPE, "data": {"checkpoint": data}})),
            (_, data) => Action::Merge(json!({"data": {"checkpoint": data}})),
        };
        let mut write = Write::new(Arc::clone(&self.resource), self.key(slot), action, HOST_MANAGER);
        write.version = Some(version.to_owned()).filter(|version| !version.is_empty());
        write
    }

    fn content(&self, slot: Slot, secret: &Object) -> Result<Option<Vec<u8>>, CheckpointError> {
        let damaged = || Malformed(format!("{secret} cannot be decoded")).at(self.location(slot.shard));
        let Secret { secret_type, data } = secret.parse().map_err(|_| damaged())?;
        if secret_type != SECRET_TYPE {
            return Err(CheckpointError::Refused(format!(
                "the Secret {} is not a checkpoint, since its type is not {SECRET_TYPE}\n\
                 choose another name with --checkpoint secret:NAME",
                secret.key()
            )));
        }
        data.and_then(|data| data.checkpoint)
            .map(|text| BASE64_STANDARD.decode(text).map_err(|_| damaged()))
            .transpose()
    }

    async fn request<T>(
        &self,
        verb: &str,
        slot: Slot,
        request: impl Future<Output = Result<T, SourceError>>,
    ) -> Result<T, CheckpointError> {
        let silent = |_| SourceError::new(Reason::Silent, format!("no answer came within {REQUEST_TIMEOUT:?}"));
        let result = tokio::time::timeout(REQUEST_TIMEOUT, request).await.map_err(silent).flatten();
        result.map_err(|error| {
            let message = format!("cannot {verb} the checkpoint's Secret {}: {error}", self.key(slot));
            match error.reason {
                Reason::Conflict => CheckpointError::Conflict(self.location(slot.shard)),
                Reason::Denied => CheckpointError::Refused(format!(
                    "{message}\n\
                     the host needs `get` and `patch` on the Secrets {head} and {head}-1 to {head}-{SECRET_SEGMENTS} \
                     in {namespace}, and those must exist\n\
                     apply what `kubehook rbac` prints with the same --lease, or pass --checkpoint none",
                    head = self.names.head(slot.shard),
                    namespace = self.names.namespace,
                )),
                _ => CheckpointError::Unavailable(message),
            }
        })
    }
}

#[async_trait]
impl CheckpointStore for SecretStore {
    fn location(&self, shard: u32) -> String {
        format!("Secret {}", self.key(Slot { shard, number: HEAD }))
    }

    fn segment_slots(&self) -> u32 {
        SECRET_SEGMENTS
    }

    fn secrets(&self) -> Option<&SecretNames> {
        Some(&self.names)
    }

    /// Every Pod reaches its API server at much the same URL, so that is not among the ids.
    fn cluster_ids(&self, shard: u32) -> Vec<String> {
        self.head_uids.lock().get(&shard).into_iter().chain(&self.authority).cloned().collect()
    }

    /// The head and the last segment stand for all the Secrets, since one rule names them all.
    async fn acquire(&self, shard: u32) -> Result<(), CheckpointError> {
        for number in [HEAD, SECRET_SEGMENTS] {
            let slot = Slot { shard, number };
            let version = self.read(slot).await?.version;
            let mut write = self.write_request(slot, None, &version);
            write.dry_run = true;
            write.version = None;
            self.request(write.action.name(), slot, self.cluster.write(&write)).await?;
        }
        Ok(())
    }

    async fn read(&self, slot: Slot) -> Result<Stored, CheckpointError> {
        let key = self.key(slot);
        let whole = Projection::default();
        let secret = self.request("get", slot, self.cluster.get(&self.resource, &key, &whole)).await?;
        self.note_uid(slot, secret.as_ref());
        match secret {
            Some(secret) => Ok(Stored { bytes: self.content(slot, &secret)?, version: secret.version().to_owned() }),
            None => Ok(Stored::default()),
        }
    }

    async fn write(&self, slot: Slot, bytes: Option<Vec<u8>>, version: &str) -> Result<String, CheckpointError> {
        let write = self.write_request(slot, bytes.as_deref(), version);
        let written = self.request(write.action.name(), slot, self.cluster.write(&write)).await?;
        self.note_uid(slot, written.as_ref());
        Ok(written.map(|secret| secret.version().to_owned()).unwrap_or_default())
    }
}
