//! The parts of an admission request that a plugin can read.

use std::collections::BTreeMap;
use std::fmt;

use kubehook_cluster::Object;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a request does to its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    /// The object is new.
    Create,
    /// The object is replaced or patched.
    Update,
    /// The object is deleted.
    Delete,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Who makes a request.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct User {
    /// The user's name, such as `system:serviceaccount:shop:deployer`.
    pub username: String,
    /// Tells two users of one name apart.
    pub uid: String,
    /// The groups that the user is in.
    pub groups: Vec<String>,
    /// What else the authenticator has said of the user.
    pub extra: BTreeMap<String, Vec<String>>,
}

/// A request, without its object. It serializes as the WIT's `admission.request`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionRequest {
    /// What the request does.
    pub operation: Operation,
    /// The subresource that the request goes to.
    pub subresource: Option<String>,
    /// Whether the API server will store nothing.
    pub dry_run: bool,
    /// Who makes the request.
    pub user: User,
    /// For an update, the object as it is stored.
    #[serde(skip)]
    pub old: Option<Object>,
}
