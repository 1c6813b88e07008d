//! The `notations` interface: quantities and label selectors.

use kubehook_cluster::{LabelSelector, quantity};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wasmtime::Result;

use crate::bindings::kubehook::plugin::notations;
use crate::host_state::HostState;

const MAX_SELECTOR_BYTES: usize = 1 << 20;

impl notations::Host for HostState {
    fn parse_quantity(&mut self, text: String) -> Result<Result<f64, String>> {
        Ok(quantity::parse(&text).map_err(|error| error.to_string()))
    }

    fn selector_text(&mut self, json: String) -> Result<Result<String, String>> {
        if json.len() > MAX_SELECTOR_BYTES {
            return Ok(Err(format!("a label selector cannot be larger than {} MiB", MAX_SELECTOR_BYTES >> 20)));
        }
        const PREFIX: &str = "bad label selector: ";
        let described = |error: serde_json::Error| format!("{PREFIX}{}", error.to_string().trim_start_matches(PREFIX));
        Ok(parse_selector(&json).map(|selector| selector.to_string()).map_err(described))
    }
}

fn parse_selector(json: &str) -> serde_json::Result<LabelSelector> {
    let mut fields: Map<String, Value> = serde_json::from_str(json)?;
    if fields.values().all(Value::is_string) {
        return LabelSelector::deserialize(json!({"matchLabels": fields}));
    }
    fields.retain(|_, value| !value.is_null());
    LabelSelector::deserialize(Value::Object(fields))
}
