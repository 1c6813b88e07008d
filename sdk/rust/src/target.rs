use std::fmt;

use serde::{Deserialize, Serialize};

use crate::bindings::kubehook::plugin::types;

/// An object within a kind. It displays as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// `None` for a cluster-scoped object.
    pub namespace: Option<String>,
    /// `metadata.name`.
    pub name: String,
}

impl Key {
    /// An object in a namespace.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), name: name.into() }
    }

    /// An object that is in no namespace, such as a Node.
    pub fn cluster_scoped(name: impl Into<String>) -> Self {
        Self { namespace: None, name: name.into() }
    }

    pub(crate) fn to_wit(&self) -> types::Key {
        types::Key { namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        f.write_str(&self.name)
    }
}

/// An object in the cluster. It displays as `Kind namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Which one.
    pub key: Key,
}

impl Target {
    /// The object of this kind that has `key`.
    pub fn new(api_version: impl Into<String>, kind: impl Into<String>, key: Key) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), key }
    }

    /// The object of a k8s-openapi type that has `key`.
    #[cfg(feature = "k8s-openapi")]
    pub fn of<T: k8s_openapi::Resource>(key: Key) -> Self {
        Self::new(T::API_VERSION, T::KIND, key)
    }

    pub(crate) fn to_wit(&self) -> types::Target {
        types::Target { api_version: self.api_version.clone(), kind: self.kind.clone(), key: self.key.to_wit() }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}
