//! Decodes cached objects into the caller's type.

use std::collections::BTreeSet;

use kubehook_cluster::{Object, ObjectKey, Reason, SourceError};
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

    /// The type of one object.
    type Item: DeserializeOwned;

    /// Replaces every object. They are sorted by key.
    fn replace(&mut self, objects: Vec<(ObjectKey, Self::Item)>);

    /// Adds, replaces or removes one object.
    fn set(&mut self, key: &ObjectKey, object: Option<Self::Item>);

    fn into_state(self) -> Self::State;
}

/// The objects of a cache that do not decode.
#[derive(Default)]
pub(crate) struct Undecodable(BTreeSet<ObjectKey>);

impl Undecodable {
    /// Applies an update to `view`, or notes the objects for which it cannot.
    pub fn apply<V: DecodedCache>(&mut self, update: CacheUpdate, view: &mut V) {
        match update {
            CacheUpdate::Snapshot(objects) => {
                self.0.clear();
                let decoded = objects.iter().filter_map(|object| Some((object.key().clone(), self.decode(object)?)));
                view.replace(decoded.collect());
            }
            CacheUpdate::Applied(object) => {
                if let Some(decoded) = self.decode(&object) {
                    view.set(object.key(), Some(decoded));
                }
            }
            CacheUpdate::Deleted(key) => {
                self.0.remove(&key);
                view.set(&key, None);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The error that names them, if there are any.
    pub fn to_error(&self) -> Option<SourceError> {
        let first = self.0.first()?;
        let subject = match self.0.len() - 1 {
            0 => first.to_string(),
            more => format!("{first} and {more} more"),
        };
        Some(SourceError::new(Reason::Invalid, format!("{subject} cannot be decoded, so the condition is not checked")))
    }

    fn decode<T: DeserializeOwned>(&mut self, object: &Object) -> Option<T> {
        let decoded = decode(object);
        if decoded.is_some() {
            self.0.remove(object.key());
        } else {
            self.0.insert(object.key().clone());
        }
        decoded
    }
}

impl<T: DeserializeOwned> DecodedCache for Option<T> {
    type State = Self;
    type Item = T;

    fn replace(&mut self, objects: Vec<(ObjectKey, T)>) {
        *self = objects.into_iter().next().map(|(_, object)| object);
    }

    fn set(&mut self, _: &ObjectKey, object: Self) {
        *self = object;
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

impl<T: DeserializeOwned> DecodedCache for DecodedList<T> {
    type State = Vec<T>;
    type Item = T;

    fn replace(&mut self, objects: Vec<(ObjectKey, T)>) {
        (self.keys, self.objects) = objects.into_iter().unzip();
    }

    fn set(&mut self, key: &ObjectKey, object: Option<T>) {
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
            (Err(_), None) => {}
        }
    }

    fn into_state(self) -> Vec<T> {
        self.objects
    }
}
