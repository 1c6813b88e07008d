//! Encodes, decodes and compares JSON. No error holds a value.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Problem, Result};

/// Encodes the body of a request.
pub(crate) fn encode(body: &impl Serialize) -> Result<String, Problem> {
    serde_json::to_string(body).map_err(|error| Problem::Invalid(format!("the body is not JSON: {error}")))
}

/// Decodes a Kubernetes object, or a part of one. If it does not fit `T`, the error is permanent.
pub(crate) fn decode_object<T: DeserializeOwned>(json: &str, what: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::permanent(format!("cannot decode {what}: {}", redact(&error))))
}

/// The error's message without the value that serde quotes, which may be a secret.
pub(crate) fn redact(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.rsplit_once(", expected ") {
        Some((found, expected)) if !found.starts_with("unknown field") => {
            format!("{}, expected {expected}", found.split(['"', '`']).next().unwrap_or_default().trim_end())
        }
        _ => message,
    }
}

/// Whether `actual` has every value in `wanted`.
pub(crate) fn contains(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        // The API server leaves out empty maps and lists.
        (Value::Object(_) | Value::Null, Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| contains(&actual[key], wanted))
        }
        (Value::Null, Value::Array(wanted)) => wanted.is_empty(),
        (Value::Array(actual), Value::Array(wanted)) => {
            actual.len() == wanted.len() && actual.iter().zip(wanted).all(|(actual, wanted)| contains(actual, wanted))
        }
        _ => actual == wanted,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::contains;

    #[test]
    fn defaulted_fields_and_empty_values_are_no_difference() {
        let actual = json!({ "ports": [{ "port": 80, "protocol": "TCP" }], "type": "ClusterIP" });
        assert!(contains(&actual, &json!({ "ports": [{ "port": 80 }], "selector": {}, "ips": [], "gone": null })));
    }

    #[test]
    fn another_value_a_missing_one_or_another_length_is_a_difference() {
        let actual = json!({ "ports": [{ "port": 80 }] });
        for wanted in [json!({ "ports": [{ "port": 81 }] }), json!({ "ports": [] }), json!({ "a": { "b": 1 } })] {
            assert!(!contains(&actual, &wanted), "{wanted}");
        }
    }
}
