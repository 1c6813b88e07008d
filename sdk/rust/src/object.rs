use std::collections::BTreeMap;
use std::fmt;

use ref_cast::{RefCastCustom, ref_cast_custom};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::kubehook::plugin::objects;
use crate::{Condition, Error, Key, OwnerReference, Result, Target, json, partial};

/// A Kubernetes object. It stays in the host, and each method copies only what it returns.
///
/// It displays as `namespace/name`. An instance can hold at most 10,000 from reads and writes at a time.
///
/// # Partial objects
///
/// Reading a part that a [partial](Self::is_partial) object [lacks](Self::lacks) is a permanent error. A method that
/// returns no `Result`, such as [`label`](Self::label), gives an empty value. The call's later writes and HTTP requests
/// are then refused, and it ends with that error. [`json`](Self::json) gives the known fields, and never fails.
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

    /// `metadata.generation`, which rises when the spec changes. `None` for a kind that has none.
    pub fn generation(&self) -> Option<u64> {
        self.require_or_fail_call("/metadata/generation");
        self.0.generation()
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<String> {
        self.0.label(key).or_else(|| self.absent_entry("labels", key))
    }

    /// Every label.
    pub fn labels(&self) -> BTreeMap<String, String> {
        self.require_or_fail_call("/metadata/labels");
        self.0.labels().into_iter().collect()
    }

    /// The value of one annotation.
    pub fn annotation(&self, key: &str) -> Option<String> {
        self.0.annotation(key).or_else(|| self.absent_entry("annotations", key))
    }

    /// Every annotation.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        self.require_or_fail_call("/metadata/annotations");
        self.0.annotations().into_iter().collect()
    }

    /// Whether its labels satisfy a selector such as `app in (web, api)`. A bad selector is a permanent error.
    pub fn matches(&self, selector: &str) -> Result<bool> {
        self.require("/metadata/labels")?;
        self.0.matches(selector).map_err(Error::permanent)
    }

    /// Whether its deletion has begun, and waits for finalizers.
    pub fn is_terminating(&self) -> bool {
        self.require_or_fail_call("/metadata/deletionTimestamp");
        self.0.terminating()
    }

    /// `metadata.ownerReferences`.
    pub fn owners(&self) -> Result<Vec<OwnerReference>> {
        Ok(self.field("/metadata/ownerReferences")?.unwrap_or_default())
    }

    /// The owner that manages it.
    pub fn controller(&self) -> Result<Option<OwnerReference>> {
        Ok(self.owners()?.into_iter().find(|owner| owner.controller))
    }

    /// Whether `owner` is one of its owners, by UID.
    pub fn is_owned_by(&self, owner: &Self) -> Result<bool> {
        let uid = owner.uid();
        Ok(self.owners()?.iter().any(|owner| owner.uid == uid))
    }

    /// The entry of `status.conditions` that has this type, such as `Ready`.
    pub fn condition(&self, r#type: &str) -> Result<Option<Condition>> {
        self.require("/status/conditions")?;
        self.0.condition(r#type).map(|entry| json::decode_object(&entry, "a condition")).transpose()
    }

    /// The JSON pointer to the Pod spec of a Pod or a built-in workload, such as `/spec/template/spec`.
    pub fn pod_spec_pointer(&self) -> Option<String> {
        self.0.pod_spec_pointer()
    }

    /// Decodes the Pod spec of a Pod or a built-in workload; `None` for any other kind.
    pub fn pod_spec<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.pod_spec_pointer().map_or(Ok(None), |pointer| self.field(&pointer))
    }

    /// Decodes the value at a JSON pointer, such as `/spec/replicas`; `None` if it is missing or null.
    ///
    /// In an array, `*` stands for every element: `/spec/containers/*/image` is a list of the images.
    /// A bad pointer, or a value that does not fit `T`, is a permanent error.
    pub fn field<T: DeserializeOwned>(&self, pointer: &str) -> Result<Option<T>> {
        self.require(pointer)?;
        let Some(value) = self.0.field(pointer).map_err(Error::permanent)? else { return Ok(None) };
        json::decode_object(&value, pointer)
    }

    /// Decodes the whole object into a type of your own, or one from k8s-openapi.
    ///
    /// An object that does not fit `T` is a permanent error.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.require("")?;
        json::decode_object(&self.json(), "the object")
    }

    /// Whether it already has every value in `wanted`, so that a write can be skipped. It may have other fields too.
    ///
    /// Lists are compared entry by entry, and must be as long. A `null` stands for a field that is absent.
    pub fn contains(&self, wanted: &impl Serialize) -> Result<bool> {
        let wanted = serde_json::to_value(wanted).map_err(Error::permanent)?;
        Ok(json::contains(&self.parse()?, &wanted))
    }

    /// The whole object as JSON. Of a partial object, it has the fields that are known.
    pub fn json(&self) -> String {
        self.0.json()
    }

    /// Whether only a part of the object is known, as for a Secret that was deleted while the host was down.
    pub fn is_partial(&self) -> bool {
        self.0.partial()
    }

    /// Whether the value at a JSON pointer, or some of it, is unknown because the object is partial.
    ///
    /// A bad pointer is a permanent error.
    pub fn lacks(&self, pointer: &str) -> Result<bool> {
        self.0.lacks(pointer).map_err(Error::permanent)
    }

    fn require(&self, pointer: &str) -> Result<()> {
        if !self.is_partial() || !self.lacks(pointer)? {
            return Ok(());
        }
        let part = if pointer.is_empty() { "all" } else { pointer };
        Err(Error::permanent(format!(
            "cannot read {part} of {}: the object is partial; check `lacks` first, or take the known fields from `json`",
            self.target()
        )))
    }

    fn require_or_fail_call(&self, pointer: &str) {
        self.require(pointer).unwrap_or_else(partial::fail_call);
    }

    /// The value of a label or an annotation that the host did not find. It may be unknown, and not absent.
    fn absent_entry(&self, map: &str, key: &str) -> Option<String> {
        if self.is_partial() {
            self.require_or_fail_call(&format!("/metadata/{map}/{}", key.replace('~', "~0").replace('/', "~1")));
        }
        None
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key().fmt(f)
    }
}
