//! The part of an object that all of its clones share.

use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::body::{Body, Text};
use crate::{Extent, Object, ObjectKey, Resource};

/// An object as a cache or a queue holds it. Only its identity can be read, so it never keeps decompressed text alive.
#[derive(Clone)]
pub struct CachedObject(Arc<ObjectData>);

/// Refers to an object without keeping its content alive.
pub struct WeakObject(Weak<ObjectData>);

/// What an object is made from.
pub(crate) struct ObjectParts<'a> {
    pub resource: Arc<Resource>,
    pub key: ObjectKey,
    pub uid: &'a str,
    pub version: &'a str,
    pub json: String,
    /// Where `metadata.labels` is in `json`; empty if there are none.
    pub labels: Range<usize>,
    pub annotations: Range<usize>,
    pub extent: Extent,
}

/// With its reference counts this is 128 bytes. The limit on an object's size keeps each offset within 32 bits.
struct ObjectData {
    resource: Arc<Resource>,
    key: ObjectKey,
    uid_and_version: Box<str>,
    uid_length: u32,
    json_length: u32,
    labels: Range<u32>,
    annotations: Range<u32>,
    extent: Extent,
    body: Mutex<Body>,
}

impl CachedObject {
    pub(crate) fn new(parts: ObjectParts<'_>) -> Self {
        let narrow = |range: Range<usize>| range.start as u32..range.end as u32;
        Self(Arc::new(ObjectData {
            resource: parts.resource,
            key: parts.key,
            uid_and_version: [parts.uid, parts.version].concat().into(),
            uid_length: parts.uid.len() as u32,
            json_length: parts.json.len() as u32,
            labels: narrow(parts.labels),
            annotations: narrow(parts.annotations),
            extent: parts.extent,
            body: Mutex::new(Body::Plain(Arc::new(parts.json))),
        }))
    }

    /// The object, for reading. Nothing is decompressed until its content is read.
    pub fn open(&self) -> Object {
        Object::from(self.clone())
    }

    /// The object's namespace and name.
    pub fn key(&self) -> &ObjectKey {
        &self.0.key
    }

    /// `metadata.uid`.
    pub fn uid(&self) -> &str {
        &self.0.uid_and_version[..self.0.uid_length as usize]
    }

    /// `metadata.resourceVersion`.
    pub fn version(&self) -> &str {
        &self.0.uid_and_version[self.0.uid_length as usize..]
    }

    /// Whether both are the same version of the same object.
    pub fn is_same_version(&self, other: &Object) -> bool {
        self.version() == other.version() && self.uid() == other.uid()
    }

    /// Whether `other` is a clone of this very copy.
    pub fn is_same_copy(&self, other: &Object) -> bool {
        Arc::ptr_eq(&self.0, &other.as_cached().0)
    }

    /// The length of the object's plain JSON.
    pub fn json_length(&self) -> usize {
        self.0.json_length as usize
    }

    /// The length of the object's JSON as it is kept now, if that is compressed.
    pub fn compressed_length(&self) -> Option<usize> {
        match &*self.0.body.lock() {
            Body::Plain(_) => None,
            Body::Compressed { bytes, .. } => Some(bytes.len()),
        }
    }

    /// A reference that does not keep the object.
    pub fn downgrade(&self) -> WeakObject {
        WeakObject(Arc::downgrade(&self.0))
    }

    pub(crate) fn resource(&self) -> &Arc<Resource> {
        &self.0.resource
    }

    pub(crate) fn extent(&self) -> Extent {
        self.0.extent
    }

    pub(crate) fn labels(&self) -> Range<usize> {
        widen(&self.0.labels)
    }

    pub(crate) fn annotations(&self) -> Range<usize> {
        widen(&self.0.annotations)
    }

    pub(crate) fn text(&self) -> Text {
        self.0.body.lock().text(self.json_length())
    }

    pub(super) fn set_body(&self, body: Body) {
        *self.0.body.lock() = body;
    }
}

impl WeakObject {
    /// The object, if anyone still holds it.
    pub fn upgrade(&self) -> Option<CachedObject> {
        self.0.upgrade().map(CachedObject)
    }

    /// Whether anyone still holds the object.
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
