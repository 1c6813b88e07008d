use std::ops::Deref;

use serde::{Deserialize, Deserializer};

/// An array, read as the API server reads one: null is empty, and a null element is the default.
#[derive(Debug, Default)]
pub struct List<T>(Vec<T>);

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let elements = Option::<Vec<Option<T>>>::deserialize(deserializer)?;
        Ok(Self(elements.into_iter().flatten().map(Option::unwrap_or_default).collect()))
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}
