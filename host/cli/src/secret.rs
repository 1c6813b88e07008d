//! Shows an object without a Secret's values.

use kubehook_capabilities::MASK;
use kubehook_cluster::Kind;
use serde_json::Value;

/// The field that holds the values of a Secret from the API server.
pub const VALUES: &str = "data";

/// Returns `object`, with each value masked if it is a Secret.
pub fn masked(kind: &Kind, mut object: Value) -> Value {
    if kind.is_secret()
        && let Some(Value::Object(entries)) = object.get_mut(VALUES)
    {
        entries.values_mut().for_each(|value| *value = MASK.into());
    }
    object
}
