//! Hides secrets: by the place that they are in, and by their value.

mod places;
mod seen_secrets;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use self::places::CHANGED_MASK;
pub use self::places::{is_harmless_header, mask_credentials, mask_patched_data, without_data};
pub use self::seen_secrets::SeenSecrets;
use crate::PluginLogger;
pub use crate::logger::MASK;

/// The fields that name an object. A short secret that happens to be in one is no secret.
const IDENTITY_FIELDS: [&str; 6] = ["apiVersion", "kind", "name", "namespace", "resourceVersion", "uid"];

/// Masks the secret values that one plugin has had: from `configFrom`, from Secrets, and in its credentials.
#[derive(Clone)]
pub struct Masker {
    logger: PluginLogger,
    seen: Arc<SeenSecrets>,
}

impl Masker {
    /// A masker for the values that `logger` and `seen` know, now or later.
    pub fn new(logger: PluginLogger, seen: Arc<SeenSecrets>) -> Self {
        Self { logger, seen }
    }

    /// `text`, with each known value masked.
    pub fn text(&self, text: &str) -> String {
        self.seen.masked(&self.logger.masked(text))
    }

    /// Masks the known values in every string, and the fields that are named as credentials are.
    pub fn json(&self, value: &mut Value) {
        mask_credentials(value);
        self.mask_values(value, false);
    }

    /// Like [`json`](Self::json), for an object whose data is masked already if it is a Secret. That is shown as text.
    pub fn object(&self, object: &mut Value) {
        let is_secret = object["apiVersion"] == "v1" && object["kind"] == "Secret";
        let data = object.as_object_mut().filter(|_| is_secret).and_then(|fields| fields.remove("data"));
        self.json(object);
        if let Some(Value::Object(data)) = data {
            let show = |(key, encoded): (String, Value)| {
                (key, if encoded == BASE64_STANDARD.encode(CHANGED_MASK) { CHANGED_MASK } else { MASK })
            };
            object["stringData"] = data.into_iter().map(show).collect();
        }
    }

    /// The question of a step. It names objects, so only the values of `configFrom` are masked in it.
    pub fn question(&self, question: &str) -> String {
        self.logger.masked(question).into_owned()
    }

    /// A hash of `bytes`, whose key is unknown outside this process.
    pub fn digest(&self, bytes: &[u8]) -> u64 {
        self.seen.digest(bytes)
    }

    /// Grows by one each time that the oldest values are forgotten. Those of the last two generations are known.
    pub fn generation(&self) -> u32 {
        self.seen.generation()
    }

    pub(crate) fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        if !self.has_values() {
            return bytes.to_vec();
        }
        let mask = |chunk: std::str::Utf8Chunk<'_>| [self.text(chunk.valid()).as_bytes(), chunk.invalid()].concat();
        bytes.utf8_chunks().flat_map(mask).collect()
    }

    pub(crate) fn has_values(&self) -> bool {
        self.logger.has_secrets() || !self.seen.is_empty()
    }

    /// Whether the plugin has been given the data of any Secret.
    pub fn has_seen_secrets(&self) -> bool {
        self.seen.has_read_secrets()
    }

    fn mask_values(&self, value: &mut Value, is_metadata: bool) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_values(item, false)),
            Value::Object(fields) => {
                let names_object = is_metadata || fields.contains_key("apiVersion");
                for (key, field) in fields {
                    match field {
                        Value::String(text) if names_object && IDENTITY_FIELDS.contains(&key.as_str()) => {
                            *text = self.logger.masked(text).into_owned();
                        }
                        _ => self.mask_values(field, key == "metadata"),
                    }
                }
            }
            _ => {}
        }
    }
}
