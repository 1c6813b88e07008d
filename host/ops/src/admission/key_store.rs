//! The Secret in which replicas share their keys. It needs the rights to get and patch that Secret by name.
//!
//! The Secret is `LEASE-admission`. Its key `keys.json` has `format: 1`, and the identities `current`, `next` and
//! `previous`.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_cluster::{Action, Object, ObjectKey, Projection, Reason, SourceError, Write, Writer};
use kubehook_runtime::HOST_MANAGER;
use serde_json::{Value, json};

use super::configuration::{built_in, in_context};
use super::keys::{FORMAT, Keys};

pub const SECRET_TYPE: &str = "kubehook.io/admission";
const DATA_KEY: &str = "keys.json";

pub struct KeyStore {
    pub cluster: Arc<dyn Writer>,
    pub secret: ObjectKey,
}

/// The Secret as it was read.
pub struct StoredKeys {
    /// `None` if the Secret is missing, empty or damaged.
    pub keys: Option<Keys>,
    version: Option<String>,
}

impl KeyStore {
    pub async fn read(&self) -> Result<StoredKeys, SourceError> {
        let secret = self.cluster.get(&built_in("v1", "Secret")?, &self.secret, &Projection::default()).await;
        let secret = secret.map_err(in_context(format!("cannot get the Secret {}", self.secret)))?;
        let keys = secret.as_ref().map(keys_in).transpose()?.flatten();
        Ok(StoredKeys { keys, version: secret.map(|secret| secret.version().to_owned()) })
    }

    /// Fails as a conflict if another replica has written since `read`.
    pub async fn write(&self, keys: &Keys, read: &StoredKeys) -> Result<(), SourceError> {
        let data = json!({DATA_KEY: BASE64_STANDARD.encode(json!(keys).to_string())});
        let action = match read.version {
            Some(_) => Action::Merge(json!({"data": data})),
            None => Action::Create(json!({"type": SECRET_TYPE, "data": data})),
        };
        let mut write = Write::new(built_in("v1", "Secret")?, self.secret.clone(), action, HOST_MANAGER);
        write.version.clone_from(&read.version);
        self.cluster.write(&write).await.map(drop).map_err(in_context(format!("cannot {write}")))
    }
}

fn keys_in(secret: &Object) -> Result<Option<Keys>, SourceError> {
    let refuse =
        |problem: &str| Err(SourceError::new(Reason::Invalid, format!("the Secret {} {problem}", secret.key())));
    let body: Value = secret.parse().unwrap_or_default();
    if body["type"] != SECRET_TYPE {
        return refuse(&format!("is not the host's, since its type is not {SECRET_TYPE}; use another --lease"));
    }
    let bytes = body["data"][DATA_KEY].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    let stored: Value = serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default();
    if stored["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
        return refuse("was written by a newer kubehook; upgrade this host, or delete the Secret's data");
    }
    Ok(serde_json::from_value(stored).ok())
}
