//! An object, and its key.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use crate::storage::{CachedObject, Text};
use crate::{Kind, Pointer, Resource, json};

/// An object's namespace and name. Keys sort by namespace, then by name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey(Arc<str>);

/// Separates namespace and name. Unlike `/`, it sorts below every character of a namespace.
const SEPARATOR: &str = "\0";

impl ObjectKey {
    /// The key of `name` in `namespace`, which is `None` for a cluster-scoped object.
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Self([namespace.unwrap_or_default(), SEPARATOR, name].concat().into())
    }

    /// The object's namespace, or `None` for a cluster-scoped object.
    pub fn namespace(&self) -> Option<&str> {
        Some(self.parts().0).filter(|namespace| !namespace.is_empty())
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        self.parts().1
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once('\0').unwrap_or_default()
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(f, "{namespace}/{}", self.name()),
            None => f.write_str(self.name()),
        }
    }
}

impl fmt::Debug for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One version of a Kubernetes object. Clones share the same JSON text.
///
/// A [`Decoder`](crate::Decoder) creates objects. `Display` and `Debug` show an object's identity and never
/// its content, which may be secret.
///
/// A large cache keeps its objects compressed. A value that has been read holds the plain text until it is dropped,
/// and its clones do not.
pub struct Object {
    cached: CachedObject,
    text: OnceLock<Text>,
}

impl Clone for Object {
    fn clone(&self) -> Self {
        self.cached.open()
    }
}

impl From<CachedObject> for Object {
    fn from(cached: CachedObject) -> Self {
        Self { cached, text: OnceLock::new() }
    }
}

impl Object {
    /// The object in the form to hold for long.
    pub fn as_cached(&self) -> &CachedObject {
        &self.cached
    }

    /// The resource that the object was read from.
    pub fn resource(&self) -> &Arc<Resource> {
        self.cached.resource()
    }

    /// The object's `apiVersion` and `kind`.
    pub fn kind(&self) -> &Kind {
        &self.resource().kind
    }

    /// The object's namespace and name.
    pub fn key(&self) -> &ObjectKey {
        self.cached.key()
    }

    /// `metadata.uid`, which tells two objects of one name apart.
    pub fn uid(&self) -> &str {
        self.cached.uid()
    }

    /// `metadata.resourceVersion`.
    pub fn version(&self) -> &str {
        self.cached.version()
    }

    /// Whether both are the same version of the same object.
    pub fn is_same_version(&self, other: &Self) -> bool {
        self.cached.is_same_version(other)
    }

    /// Whether the object has a `deletionTimestamp`: its deletion has begun, and waits for finalizers.
    pub fn is_terminating(&self) -> bool {
        self.metadata("deletionTimestamp").is_some_and(|time| time != "null")
    }

    /// `metadata.finalizers`.
    pub fn finalizers(&self) -> Vec<Cow<'_, str>> {
        self.metadata("finalizers").into_iter().flat_map(json::elements).filter_map(json::unquote).collect()
    }

    /// `metadata.generation`.
    pub fn generation(&self) -> Option<u64> {
        self.metadata("generation")?.parse().ok()
    }

    /// The JSON of the entry of `status.conditions` that has this type.
    pub fn condition(&self, name: &str) -> Option<&str> {
        let type_field = Pointer::from_steps(["type"]);
        let mut conditions = json::elements(self.field(&Pointer::from_steps(["status", "conditions"]))?);
        conditions.find(|condition| type_field.find(condition).and_then(json::unquote).is_some_and(|own| own == name))
    }

    /// The names of the object's owners of one kind.
    pub fn owner_names(&self, kind: &Kind) -> Vec<String> {
        let name_if_of_kind = |reference: &str| {
            let text = |field| Pointer::from_steps([field]).find(reference).and_then(json::unquote);
            let own_kind = Kind::new(&text("apiVersion")?, &text("kind")?).ok()?;
            text("name").filter(|_| own_kind.same_objects(kind)).map(Cow::into_owned)
        };
        self.metadata("ownerReferences").into_iter().flat_map(json::elements).filter_map(name_if_of_kind).collect()
    }

    fn metadata(&self, field: &str) -> Option<&str> {
        self.field(&Pointer::from_steps(["metadata", field]))
    }

    /// The whole object as JSON, always with `apiVersion` and `kind`.
    pub fn json(&self) -> &str {
        self.text.get_or_init(|| self.cached.text())
    }

    /// About how many bytes the object keeps alive, at most.
    pub fn size(&self) -> usize {
        const IDENTITY_BYTES: usize = 288;
        IDENTITY_BYTES + self.cached.json_length()
    }

    /// The JSON text of one field.
    pub fn field(&self, pointer: &Pointer) -> Option<&str> {
        pointer.find(self.json())
    }

    /// Decodes the object into a type of your own, or one from k8s-openapi.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.json())
    }

    /// Every label, as key and value.
    pub fn labels(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        self.pairs(self.cached.labels())
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<Cow<'_, str>> {
        self.lookup(self.cached.labels(), key)
    }

    /// Every annotation, as key and value.
    pub fn annotations(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        self.pairs(self.cached.annotations())
    }

    /// The value of one annotation.
    pub fn annotation(&self, key: &str) -> Option<Cow<'_, str>> {
        self.lookup(self.cached.annotations(), key)
    }

    /// An empty part needs no decompression.
    fn part(&self, range: Range<usize>) -> &str {
        if range.is_empty() { "" } else { &self.json()[range] }
    }

    fn pairs(&self, map: Range<usize>) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        json::members(self.part(map)).filter_map(|(key, value)| Some((key.text(), json::unquote(value)?)))
    }

    fn lookup(&self, map: Range<usize>, wanted: &str) -> Option<Cow<'_, str>> {
        let (_, value) = json::members(self.part(map)).find(|(key, _)| key.text() == wanted)?;
        json::unquote(value)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind().name(), self.key())
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}@{}", self.version())
    }
}

/// Whether `version` is known to be older than `other`. Versions that are not numbers have no order.
pub fn is_older(version: &str, other: &str) -> bool {
    matches!((version.parse::<u128>(), other.parse::<u128>()), (Ok(version), Ok(other)) if version < other)
}
