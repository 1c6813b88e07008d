use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

type Entries = BTreeMap<String, String>;

/// What a copy shares with its source. `immutable` is not part of it, so that a copy can follow a
/// source that was replaced and never be absent.
#[derive(Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Content {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub secret_type: Option<String>,
    #[serde(skip_serializing_if = "Entries::is_empty")]
    data: Entries,
    #[serde(skip_serializing_if = "Entries::is_empty")]
    binary_data: Entries,
}

impl Content {
    /// For comparing within one process. It is never written to the cluster or a checkpoint.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }

    /// The merge patch that gives `current` these entries, and no others.
    pub fn patch_for(&self, current: &Self) -> Value {
        let fields = [("data", &self.data, &current.data), ("binaryData", &self.binary_data, &current.binary_data)];
        let changes = |wanted: &Entries, current: &Entries| -> Value {
            let differing = wanted.keys().chain(current.keys()).filter(|key| wanted.get(*key) != current.get(*key));
            differing.map(|key| (key.clone(), json!(wanted.get(key)))).collect()
        };
        let differing = fields.into_iter().filter(|(_, wanted, current)| wanted != current);
        differing.map(|(field, wanted, current)| (field, changes(wanted, current))).collect()
    }
}
