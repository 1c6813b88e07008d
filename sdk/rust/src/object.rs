use std::collections::BTreeMap;
use std::fmt;

use ref_cast::{RefCastCustom, ref_cast_custom};
use serde::de::DeserializeOwned;

use crate::bindings::kubehook::plugin::objects;
use crate::{Error, Key, OwnerReference, Result, Target};

/// A Kubernetes object. It stays in the host, and each method copies only what it returns.
///
/// It displays as `namespace/name`. An instance can hold at most 10,000 from reads and writes at a time.
#[derive(RefCastCustom)]
#[repr(transparent)]
pub struct Object(objects::Object);

impl Object {
    #[ref_cast_custom]
    pub(crate) fn lent(object: &objects::Object) -> &Self;

    pub(crate) fn owned(object: objects::Object) -> Self {
        Self(object)
    }

    pub(crate) fn handle(&self) -> &objects::Object {
        &self.0
    }

    /// Such as `apps/v1`.
    pub fn api_version(&self) -> String {
        self.0.api_version()
    }

    /// Such as `Deployment`.
    pub fn kind(&self) -> String {
        self.0.kind()
    }

    /// The name of its kind in URLs, such as `deployments`.
    pub fn plural(&self) -> String {
        self.0.plural()
    }

    /// `None` for a cluster-scoped object.
    pub fn namespace(&self) -> Option<String> {
        self.0.namespace()
    }

    /// `metadata.name`.
    pub fn name(&self) -> String {
        self.0.name()
    }

    /// Its namespace and name.
    pub fn key(&self) -> Key {
        Key { namespace: self.namespace(), name: self.name() }
    }

    /// Its kind, namespace and name, to aim a request at it.
    pub fn target(&self) -> Target {
        Target::new(self.api_version(), self.kind(), self.key())
    }

    /// `metadata.uid`, which tells two objects of one name apart.
    pub fn uid(&self) -> String {
        self.0.uid()
    }

    /// `metadata.resourceVersion`.
    pub fn resource_version(&self) -> String {
        self.0.resource_version()
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<String> {
        self.0.label(key)
    }

    /// Every label.
    pub fn labels(&self) -> BTreeMap<String, String> {
        self.0.labels().into_iter().collect()
    }

    /// The value of one annotation.
    pub fn annotation(&self, key: &str) -> Option<String> {
        self.0.annotation(key)
    }

    /// Every annotation.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        self.0.annotations().into_iter().collect()
    }

    /// Whether its labels satisfy a selector such as `app in (web, api)`. A bad selector is a permanent error.
    pub fn matches(&self, selector: &str) -> Result<bool> {
        self.0.matches(selector).map_err(Error::permanent)
    }

    /// Whether its deletion has begun, and waits for finalizers.
    pub fn is_terminating(&self) -> bool {
        self.0.terminating()
    }

    /// `metadata.ownerReferences`.
    pub fn owners(&self) -> Result<Vec<OwnerReference>> {
        Ok(self.field("/metadata/ownerReferences")?.unwrap_or_default())
    }

    /// Decodes the value at a JSON pointer, such as `/spec/replicas`; `None` if it is missing or null.
    ///
    /// In an array, `*` stands for every element: `/spec/containers/*/image` is a list of the images.
    /// A bad pointer, or a value that does not fit `T`, is a permanent error.
    pub fn field<T: DeserializeOwned>(&self, pointer: &str) -> Result<Option<T>> {
        let Some(json) = self.0.field(pointer).map_err(Error::permanent)? else { return Ok(None) };
        serde_json::from_str(&json).map_err(|error| Error::unfit(format_args!("cannot decode {pointer}"), &error))
    }

    /// Decodes the whole object into a type of your own, or one from k8s-openapi.
    ///
    /// An object that does not fit `T` is a permanent error.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.json()).map_err(|error| Error::unfit("cannot decode the object", &error))
    }

    /// The whole object as JSON.
    pub fn json(&self) -> String {
        self.0.json()
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key().fmt(f)
    }
}
