//! The places in which secrets are expected, whatever their values.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderName;
use kubehook_cluster::{Decoder, Object, Pointer, Projection};
use serde_json::Value;

use crate::logger::MASK;

/// Replaces a secret value that differs from the one before.
pub const CHANGED_MASK: &str = "*** (changed)";
/// The headers whose values are shown. Any other header may be a credential.
const HARMLESS_HEADERS: [&str; 5] = ["accept", "content-length", "content-type", "retry-after", "user-agent"];
/// How the name of a credential ends, in lower case and without separators.
const CREDENTIAL_ENDINGS: [&str; 12] = [
    "accesskey",
    "apikey",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "token",
];

pub fn is_harmless_header(name: &HeaderName) -> bool {
    HARMLESS_HEADERS.contains(&name.as_str())
}

/// Whether a field, a header or a variable of this name holds a credential, as `DB_PASSWORD` and `apiKey` do.
pub fn is_name_of_credential(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    CREDENTIAL_ENDINGS.iter().any(|ending| letters.ends_with(ending))
}

/// Masks the fields and the variables that are named as credentials are, and the password in each URL.
pub fn mask_credentials(value: &mut Value) {
    match value {
        Value::String(text) => mask_url_password(text),
        Value::Array(items) => items.iter_mut().for_each(mask_credentials),
        Value::Object(fields) => {
            let is_secret_variable = fields.get("name").and_then(Value::as_str).is_some_and(is_name_of_credential);
            for (key, field) in fields {
                let is_credential = is_name_of_credential(key) || is_secret_variable && key == "value";
                match field {
                    Value::String(text) if is_credential && !text.is_empty() => *text = MASK.to_owned(),
                    _ => mask_credentials(field),
                }
            }
        }
        _ => {}
    }
}

fn mask_url_password(text: &mut String) {
    let Some(start) = text.find("://").map(|scheme_end| scheme_end + 3) else { return };
    let authority = text[start..].split(['/', ' ', '"', '\n']).next().unwrap_or_default();
    if let Some((colon, at)) = authority.find(':').zip(authority.rfind('@')).filter(|(colon, at)| colon < at) {
        text.replace_range(start + colon + 1..start + at, MASK);
    }
}

/// Masks the data in the body of a write, or in the operations of a JSON patch.
pub fn mask_patched_data(body: &mut Value) {
    let Value::Array(operations) = body else {
        for field in ["data", "stringData", "binaryData"] {
            body.get_mut(field).into_iter().for_each(mask_strings);
        }
        return;
    };
    let is_outside_data = |path: &str| ["/metadata/", "/spec", "/status"].iter().any(|top| path.starts_with(top));
    let may_hold_data = |operation: &&mut Value| !operation["path"].as_str().is_some_and(is_outside_data);
    operations
        .iter_mut()
        .filter(may_hold_data)
        .filter_map(|operation| operation.get_mut("value"))
        .for_each(mask_strings);
}

fn mask_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = MASK.to_owned(),
        Value::Array(items) => items.iter_mut().for_each(mask_strings),
        Value::Object(fields) => fields.values_mut().for_each(mask_strings),
        _ => {}
    }
}

/// A copy with the keys of `data` and `binaryData`, and none of their values. One that differs in `old` is marked.
pub fn without_data(object: &Object, old: Option<&Object>) -> Object {
    const FIELDS: [&str; 2] = ["data", "binaryData"];
    if FIELDS.iter().all(|field| object.field(&Pointer::from_steps([*field])).is_none()) {
        return object.clone();
    }
    let mut body: Value = object.parse().unwrap_or_default();
    let old: Value = old.and_then(|old| old.parse().ok()).unwrap_or_default();
    for field in FIELDS {
        let is_base64 = field == "binaryData" || object.kind().is_secret();
        for (key, value) in body.get_mut(field).and_then(Value::as_object_mut).into_iter().flatten() {
            let has_changed = old[field].get(key).is_some_and(|old| old != value);
            let mask = if has_changed { CHANGED_MASK } else { MASK };
            *value = if is_base64 { BASE64_STANDARD.encode(mask) } else { mask.to_owned() }.into();
        }
    }
    let mut decoder = Decoder::new(Arc::clone(object.resource()), Projection { keep: None, managed_fields: true });
    decoder.decode_submitted(&body.to_string(), object.key().namespace()).unwrap_or_else(|_| object.to_identity())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn credentials_are_masked_by_name_and_their_references_stay() {
        let mut value = json!({
            "access_token": "a", "clientSecret": "b", "secretName": "tls", "secret": {"secretName": "tls"},
            "env": [{"name": "DB_PASSWORD", "value": "c"}, {"name": "DB", "value": "pg://me:d@db/shop"}],
            "automountServiceAccountToken": true, "url": "http://db:5432/a@b",
        });
        mask_credentials(&mut value);
        let expected = json!({
            "access_token": "***", "clientSecret": "***", "secretName": "tls", "secret": {"secretName": "tls"},
            "env": [{"name": "DB_PASSWORD", "value": "***"}, {"name": "DB", "value": "pg://me:***@db/shop"}],
            "automountServiceAccountToken": true, "url": "http://db:5432/a@b",
        });
        assert_eq!(value, expected);
    }
}
