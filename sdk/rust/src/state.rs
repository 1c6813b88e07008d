//! Keys and values that outlive panics and reloads. They end with the host's process, unless the manifest asks for
//! [`durable_state`](crate::Manifest::durable_state).
//!
//! Values are stored as JSON, so that a version in another language can read them. Calls that run at the same
//! time share them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::kubehook::plugin::state;
use crate::{Error, Result, json};

/// The value of a key. If it does not fit `T`, the call is retried.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    let decoded = state::get(key).map(|bytes| serde_json::from_slice(&bytes)).transpose();
    decoded.map_err(|error| Error::retry(format!("cannot decode the state at {key:?}: {}", json::redact(&error))))
}

/// Sets a key at once, however the call ends. It fails if the state would grow past its limit.
pub fn set<T: Serialize + ?Sized>(key: &str, value: &T) -> Result<()> {
    state::set(key, &encode(value)?).map_err(Error::retry)
}

/// Sets a key to `value` only if it now has `expected`, and returns whether it did. `None` stands for no such key.
///
/// The JSON is compared byte for byte, so use a type that always encodes alike, which a `HashMap` does not.
pub fn compare_and_swap<T: Serialize + ?Sized>(key: &str, expected: Option<&T>, value: Option<&T>) -> Result<bool> {
    let expected = expected.map(encode).transpose()?;
    let value = value.map(encode).transpose()?;
    state::compare_and_swap(key, expected.as_deref(), value.as_deref()).map_err(Error::retry)
}

/// Removes a key, if it is there.
pub fn delete(key: &str) {
    state::delete(key);
}

/// The keys that start with `prefix`, sorted.
pub fn keys(prefix: &str) -> Vec<String> {
    state::keys(prefix)
}

fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(Error::permanent)
}
