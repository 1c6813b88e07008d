//! Between the names in a test, and those on the cluster.

use std::sync::Arc;

use kubehook_cluster::{
    Decoder, FieldSelector, Kind, LabelSelector, Object, ObjectKey, Projection, Query, Reason, SourceError, Write,
};
use serde_json::Value;

/// The fields that an API server compares with an object's own namespace.
const NAMESPACE_FIELDS: [&str; 3] = ["/metadata/namespace", "/involvedObject/namespace", "/regarding/namespace"];

/// What stands before the name of each of a test's namespaces. No other text on the cluster holds it.
#[derive(Clone)]
pub struct Prefix(Arc<str>);

impl Prefix {
    pub fn random() -> Self {
        let word: String = std::iter::repeat_with(|| fastrand::digit(36)).take(8).collect();
        Self(format!("kubehook-test-{word}-").into())
    }

    pub fn key_outside(&self, kind: &Kind, key: &ObjectKey) -> ObjectKey {
        match key.namespace() {
            Some(namespace) => ObjectKey::new(Some(&self.before(namespace)), key.name()),
            None if kind.is_namespace() => ObjectKey::new(None, &self.before(key.name())),
            None => key.clone(),
        }
    }

    /// The server cannot apply a selector that speaks of a namespace's name, so it gets none then.
    pub fn query_outside(&self, query: &Query) -> Query {
        let mut outside = query.clone();
        outside.namespace = query.namespace.as_deref().map(|namespace| self.before(namespace));
        let selectors = format!("{} {}", query.labels, query.fields);
        if selectors.contains(if query.resource.kind.is_namespace() { "metadata.name" } else { "metadata.namespace" }) {
            (outside.labels, outside.fields) = (LabelSelector::default(), FieldSelector::default());
        }
        outside
    }

    pub fn write_outside(&self, write: &Write) -> Write {
        let (mut outside, kind) = (write.clone(), &write.resource.kind);
        outside.key = self.key_outside(kind, &write.key);
        if let Some(body) = outside.action.body_mut() {
            let own_names = if kind.is_namespace() { &["/metadata/name", "/metadata/generateName"][..] } else { &[] };
            NAMESPACE_FIELDS.iter().chain(own_names).for_each(|field| self.rename(body.pointer_mut(field)));
            let owners =
                body.pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut).into_iter().flatten();
            owners.filter(|owner| owner["kind"] == "Namespace").for_each(|owner| self.rename(owner.get_mut("name")));
        }
        outside
    }

    pub fn object_inside(&self, object: &Object) -> Result<Object, SourceError> {
        let mut decoder = Decoder::new(Arc::clone(object.resource()), Projection { keep: None, managed_fields: true });
        let decoded = decoder.decode(&object.json().replace(&*self.0, ""));
        decoded.map_err(|error| SourceError::new(Reason::Invalid, error.to_string()))
    }

    pub fn error_inside(&self, mut error: SourceError) -> SourceError {
        error.message = error.message.replace(&*self.0, "");
        error
    }

    fn rename(&self, name: Option<&mut Value>) {
        if let Some(Value::String(name)) = name {
            *name = self.before(name);
        }
    }

    fn before(&self, name: &str) -> String {
        if name.is_empty() { String::new() } else { format!("{}{name}", self.0) }
    }
}
