//! Serves an object in another version of its kind than it was written in.

use std::sync::Arc;

use serde_json::Value;

use super::catalog::{Catalog, Conversion};
use super::store::body_of;
use super::write::invalid;
use crate::{Decoder, Kind, Object, Pointer, Projection, Resource, SourceError, schema};

/// The object as `kind`, or an error if the cluster cannot convert it.
pub fn body_as(catalog: &Catalog, object: &Object, kind: &Kind) -> Result<Value, SourceError> {
    let mut body = body_of(object).map_err(invalid)?;
    if object.kind() == kind {
        return Ok(body);
    }
    let converted = match catalog.conversion(kind) {
        Conversion::BuiltIn => schema::convert(&mut body, object.kind(), kind),
        Conversion::Relabel => Ok(()),
        Conversion::Webhook => Err("its CustomResourceDefinition converts with a webhook"),
        Conversion::Unknown => Err("no CustomResourceDefinition among the objects says how"),
    };
    let stored = object.kind().api_version();
    let wanted = kind.api_version();
    converted.map_err(|cause| {
        invalid(format!("cannot convert {object} from {stored} to {wanted} in memory, since {cause}; use one version"))
    })?;
    body["apiVersion"] = wanted.into();
    Ok(body)
}

/// Makes stored objects into those that a reader asked for.
pub struct Reader {
    resource: Arc<Resource>,
    decoder: Decoder,
    /// Metadata is the same in every version.
    is_metadata_only: bool,
    keeps_all_fields: bool,
}

impl Reader {
    pub fn new(resource: &Arc<Resource>, projection: &Projection) -> Self {
        Self {
            resource: Arc::clone(resource),
            decoder: Decoder::new(Arc::clone(resource), projection.clone()),
            is_metadata_only: projection.is_metadata_only(),
            keeps_all_fields: projection.keep.is_none(),
        }
    }

    pub fn read(&mut self, catalog: &Catalog, object: &Object) -> Result<Object, SourceError> {
        let is_as_stored = self.keeps_all_fields && *object.resource() == self.resource;
        if is_as_stored && object.field(&Pointer::from_steps(["metadata", "managedFields"])).is_none() {
            return Ok(object.clone());
        }
        if self.is_metadata_only || *object.kind() == self.resource.kind {
            return self.decode(object.json());
        }
        self.decode(&body_as(catalog, object, &self.resource.kind)?.to_string())
    }

    pub fn decode(&mut self, json: &str) -> Result<Object, SourceError> {
        self.decoder.decode(json).map_err(invalid)
    }
}
