//! The plugin's `config`. A mistake in it would have the API server refuse every Pod, so it is checked at the load.

use std::collections::BTreeMap;

use kubehook_sdk::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::registries::Registries;
use crate::security::{ContainerContext, PodContext};

const RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub requests: BTreeMap<String, Value>,
    pub security_context: ContainerContext,
    pub pod_security_context: PodContext,
    pub registries: Registries,
}

impl Settings {
    pub fn check(&self) -> Result<(), String> {
        if *self == Self::default() {
            return Err("`config` has no default to set; give it `labels`, `annotations`, `requests`, \
                        `securityContext`, `podSecurityContext` or `registries`"
                .to_owned());
        }
        // A selector takes exactly the keys and values that labels can have, and annotations have the same keys.
        let annotation_keys: BTreeMap<_, _> = self.annotations.keys().map(|key| (key.clone(), String::new())).collect();
        for (key, labels) in [("labels", &self.labels), ("annotations", &annotation_keys)] {
            notations::selector_text(&json!({"matchLabels": labels}))
                .map_err(|problem| format!("`config.{key}`: {problem}"))?;
        }
        for (name, amount) in &self.requests {
            if !RESOURCES.contains(&name.as_str()) {
                return Err(format!("`config.requests` has {name:?}, and takes only {}", RESOURCES.join(", ")));
            }
            let text = amount.as_str().map_or_else(|| amount.to_string(), str::to_owned);
            if !notations::parse_quantity(&text).is_ok_and(|quantity| quantity >= 0.0) {
                return Err(format!("`config.requests.{name}` is not a quantity, such as 100m or 64Mi"));
            }
        }
        Ok(())
    }
}
