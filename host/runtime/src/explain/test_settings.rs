//! The settings that a test of recorded calls runs with.

use std::collections::BTreeMap;

use kubehook_capabilities::grants::Origin;
use kubehook_capabilities::{MASK, Masker};
use serde_json::{Value, json};

use crate::load::{ConfigValues, Version};
use crate::pool::InitArguments;

pub struct TestSettings {
    /// The keys that decide what a call does. A null removes that key of the settings beside the test.
    pub keys: BTreeMap<&'static str, Value>,
    /// The ConfigMaps that `configMaps` names.
    pub objects: Vec<Value>,
    config_maps: Option<String>,
}

impl TestSettings {
    pub fn of(version: &Version, masker: &Masker) -> Result<Self, String> {
        let settings = &version.settings;
        let logger = version.program.as_ref().map(|program| &program.context.logger).ok_or("it has no module")?;
        let values = version.live_config.read(&ConfigValues::default(), logger)?;
        let arguments = values.init_arguments(settings);
        let unmasked: Value = serde_json::from_str(&arguments.config).unwrap_or_default();
        let mut config = unmasked.clone();
        masker.json(&mut config);
        mask_granted_urls(&mut config, &unmasked, &settings.allow.http);

        let mut maps: Option<Value> = arguments.config_maps.and_then(|json| serde_json::from_str(&json).ok());
        maps.iter_mut().for_each(|maps| masker.json(maps));
        let object = |map: &Value| {
            let metadata = json!({"namespace": map["namespace"], "name": map["name"]});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": map["data"], "binaryData": map["binaryData"]})
        };
        let written = |key: &'static str| (key, settings.written(key).cloned().unwrap_or_default());
        let mut keys = BTreeMap::from(["allow", "configMaps", "subscriptions"].map(written));
        keys.extend(settings.written("limits").map(|limits| ("limits", limits.clone())));
        keys.extend([("config", config), ("configFrom", Value::Null)]);
        Ok(Self {
            keys,
            objects: maps.iter().flat_map(Value::as_array).flatten().map(object).collect(),
            config_maps: maps.map(|maps| maps.to_string()),
        })
    }

    pub fn init_arguments(&self) -> InitArguments {
        InitArguments { config: self.keys["config"].to_string(), config_maps: self.config_maps.clone() }
    }
}

/// Makes each URL of a granted origin that origin and a masked path, so that the plugin can still use it.
fn mask_granted_urls(config: &mut Value, unmasked: &Value, granted: &[Origin]) {
    match config {
        Value::String(text) => {
            let Some(uri) = unmasked.as_str().and_then(|url| url.trim().parse::<http::Uri>().ok()) else { return };
            let path = if uri.path_and_query().is_none_or(|path| path == "/") { "" } else { MASK };
            if let Some(origin) = Origin::of(&uri).filter(|origin| granted.contains(origin)) {
                *text = format!("{origin}/{path}");
            }
        }
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| mask_granted_urls(item, &unmasked[index], granted));
        }
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, field)| mask_granted_urls(field, &unmasked[key], granted))
        }
        _ => {}
    }
}
