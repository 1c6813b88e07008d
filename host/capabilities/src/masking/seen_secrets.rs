//! Recognises the secret values that a plugin has had, by their hashes.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use kubehook_cluster::{Object, Pointer};
use parking_lot::RwLock;
use serde_json::Value;

use super::places::is_name_of_credential;
use crate::logger::MASK;

/// A shorter value, such as `1` or `yes`, counts only where it is the whole text.
const MIN_EMBEDDED_BYTES: usize = 4;
/// A longer value is recognised by its start, and the text is masked from there to its end.
const MAX_HASHED_BYTES: usize = 64;
const GENERATION_SIZE: usize = 100_000;

/// Holds no value, only keyed hashes.
#[derive(Default)]
pub struct SeenSecrets {
    key: RandomState,
    hashes: RwLock<Hashes>,
    generation: AtomicU32,
    has_read_secrets: AtomicBool,
}

#[derive(Default)]
struct Hashes {
    current: HashSet<u64>,
    previous: HashSet<u64>,
    /// Bit N is set if N bytes of some value were hashed.
    lengths: u128,
    /// The hashes of the values' first bytes, which rule out most places in a text.
    starts: HashSet<u16>,
}

impl SeenSecrets {
    /// Notes the values of `object`, if it is a Secret.
    pub(crate) fn note(&self, object: &Object) {
        let Some(data) = object.kind().is_secret().then(|| object.field(&Pointer::from_steps(["data"]))).flatten()
        else {
            return;
        };
        self.has_read_secrets.store(true, Relaxed);
        for encoded in serde_json::from_str::<BTreeMap<String, String>>(data).unwrap_or_default().values() {
            let decoded = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            // The Secret of a service account holds its own namespace.
            if object.key().namespace().map(str::as_bytes) != Some(&decoded) {
                self.note_value(&decoded);
            }
        }
    }

    /// Notes the values in the body of a write to a Secret.
    pub(crate) fn note_written(&self, body: &Value) {
        let texts = |field: &str| body[field].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
        texts("data").for_each(|encoded| self.note_value(&BASE64_STANDARD.decode(encoded).unwrap_or_default()));
        texts("stringData").for_each(|text| self.note_value(text.as_bytes()));
    }

    /// Notes the credentials in a request's headers, without a scheme such as `Bearer`.
    pub(crate) fn note_headers(&self, headers: &HeaderMap) {
        for (_, value) in headers.iter().filter(|(name, _)| is_name_of_credential(name.as_str())) {
            self.note_value(value.as_bytes().rsplit(|byte| *byte == b' ').next().unwrap_or_default());
        }
    }

    /// Whether `text` holds one of the values.
    pub(crate) fn are_in(&self, text: &str) -> bool {
        self.masked(text) != text
    }

    pub(super) fn masked(&self, text: &str) -> String {
        let hashes = self.hashes.read();
        if hashes.lengths == 0 {
            return text.to_owned();
        }
        let is_known = |bytes: &[u8]| {
            let hash = self.digest(bytes);
            hashes.current.contains(&hash) || hashes.previous.contains(&hash)
        };
        if text.len() < MIN_EMBEDDED_BYTES && is_known(text.as_bytes()) {
            return MASK.to_owned();
        }
        let mut masked = String::with_capacity(text.len());
        let mut rest = text;
        while let Some(next) = rest.chars().next() {
            let may_start = rest.len() >= MIN_EMBEDDED_BYTES && hashes.starts.contains(&self.start_of(rest.as_bytes()));
            let mut lengths = (MIN_EMBEDDED_BYTES..=MAX_HASHED_BYTES.min(rest.len())).rev();
            let is_value = |length: &usize| hashes.lengths >> length & 1 == 1 && is_known(&rest.as_bytes()[..*length]);
            match may_start.then(|| lengths.find(is_value)).flatten() {
                Some(MAX_HASHED_BYTES) => return masked + MASK,
                Some(length) => {
                    masked.push_str(MASK);
                    rest = &rest[rest.ceil_char_boundary(length)..];
                }
                None => {
                    masked.push(next);
                    rest = &rest[next.len_utf8()..];
                }
            }
        }
        masked
    }

    pub(super) fn digest(&self, bytes: &[u8]) -> u64 {
        self.key.hash_one(bytes)
    }

    pub(super) fn generation(&self) -> u32 {
        self.generation.load(Relaxed)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.hashes.read().lengths == 0
    }

    pub(super) fn has_read_secrets(&self) -> bool {
        self.has_read_secrets.load(Relaxed)
    }

    /// Notes a value as it is, as JSON would quote it, and as base64.
    fn note_value(&self, value: &[u8]) {
        let start = |bytes: &'_ [u8]| bytes[..bytes.len().min(MAX_HASHED_BYTES)].to_vec();
        let plain = start(value.trim_ascii());
        if plain.is_empty() || plain.starts_with(MASK.as_bytes()) {
            return;
        }
        let quoted = Value::from(String::from_utf8_lossy(&plain)).to_string();
        let encoded = BASE64_STANDARD.encode(start(value));
        let mut hashes = self.hashes.write();
        for form in [start(&quoted.as_bytes()[1..quoted.len() - 1]), start(encoded.as_bytes()), plain] {
            hashes.current.insert(self.digest(&form));
            hashes.lengths |= 1 << form.len();
            hashes.starts.insert(self.start_of(&form));
        }
        if hashes.current.len() >= GENERATION_SIZE {
            hashes.previous = std::mem::take(&mut hashes.current);
            self.generation.fetch_add(1, Relaxed);
        }
    }

    fn start_of(&self, bytes: &[u8]) -> u16 {
        self.digest(&bytes[..bytes.len().min(MIN_EMBEDDED_BYTES)]) as u16
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_masked_in_each_form_and_a_long_one_to_the_end_of_the_text() {
        let seen = SeenSecrets::default();
        let long = "é0123456789".repeat(10);
        seen.note_written(&json!({"stringData": {"a": "hun\"ter2\n", "b": "1", "c": long}}));
        assert_eq!(seen.masked("é hun\"ter2, hun\\\"ter2, aHVuInRlcjIK, v1"), "é ***, ***, ***, v1");
        assert_eq!(seen.masked("1"), "***");
        assert_eq!(seen.masked(&format!("key: {long}!")), "key: ***");
    }

    #[test]
    fn values_are_forgotten_only_after_two_generations() {
        let seen = SeenSecrets::default();
        seen.note_value(b"the first");
        let mut values = (0..).map(|number| format!("value {number}"));
        let mut fill = |generation| {
            while seen.generation() < generation {
                seen.note_value(values.next().unwrap().as_bytes());
            }
        };
        fill(1);
        assert!(seen.are_in("the first"));
        fill(2);
        assert!(!seen.are_in("the first"));
    }
}
