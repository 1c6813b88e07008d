//! `shadow` in a settings file.

use std::path::PathBuf;

use kubehook_cluster::yaml;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// A version to try beside the live one. Changing it reloads only the shadow. `check`, `run --once` and tests run no
/// shadow.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shadow {
    /// The `.wasm` file, relative to the settings file, or `oci://REPOSITORY@sha256:DIGEST`. The default is the live
    /// version's module.
    pub module: Option<PathBuf>,
    /// Replaces the whole `config`. The values of `configFrom` are added to it. The default is the live version's
    /// `config`.
    pub config: Option<Value>,
}

impl Shadow {
    pub(super) fn parse(written: &Value) -> Result<Self, String> {
        if !written.is_object() {
            return Err("`shadow` is a map with `module`, `config` or both".to_owned());
        }
        let shadow = Self::deserialize(written).map_err(|error| format!("in `shadow`: {error}"))?;
        // Read as left out, such a key would compare the live version with itself.
        match ["module", "config"].into_iter().find(|key| written.get(key).is_some_and(Value::is_null)) {
            Some(key) => Err(format!("`shadow.{key}` has no value; give it one, or remove the key")),
            None => Ok(shadow),
        }
    }

    /// The modules that `shadow` in a settings file may be meant to name, even if the file has mistakes.
    pub(crate) fn modules_in(text: &str) -> Vec<PathBuf> {
        #[derive(Deserialize)]
        struct WithShadow {
            shadow: Value,
        }
        let names = |WithShadow { shadow }| match shadow {
            Value::Object(keys) => keys.into_values().collect(),
            Value::Array(entries) => entries,
            other => vec![other],
        };
        let documents = yaml::documents(text).unwrap_or_default();
        documents.into_iter().flat_map(names).filter_map(|name| name.as_str().map(PathBuf::from)).collect()
    }
}
