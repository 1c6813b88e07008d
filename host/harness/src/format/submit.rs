//! A request that goes through admission.

use schemars::JsonSchema;
use serde::Deserialize;

use super::objects::{Body, Reference};

/// A request that the plugin reviews. It has one of `apply`, `patch` and `delete`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Submit {
    /// Creates or changes one object, as the step `apply` does.
    apply: Option<Body>,
    /// Merges these fields into an object.
    patch: Option<Body>,
    /// Deletes an object.
    delete: Option<Reference>,
    /// The subresource of a Pod that a `patch` goes to: `ephemeralcontainers` or `resize`.
    pub subresource: Option<String>,
    /// The name of the user, as the plugin sees it.
    #[serde(default = "default_user")]
    pub user: String,
    /// The groups of that user.
    #[serde(default)]
    pub groups: Vec<String>,
    /// Store nothing, even if the request is allowed.
    #[serde(default)]
    pub dry_run: bool,
}

/// What a [`Submit`] asks for.
#[derive(Clone, Copy)]
pub enum Submitted<'a> {
    Apply(&'a Body),
    Patch(&'a Body),
    Delete(&'a Reference),
}

fn default_user() -> String {
    "kubehook-test".to_owned()
}

impl Submit {
    pub fn submitted(&self) -> Result<Submitted<'_>, String> {
        match (&self.apply, &self.patch, &self.delete) {
            (_, None, _) if self.subresource.is_some() => Err("only a `patch` can have a `subresource`".to_owned()),
            (Some(body), None, None) => Ok(Submitted::Apply(body)),
            (None, Some(body), None) => Ok(Submitted::Patch(body)),
            (None, None, Some(reference)) => Ok(Submitted::Delete(reference)),
            _ => Err("a `submit` has one of `apply`, `patch` and `delete`".to_owned()),
        }
    }

    /// The object that the request may create.
    pub fn applied(&self) -> Option<&Body> {
        self.apply.as_ref()
    }
}
