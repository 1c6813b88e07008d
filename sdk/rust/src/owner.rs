use serde::{Deserialize, Serialize};

use crate::Object;

/// An entry of `metadata.ownerReferences`. The cluster deletes an object once all of its owners are gone.
///
/// An owner must be cluster-scoped, or in the namespace of what it owns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OwnerReference {
    /// The owner's `apiVersion`.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's name.
    pub name: String,
    /// The owner's UID, which is also its value in an [`Index::Owner`](crate::Index::Owner).
    pub uid: String,
    /// Whether this is the one owner that manages the object.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub controller: bool,
}

impl OwnerReference {
    /// Names `owner` as one of an object's owners.
    pub fn to(owner: &Object) -> Self {
        let (api_version, kind) = (owner.api_version(), owner.kind());
        Self { api_version, kind, name: owner.name(), uid: owner.uid(), controller: false }
    }

    /// Names `owner` as the one that manages an object.
    pub fn to_controller(owner: &Object) -> Self {
        Self { controller: true, ..Self::to(owner) }
    }
}
