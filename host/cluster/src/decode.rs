//! Decodes the JSON that a source sends into the [`Object`] that is cached, in one pass.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use crate::json::{self, Malformed, Scanner};
use crate::storage::{CachedObject, ObjectParts};
use crate::{Extent, Object, ObjectKey, Pointer, Resource, pointer};

/// The largest object that is read, as JSON. An API server stores 1.5 MiB by default.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;

/// On a Secret these annotations hold a copy of the data, which `keep`, `metadataOnly` and a checkpoint would miss.
const DATA_ANNOTATIONS: [&str; 6] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
    "kapp.k14s.io/original-diff",
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
    "openshift.io/token-secret.value",
];

/// How much of each object is cached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Projection {
    /// The fields to keep beside `apiVersion`, `kind` and `metadata`. `None` keeps all.
    pub keep: Option<BTreeSet<Pointer>>,
    /// Whether to keep `metadata.managedFields`, which is often half of an object.
    pub managed_fields: bool,
}

impl Projection {
    /// Metadata alone. An API server is then asked to send no more than that.
    pub fn metadata_only() -> Self {
        Self { keep: Some(BTreeSet::new()), managed_fields: false }
    }

    /// Whether nothing but metadata is kept.
    pub fn is_metadata_only(&self) -> bool {
        self.keep.as_ref().is_some_and(BTreeSet::is_empty)
    }

    /// Whether any of the value at `pointer` is kept.
    pub fn keeps(&self, pointer: &Pointer) -> bool {
        match pointer.steps() {
            [metadata, field, ..] if metadata == "metadata" && field == "managedFields" => self.managed_fields,
            [] => true,
            [first, ..] if matches!(first.as_str(), "apiVersion" | "kind" | "metadata") => true,
            _ => self.keep.as_ref().is_none_or(|kept| kept.iter().any(|kept| kept.overlaps(pointer))),
        }
    }
}

/// Why some JSON is not an object. The message never quotes the content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The text is not JSON.
    #[error(transparent)]
    Malformed(#[from] Malformed),
    /// The text is JSON, but has no `metadata.name`.
    #[error("it has no metadata.name")]
    Nameless,
    /// The object is larger than [`MAX_OBJECT_BYTES`].
    #[error("{0} is larger than the limit of {limit} MiB", limit = MAX_OBJECT_BYTES >> 20)]
    TooLarge(ObjectKey),
}

/// Makes the objects of one resource, under one projection.
pub struct Decoder {
    resource: Arc<Resource>,
    projection: Arc<Projection>,
    /// The start of each object's JSON: `apiVersion` and `kind`, which list items lack and metadata-only replies get wrong.
    opening: String,
    scratch: String,
}

#[derive(Default)]
struct Metadata<'a> {
    name: Option<Cow<'a, str>>,
    namespace: Option<Cow<'a, str>>,
    uid: Option<Cow<'a, str>>,
    version: Option<Cow<'a, str>>,
    labels: Range<usize>,
    annotations: Range<usize>,
}

impl Decoder {
    /// A decoder for objects of `resource`.
    pub fn new(resource: Arc<Resource>, projection: impl Into<Arc<Projection>>) -> Self {
        // A `Kind` holds nothing that JSON would escape.
        let opening = format!(r#"{{"apiVersion":"{}","kind":"{}""#, resource.kind.api_version(), resource.kind.name());
        Self { resource, projection: projection.into(), opening, scratch: String::new() }
    }

    /// Decodes one object.
    pub fn decode(&mut self, json: &str) -> Result<Object, DecodeError> {
        self.read(&mut Scanner::new(json))?
    }

    /// Decodes an object of which only `extent` is known.
    pub fn decode_part(&mut self, json: &str, extent: Extent) -> Result<Object, DecodeError> {
        self.read_part(&mut Scanner::new(json), extent)?
    }

    /// Decodes an object that is being admitted into `namespace`. With `generateName` its name may still be empty.
    pub fn decode_submitted(&mut self, json: &str, namespace: Option<&str>) -> Result<Object, DecodeError> {
        self.scratch.reserve(json.len());
        let mut metadata = self.copy_object(&mut Scanner::new(json))?;
        let key = ObjectKey::new(namespace, &metadata.name.take().unwrap_or_default());
        if !json.trim_start().starts_with('{') {
            return Err(DecodeError::Nameless);
        }
        Ok(self.finish(key, metadata, Extent::Whole))
    }

    /// Decodes the next value. After an inner error the scanner has passed it, and can go on.
    pub(crate) fn read(&mut self, scanner: &mut Scanner<'_>) -> Result<Result<Object, DecodeError>, Malformed> {
        self.read_part(scanner, Extent::Whole)
    }

    fn read_part(
        &mut self,
        scanner: &mut Scanner<'_>,
        extent: Extent,
    ) -> Result<Result<Object, DecodeError>, Malformed> {
        let (mut metadata, original) = scanner.spanned(|scanner| self.copy_object(scanner))?;
        let Some(name) = metadata.name.take().filter(|name| !name.is_empty()) else {
            return Ok(Err(DecodeError::Nameless));
        };
        let key = ObjectKey::new(metadata.namespace.as_deref(), &name);
        if original.len() > MAX_OBJECT_BYTES {
            self.scratch = String::new();
            return Ok(Err(DecodeError::TooLarge(key)));
        }
        Ok(Ok(self.finish(key, metadata, extent)))
    }

    fn finish(&self, key: ObjectKey, metadata: Metadata<'_>, extent: Extent) -> Object {
        Object::from(CachedObject::new(ObjectParts {
            resource: Arc::clone(&self.resource),
            key,
            uid: &metadata.uid.unwrap_or_default(),
            version: &metadata.version.unwrap_or_default(),
            json: self.scratch.as_str().into(),
            labels: metadata.labels,
            annotations: metadata.annotations,
            extent,
        }))
    }

    fn copy_object<'a>(&mut self, scanner: &mut Scanner<'a>) -> Result<Metadata<'a>, Malformed> {
        let mut metadata = Metadata::default();
        if !scanner.eat(b'{')? {
            scanner.value()?;
            return Ok(metadata);
        }
        self.scratch.clone_from(&self.opening);
        while let Some(key) = scanner.next_key()? {
            let name = key.text();
            if name == "metadata" && scanner.eat(b'{')? {
                json::push_key(&mut self.scratch, key);
                metadata = self.copy_metadata(scanner)?;
                continue;
            }
            let value = scanner.value()?;
            match &self.projection.keep {
                _ if name == "apiVersion" || name == "kind" => {}
                Some(kept) if !kept.iter().any(|pointer| pointer.steps().is_empty()) => {
                    let paths: Vec<&[String]> = kept.iter().map(Pointer::steps).collect();
                    pointer::project_member(key, value, &paths, &mut self.scratch);
                }
                _ => {
                    json::push_key(&mut self.scratch, key);
                    self.scratch.push_str(value);
                }
            }
        }
        self.scratch.push('}');
        Ok(metadata)
    }

    fn copy_metadata<'a>(&mut self, scanner: &mut Scanner<'a>) -> Result<Metadata<'a>, Malformed> {
        let mut metadata = Metadata::default();
        let out = &mut self.scratch;
        out.push('{');
        while let Some(key) = scanner.next_key()? {
            let name = key.text();
            let value = scanner.value()?;
            if name == "managedFields" && !self.projection.managed_fields {
                continue;
            }
            json::push_key(out, key);
            let start = out.len();
            if name == "annotations" && self.resource.kind.is_secret() {
                copy_without(&DATA_ANNOTATIONS, value, out);
            } else {
                out.push_str(value);
            }
            match &*name {
                "name" => metadata.name = json::unquote(value),
                "namespace" => metadata.namespace = json::unquote(value),
                "uid" => metadata.uid = json::unquote(value),
                "resourceVersion" => metadata.version = json::unquote(value),
                "labels" => metadata.labels = start..out.len(),
                "annotations" => metadata.annotations = start..out.len(),
                _ => {}
            }
        }
        out.push('}');
        Ok(metadata)
    }
}

fn copy_without(unwanted: &[&str], object: &str, out: &mut String) {
    out.push('{');
    for (key, value) in json::members(object).filter(|(key, _)| !unwanted.contains(&&*key.text())) {
        json::push_key(out, key);
        out.push_str(value);
    }
    out.push('}');
}
