use serde::de::DeserializeOwned;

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
