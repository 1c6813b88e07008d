//! Objects of which only a part is known.

use std::sync::Arc;

use serde_json::json;

use crate::storage::{CachedObject, ObjectParts};
use crate::{DecodeError, Decoder, Object, ObjectKey, Pointer, Projection, Resource};

/// The fields of a Secret, beside its metadata, that hold nothing secret.
const PUBLIC_SECRET_FIELDS: [&str; 2] = ["type", "immutable"];
const IDENTITY_FIELDS: [&str; 4] = ["name", "namespace", "uid", "resourceVersion"];

/// How much of an object is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Everything that its projection keeps.
    Whole,
    /// A Secret without its data.
    WithoutData,
    /// Its kind, namespace, name, UID and version.
    Identity,
}

impl Object {
    /// An object of which nothing but its identity is known.
    pub fn from_identity(resource: &Arc<Resource>, key: ObjectKey, uid: &str, version: &str) -> Self {
        let mut metadata = json!({"name": key.name(), "uid": uid, "resourceVersion": version});
        if let Some(namespace) = key.namespace() {
            metadata["namespace"] = namespace.into();
        }
        let kind = &resource.kind;
        let json = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata});
        Self::from(CachedObject::new(ObjectParts {
            resource: Arc::clone(resource),
            key,
            uid,
            version,
            json: json.to_string(),
            labels: 0..0,
            annotations: 0..0,
            extent: Extent::Identity,
        }))
    }

    /// This version of the object, reduced to its identity.
    #[must_use]
    pub fn to_identity(&self) -> Self {
        Self::from_identity(self.resource(), self.key().clone(), self.uid(), self.version())
    }

    /// This version of a Secret, with its metadata and type and without its data.
    pub fn without_data(&self) -> Result<Self, DecodeError> {
        let keep = PUBLIC_SECRET_FIELDS.map(|field| Pointer::from_steps([field]));
        let projection = Projection { keep: Some(keep.into()), managed_fields: true };
        Decoder::new(Arc::clone(self.resource()), projection).decode_part(self.json(), Extent::WithoutData)
    }

    /// How much of the object is known.
    pub fn extent(&self) -> Extent {
        self.as_cached().extent()
    }

    /// Whether the object had fields that this copy does not know.
    pub fn is_partial(&self) -> bool {
        self.extent() != Extent::Whole
    }

    /// Whether the value at `pointer`, or some of it, is unknown because the object is partial.
    pub fn lacks(&self, pointer: &Pointer) -> bool {
        let first = pointer.steps().first().map(String::as_str);
        let second = pointer.steps().get(1).map(String::as_str);
        let is_known = match (self.extent(), first) {
            (Extent::Whole, _) | (_, Some("apiVersion" | "kind")) => true,
            (Extent::WithoutData, Some(field)) => field == "metadata" || PUBLIC_SECRET_FIELDS.contains(&field),
            (Extent::Identity, Some("metadata")) => second.is_some_and(|field| IDENTITY_FIELDS.contains(&field)),
            _ => false,
        };
        !is_known
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    fn secret() -> Object {
        let resource = Arc::new(Resource::built_in(&Kind::new("v1", "Secret").unwrap()).unwrap());
        let metadata =
            json!({"name": "a\"b", "namespace": "n", "uid": "u", "resourceVersion": "7", "labels": {"k": "v"}});
        let secret = json!({"metadata": metadata, "type": "Opaque", "data": {"key": "c2VjcmV0"}});
        Decoder::new(resource, Projection::default()).decode(&secret.to_string()).unwrap()
    }

    fn lacking(object: &Object) -> Vec<&'static str> {
        let pointers = ["", "/kind", "/metadata", "/metadata/uid", "/metadata/labels/k", "/type", "/data/key"];
        pointers.into_iter().filter(|pointer| object.lacks(&pointer.parse().unwrap())).collect()
    }

    #[test]
    fn a_partial_object_says_which_fields_it_lacks() {
        assert_eq!(lacking(&secret()), [""; 0]);

        let public = secret().without_data().unwrap();
        assert_eq!(lacking(&public), ["", "/data/key"]);
        assert_eq!(public.label("k").as_deref(), Some("v"));
        assert!(!public.json().contains("c2VjcmV0"));

        let identity = secret().to_identity();
        assert_eq!(lacking(&identity), ["", "/metadata", "/metadata/labels/k", "/type", "/data/key"]);
        assert_eq!(identity.parse::<serde_json::Value>().unwrap()["metadata"]["name"], "a\"b");
        assert!(identity.is_same_version(&secret()));
    }
}
