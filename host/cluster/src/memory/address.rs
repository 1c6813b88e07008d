//! The key under which the in-memory cluster stores an object.

use crate::{Kind, ObjectKey};

const NAMESPACE: &str = "/Namespace";

/// Where an object is stored. All versions of a kind share their objects.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// `group/Kind` as one string. A separate core group would be an empty string, which glibc is slow to compare.
    kind: String,
    pub(crate) key: ObjectKey,
}

impl Address {
    /// The address of one object.
    pub fn new(kind: &Kind, key: &ObjectKey) -> Self {
        Self { kind: [kind.group(), "/", kind.name()].concat(), key: key.clone() }
    }

    pub(crate) fn of_namespace(name: &str) -> Self {
        Self { kind: NAMESPACE.to_owned(), key: ObjectKey::new(None, name) }
    }

    pub(crate) fn is_namespace(&self) -> bool {
        self.kind == NAMESPACE
    }
}
