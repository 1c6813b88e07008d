//! The request that the API server is about to admit, for a plugin whose settings have `admission`.
//!
//! A policy's add handler gets the submitted object, and a failing finding refuses the request. These calls can read
//! caches and log. They cannot write, read live or send HTTP requests.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::bindings::kubehook::plugin::admission;
use crate::{Error, Object, Result, json};

/// What a request does to its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Operation {
    /// The object is new.
    Create,
    /// The object is replaced or patched.
    Update,
    /// The object is deleted. The delete handler gets it, and may report.
    Delete,
}

/// A request, without its object.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Request {
    /// What the request does.
    pub operation: Operation,
    /// For a Pod, `ephemeralcontainers` or `resize`.
    pub subresource: Option<String>,
    /// Whether the API server will store nothing.
    pub dry_run: bool,
    /// Who makes the request.
    pub user: User,
}

/// Who makes a request.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct User {
    /// Such as `system:serviceaccount:shop:deployer`.
    pub username: String,
    /// Tells two users of one name apart.
    pub uid: String,
    /// The groups that the user is in.
    pub groups: Vec<String>,
    /// What else the authenticator has said of the user.
    pub extra: BTreeMap<String, Vec<String>>,
}

/// Whether this instance answers admission requests, and gets no events.
pub fn is_active() -> bool {
    admission::active()
}

/// The request of this call. There is none in an audit, or for the old object of an update.
pub fn request() -> Result<Option<Request>> {
    admission::request().map(|request| json::decode_object(&request, "the request")).transpose()
}

/// For an update, the object as it is stored.
pub fn old_object() -> Option<Object> {
    admission::old_object().map(Object::owned)
}

/// What [`Plugin::on_mutate`](crate::Plugin::on_mutate) changes. [`Object::edit`] makes one, and the default is no change.
#[derive(Clone, Default)]
#[must_use]
pub struct Patch(Option<String>);

impl Patch {
    pub(crate) fn into_json(self) -> String {
        self.0.unwrap_or_else(|| "[]".to_owned())
    }
}

impl Object {
    /// Runs `edit` on a copy of the object, and returns the changes. Fields that `T` does not know stay as they are.
    ///
    /// ```no_run
    /// # use kubehook_sdk::prelude::*;
    /// fn add_team(pod: &Object) -> Result<Patch> {
    ///     pod.edit(|pod: &mut serde_json::Value| {
    ///         pod["metadata"]["labels"]["team"] = "shop".into();
    ///         Ok(())
    ///     })
    /// }
    /// ```
    pub fn edit<T: DeserializeOwned + Serialize>(&self, edit: impl FnOnce(&mut T) -> Result<()>) -> Result<Patch> {
        let mut copy: T = self.parse()?;
        let before = json::encode(&copy)?;
        edit(&mut copy)?;
        let after = json::encode(&copy)?;
        let patch = (before != after).then(|| admission::make_patch(self.handle(), &before, &after));
        patch.transpose().map(Patch).map_err(Error::permanent)
    }
}
