//! Objects in the caller's type.

use kubehook_cluster::{Object, ObjectKey};
use serde::de::DeserializeOwned;
use tracing::warn;

use crate::steps::Step;

pub(crate) fn decode<T: DeserializeOwned>(object: &Object) -> Option<T> {
    // serde's message is left out, since it quotes values.
    object.parse().inspect_err(|_| warn!("skipped {object}: it is no {}", std::any::type_name::<T>())).ok()
}

/// A decoded copy of a cache.
pub(crate) trait View: Default {
    /// What the caller gets of it.
    type State;

    /// Returns false if the step was skipped.
    fn advance(&mut self, step: Step) -> bool;

    fn into_state(self) -> Self::State;
}

/// A version that does not decode must not look like no object, so the whole step is skipped.
impl<T: DeserializeOwned> View for Option<T> {
    type State = Self;

    fn advance(&mut self, step: Step) -> bool {
        let object = match &step {
            Step::Whole(objects) => objects.first(),
            Step::Applied(object) => Some(object),
            Step::Deleted(_) => None,
        };
        match object.map(decode) {
            Some(None) => return false,
            decoded => *self = decoded.flatten(),
        }
        true
    }

    fn into_state(self) -> Self {
        self
    }
}

/// The objects that decode, in the order of their keys.
pub(crate) struct Sorted<T> {
    keys: Vec<ObjectKey>,
    pub objects: Vec<T>,
}

impl<T> Default for Sorted<T> {
    fn default() -> Self {
        Self { keys: Vec::new(), objects: Vec::new() }
    }
}

impl<T> Sorted<T> {
    fn set(&mut self, key: &ObjectKey, object: Option<T>) -> bool {
        match (self.keys.binary_search(key), object) {
            (Ok(place), Some(object)) => self.objects[place] = object,
            (Ok(place), None) => {
                self.keys.remove(place);
                self.objects.remove(place);
            }
            (Err(place), Some(object)) => {
                self.keys.insert(place, key.clone());
                self.objects.insert(place, object);
            }
            (Err(_), None) => return false,
        }
        true
    }
}

impl<T: DeserializeOwned> View for Sorted<T> {
    type State = Vec<T>;

    fn advance(&mut self, step: Step) -> bool {
        match step {
            Step::Whole(objects) => {
                (self.keys, self.objects) =
                    objects.iter().filter_map(|object| Some((object.key().clone(), decode::<T>(object)?))).unzip();
                true
            }
            Step::Applied(object) => self.set(object.key(), decode(&object)),
            Step::Deleted(key) => self.set(&key, None),
        }
    }

    fn into_state(self) -> Vec<T> {
        self.objects
    }
}
