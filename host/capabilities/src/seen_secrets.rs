//! The values of the Secrets that a plugin has been given during a dry run, so that its diffs can mask them.

use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_cluster::{Object, Pointer};
use parking_lot::RwLock;

/// A shorter value, such as `1` or `yes`, counts only where it is the whole text.
const MIN_EMBEDDED_BYTES: usize = 4;

/// Each value, as text and as base64.
#[derive(Default)]
pub struct SeenSecrets(RwLock<HashSet<String>>);

impl SeenSecrets {
    /// Notes the values of `object`, if it is a Secret.
    pub fn note(&self, object: &Object) {
        let Some(data) = object.field(&Pointer::from_steps(["data"])).filter(|_| object.kind().is_secret()) else {
            return;
        };
        for encoded in serde_json::from_str::<BTreeMap<String, String>>(data).unwrap_or_default().into_values() {
            let text = BASE64_STANDARD.decode(&encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let forms = text.map(|text| text.trim().to_owned()).into_iter().chain([encoded]);
            self.0.write().extend(forms.filter(|form| !form.is_empty()));
        }
    }

    /// Whether `text` holds one of the values.
    pub fn are_in(&self, text: &str) -> bool {
        let values = self.0.read();
        values.contains(text) || values.iter().any(|value| value.len() >= MIN_EMBEDDED_BYTES && text.contains(value))
    }
}
