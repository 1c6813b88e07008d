//! The value of `--lease`.

use std::str::FromStr;

use kubehook_cluster::Shard;
use kubehook_runtime::Name;

use crate::cluster::parse_namespace;

/// This limit leaves room for a shard's suffix.
const MAX_LENGTH: usize = 240;

/// `NAME` or `NAMESPACE/NAME`.
#[derive(Clone)]
pub struct LeaseName {
    namespace: Option<String>,
    name: Name,
}

impl LeaseName {
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The name, with the shard's suffix. Shard 0/1 does the same work as an unsharded host, so it gets no suffix.
    pub fn name(&self, shard: Option<Shard>) -> String {
        let suffix = shard.filter(Shard::has_siblings).map(|shard| format!("-{}-of-{}", shard.index(), shard.count()));
        self.name.as_str().to_owned() + &suffix.unwrap_or_default()
    }
}

impl FromStr for LeaseName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (namespace, name) = text.split_once('/').map_or((None, text), |(namespace, name)| (Some(namespace), name));
        if name.len() > MAX_LENGTH {
            return Err(format!("a Lease's name has at most {MAX_LENGTH} characters"));
        }
        Ok(Self { namespace: namespace.map(parse_namespace).transpose()?, name: name.to_owned().try_into()? })
    }
}
