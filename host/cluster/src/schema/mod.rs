//! The schemas and defaults of an API server, for the built-in kinds and for custom resources.
//!
//! Applying a schema never loses content: an unknown field or a value of the wrong type is reported, and stays.

mod built_in;
mod conversion;
mod custom;
mod defaults;
mod quantity;
mod types;
mod violation;
mod walk;

use std::sync::Arc;

use serde_json::Value;

pub use self::conversion::convert;
use self::types::Struct;
pub use self::violation::{MAX_KEY_BYTES, Violation, WRONG_TYPE};
use self::walk::Walk;
use crate::{Invalid, Kind};

/// The most that defaults may add to one object, as JSON. An API server stores no larger object by default.
pub const MAX_DEFAULT_BYTES: usize = 1536 << 10;

/// The schema of one version of a kind. Clones are cheap.
#[derive(Clone)]
pub struct Schema(Root);

#[derive(Clone)]
enum Root {
    BuiltIn(&'static Struct),
    Custom(Arc<Struct>),
}

/// Whether an object is new. An API server sets some fields only then.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
}

impl Schema {
    pub fn built_in(kind: &Kind) -> Option<Self> {
        built_in::of_kind(kind).map(|root| Self(Root::BuiltIn(root)))
    }

    /// Reads the `openAPIV3Schema` of a CustomResourceDefinition.
    pub fn custom(schema: &Value) -> Self {
        Self(Root::Custom(Arc::new(custom::root(schema))))
    }

    /// Makes `object` what an API server would store, and returns about how many bytes the defaults have added.
    pub fn apply(
        &self,
        object: &mut Value,
        operation: Operation,
        report: &mut dyn FnMut(Violation<'_>),
    ) -> Result<usize, Invalid> {
        let Some(fields) = object.as_object_mut() else { return Ok(0) };
        let mut walk = Walk::new(report, MAX_DEFAULT_BYTES);
        match &self.0 {
            Root::Custom(root) => walk.fields(root, fields, None),
            Root::BuiltIn(root) => {
                // A status is checked, and stays as written.
                let status = fields.get("status").filter(|status| !status.is_null()).cloned();
                walk.fields(root, fields, None);
                fields.extend(status.map(|status| ("status".to_owned(), status)));
                if operation == Operation::Create {
                    defaults::on_create(fields);
                }
                root.defaulter.inspect(|defaulter| defaulter(fields));
            }
        }
        walk.added_bytes().ok_or_else(|| {
            Invalid(format!("its defaults are larger than the limit of {} KiB", MAX_DEFAULT_BYTES >> 10))
        })
    }

    /// Like [`apply`](Self::apply), without reports.
    pub fn set_defaults(&self, object: &mut Value, operation: Operation) -> Result<(), Invalid> {
        self.apply(object, operation, &mut |_| {}).map(drop)
    }
}
