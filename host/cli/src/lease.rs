//! The value of `--lease`.

use std::str::FromStr;

use kubehook_cluster::{ObjectKey, Shard};
use kubehook_runtime::Name;

use crate::cluster::parse_namespace;

pub const DEFAULT_LEASE: &str = "kubehook";
/// This limit leaves room for a shard's suffix.
const MAX_LENGTH: usize = 240;

/// `NAME` or `NAMESPACE/NAME`.
#[derive(Clone)]
pub struct LeaseName {
    namespace: Option<String>,
    name: String,
}

impl LeaseName {
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The name, with the shard's suffix. Shard 0/1 does the same work as an unsharded host, so it gets no suffix.
    pub fn name(&self, shard: Option<Shard>) -> String {
        let suffix = shard.filter(Shard::has_siblings).map(|shard| format!("-{}-of-{}", shard.index(), shard.count()));
        self.name.clone() + &suffix.unwrap_or_default()
    }

    /// The Lease of `shard`. It is in `default_namespace`, unless this names another.
    pub fn key(&self, shard: Option<Shard>, default_namespace: &str) -> ObjectKey {
        ObjectKey::new(Some(self.namespace().unwrap_or(default_namespace)), &self.name(shard))
    }
}

impl Default for LeaseName {
    fn default() -> Self {
        Self { namespace: None, name: DEFAULT_LEASE.to_owned() }
    }
}

impl FromStr for LeaseName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (namespace, name) = text.split_once('/').map_or((None, text), |(namespace, name)| (Some(namespace), name));
        if name.len() > MAX_LENGTH {
            return Err(format!("a Lease's name has at most {MAX_LENGTH} characters"));
        }
        let namespace = namespace.map(parse_namespace).transpose()?;
        Ok(Self { namespace, name: Name::try_from(name.to_owned())?.as_str().to_owned() })
    }
}
