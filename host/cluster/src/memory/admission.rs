//! Checks manifests as an API server would, before any is stored.

use std::sync::Arc;

use super::address::Address;
use super::catalog::Catalog;
use super::validate::ValidObject;
use crate::manifests::{Manifest, Origin};
use crate::{Invalid, Kind, ObjectKey, Pointer, Resource};

/// The most kinds that neither Kubernetes nor a CustomResourceDefinition defines. Each is compared with all others.
const MAX_GUESSED_KINDS: usize = 1000;

/// What an API server would make of one manifest.
pub struct Admitted {
    /// Where the manifest is.
    pub origin: Origin,
    /// The manifest's `apiVersion` and `kind`.
    pub kind: Kind,
    /// The object with its defaults, unless it cannot be stored at all.
    pub object: Option<StorableObject>,
    /// Why an API server would refuse the manifest. There is at least one if there is no `object`.
    pub problems: Vec<ManifestProblem>,
    /// Whether the object was checked against a schema, and got its defaults.
    pub has_schema: bool,
}

/// One reason for which an API server would refuse a manifest.
#[derive(Clone, Debug)]
pub struct ManifestProblem {
    /// One word for the sort of problem, such as `unknown-field`.
    pub rule: &'static str,
    /// The field at fault, if it is known.
    pub field: Option<Pointer>,
    /// The problem, for a person. It quotes no value of the object.
    pub message: String,
}

/// A valid object as JSON text, which takes a fraction of the memory of a tree.
#[derive(Clone)]
pub struct StorableObject {
    /// The object's resource.
    pub resource: Arc<Resource>,
    /// The object's namespace and name.
    pub key: ObjectKey,
    /// The object with its keys in order, so that equal objects have equal texts.
    pub json: Arc<str>,
}

impl StorableObject {
    pub(super) fn address(&self) -> Address {
        Address::new(&self.resource.kind, &self.key)
    }

    pub(super) fn parse(&self) -> Result<ValidObject, Invalid> {
        let body = serde_json::from_str(&self.json).map_err(|error| Invalid(error.to_string()))?;
        Ok(ValidObject { resource: Arc::clone(&self.resource), key: self.key.clone(), body })
    }
}

/// Checks each manifest, and adds the kinds that the manifests define or use to `catalog`.
pub(super) fn admit(manifests: Vec<Manifest>, catalog: &mut Catalog) -> Vec<Admitted> {
    for manifest in manifests.iter().filter(|manifest| manifest.kind.is_definition()) {
        // A definition that cannot be read is reported in its turn.
        manifest.body().and_then(|body| catalog.register_crd(&manifest.kind, &body)).ok();
    }
    let mut admission = Admission { catalog, generated_names: 0, guessed_kinds: 0 };
    manifests.into_iter().map(|manifest| admission.admit(manifest)).collect()
}

struct Admission<'a> {
    catalog: &'a mut Catalog,
    generated_names: usize,
    guessed_kinds: usize,
}

impl Admission<'_> {
    fn admit(&mut self, manifest: Manifest) -> Admitted {
        let (object, problems) = match self.validate(&manifest) {
            Ok(object) => (Some(object), Vec::new()),
            Err(Invalid(message)) => (None, vec![ManifestProblem { rule: "invalid-object", field: None, message }]),
        };
        Admitted { origin: manifest.origin, kind: manifest.kind, object, problems, has_schema: false }
    }

    fn validate(&mut self, manifest: &Manifest) -> Result<StorableObject, Invalid> {
        let body = manifest.body()?;
        self.catalog.register_crd(&manifest.kind, &body)?;
        let resource = match self.catalog.resolve(&manifest.kind) {
            Ok(resource) => resource,
            Err(_) if self.guessed_kinds == MAX_GUESSED_KINDS => {
                return Err(Invalid(format!(
                    "more than the limit of {MAX_GUESSED_KINDS} kinds are unknown; add their CustomResourceDefinitions"
                )));
            }
            Err(_) => {
                self.guessed_kinds += 1;
                self.catalog.guess(&manifest.kind)
            }
        };
        self.generated_names += usize::from(body["metadata"].get("generateName").is_some());
        let object = ValidObject::new(&resource, body, self.generated_names)?;
        Ok(StorableObject { resource, key: object.key, json: object.body.to_string().into() })
    }
}
