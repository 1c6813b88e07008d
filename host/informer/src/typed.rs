//! Decodes cached objects into the caller's type.

use kubehook_cluster::{Object, ObjectKey};
use serde::de::DeserializeOwned;
use tracing::warn;

use crate::observers::CacheUpdate;

pub(crate) fn decode<T: DeserializeOwned>(object: &Object) -> Option<T> {
    // serde's message is left out, since it quotes values.
    object.parse().inspect_err(|_| warn!("skipped {object}: it is no {}", std::any::type_name::<T>())).ok()
}

/// A decoded copy of a cache.
pub(crate) trait DecodedCache: Default {
    /// The value that a wait returns to its caller.
    type State;

    /// Applies one update. Returns false if the update was skipped.
    fn apply(&mut self, update: CacheUpdate) -> bool;

    fn into_state(self) -> Self::State;
}

/// A version that does not decode must not look like no object, so the whole update is skipped.
impl<T: DeserializeOwned> DecodedCache for Option<T> {
    type State = Self;

    fn apply(&mut self, update: CacheUpdate) -> bool {
        let object = match &update {
            CacheUpdate::Snapshot(objects) => objects.first(),
            CacheUpdate::Applied(object) => Some(object),
            CacheUpdate::Deleted(_) => None,
        };
        let Some(object) = object else {
            *self = None;
            return true;
        };
        let Some(decoded) = decode(object) else { return false };
        *self = Some(decoded);
        true
    }

    fn into_state(self) -> Self {
        self
    }
}

/// The objects that decode, in the order of their keys.
pub(crate) struct DecodedList<T> {
    keys: Vec<ObjectKey>,
    pub objects: Vec<T>,
}

impl<T> Default for DecodedList<T> {
    fn default() -> Self {
        Self { keys: Vec::new(), objects: Vec::new() }
    }
}

impl<T> DecodedList<T> {
    fn set(&mut self, key: &ObjectKey, object: Option<T>) -> bool {
        match (self.keys.binary_search(key), object) {
            (Ok(position), Some(object)) => self.objects[position] = object,
            (Ok(position), None) => {
                self.keys.remove(position);
                self.objects.remove(position);
            }
            (Err(position), Some(object)) => {
                self.keys.insert(position, key.clone());
                self.objects.insert(position, object);
            }
            (Err(_), None) => return false,
        }
        true
    }
}

impl<T: DeserializeOwned> DecodedCache for DecodedList<T> {
    type State = Vec<T>;

    fn apply(&mut self, update: CacheUpdate) -> bool {
        match update {
            CacheUpdate::Snapshot(objects) => {
                (self.keys, self.objects) =
                    objects.iter().filter_map(|object| Some((object.key().clone(), decode::<T>(object)?))).unzip();
                true
            }
            CacheUpdate::Applied(object) => self.set(object.key(), decode(&object)),
            CacheUpdate::Deleted(key) => self.set(&key, None),
        }
    }

    fn into_state(self) -> Vec<T> {
        self.objects
    }
}
