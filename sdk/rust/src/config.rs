use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::{Error, Result};

/// `config` from the plugin's settings file; an empty object if there is none.
pub struct Config(pub(crate) String);

impl Config {
    /// Decodes it. An error is permanent, so with `?` in `new` a plugin with bad settings does not load.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0).map_err(|error| Error::unfit("bad `config`", &error))
    }

    /// Its JSON.
    pub fn json(&self) -> &str {
        &self.0
    }
}

/// One of the settings' `configMaps`, as it is now.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LiveConfigMap {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its `data`.
    #[serde(default, deserialize_with = "null_is_empty")]
    pub data: BTreeMap<String, String>,
    /// Its `binaryData`, in base64.
    #[serde(default, deserialize_with = "null_is_empty")]
    pub binary_data: BTreeMap<String, String>,
}

fn null_is_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
