//! Keys and values that outlive panics and reloads. They end with the host's process, unless the manifest asks for
//! [`durable_state`](crate::Manifest::durable_state).
//!
//! Values are stored as JSON, so that a version in another language can read them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::kubehook::plugin::state;
use crate::{Error, Result};

/// The value of a key. One that does not fit `T` is a permanent error.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    let decoded = state::get(key).map(|bytes| serde_json::from_slice(&bytes)).transpose();
    decoded.map_err(|error| Error::unfit(format_args!("cannot decode the state at {key:?}"), &error))
}

/// Sets a key at once, however the call ends. It fails if the state would grow past its limit.
pub fn set<T: Serialize + ?Sized>(key: &str, value: &T) -> Result<()> {
    state::set(key, &serde_json::to_vec(value).map_err(Error::permanent)?).map_err(Error::retry)
}

/// Removes a key, if it is there.
pub fn delete(key: &str) {
    state::delete(key);
}

/// The keys that start with `prefix`, sorted.
pub fn keys(prefix: &str) -> Vec<String> {
    state::keys(prefix)
}
