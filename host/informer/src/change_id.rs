//! Identifies one change in a cluster, so that a write can be matched with the event that it causes.

use std::hash::{DefaultHasher, Hash, Hasher};

use kubehook_cluster::Object;

/// A hash of an object's UID, and of the version that the change produced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChangeId(u64);

impl ChangeId {
    /// The change that produced this version.
    pub fn of(object: &Object) -> Self {
        Self::hash_of((object.uid(), Some(object.version())))
    }

    /// The delete that removed this object at once. `None` if it is terminating, since any write may then remove it.
    pub fn of_delete(object: &Object) -> Option<Self> {
        (!object.is_terminating()).then(|| Self::hash_of((object.uid(), None)))
    }

    fn hash_of(change: (&str, Option<&str>)) -> Self {
        let mut hasher = DefaultHasher::new();
        change.hash(&mut hasher);
        Self(hasher.finish())
    }
}
