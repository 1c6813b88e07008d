use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_ignored::Path;

use crate::{Error, Result, json};

/// `config` from the plugin's settings file; an empty object if there is none.
pub struct Config(pub(crate) String);

impl Config {
    /// Decodes it. An error is permanent, so with `?` in `new` a plugin with bad settings does not load.
    ///
    /// A key that `T` lacks is an error, at any depth. serde hides such a key if its struct has a `flatten` field, or is
    /// in an untagged or internally tagged enum: give that struct `#[serde(deny_unknown_fields)]`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let mut unknown = None;
        let parsed = serde_ignored::deserialize(&mut serde_json::Deserializer::from_str(&self.0), |path| {
            unknown.get_or_insert_with(|| describe_unknown(&path));
        });
        // A misspelt key is reported first, since it may be why another is missing.
        let message = match (unknown, parsed) {
            (None, Ok(config)) => return Ok(config),
            (Some(unknown), _) => unknown,
            (None, Err(error)) => json::redact(&error).replacen("unknown field `", "unknown key `", 1),
        };
        Err(Error::permanent(format!("bad `config`: {message}")))
    }

    /// Its JSON, unchecked.
    pub fn json(&self) -> &str {
        &self.0
    }
}

fn describe_unknown(path: &Path<'_>) -> String {
    match path {
        Path::Map { parent: Path::Root, key } => format!("unknown key `{key}`"),
        // A `?` in a path stands for an `Option` or a newtype.
        Path::Map { parent, key } => format!("unknown key `{key}` in `{}`", parent.to_string().replace(".?", "")),
        other => format!("unknown key `{other}`"),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize)]
    #[expect(dead_code, reason = "only its shape matters")]
    struct Shape {
        port: u16,
        backup: Option<Box<Shape>>,
    }

    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Strict {}

    fn refusal<T: DeserializeOwned + std::fmt::Debug>(json: &str) -> String {
        let error = Config(json.to_owned()).parse::<T>().expect_err("it does not fit");
        assert!(error.is_permanent());
        error.to_string()
    }

    #[test]
    fn an_unknown_key_is_named_before_a_missing_one() {
        assert_eq!(refusal::<Shape>(r#"{"prot": "secret"}"#), "bad `config`: unknown key `prot`");
        let nested = r#"{"port": 1, "backup": {"port": 2, "prot": 3}}"#;
        assert_eq!(refusal::<Shape>(nested), "bad `config`: unknown key `prot` in `backup`");
        assert!(refusal::<Strict>(r#"{"prot": 1}"#).starts_with("bad `config`: unknown key `prot`"));
    }

    #[test]
    fn a_value_that_does_not_fit_is_not_shown() {
        let expected = "bad `config`: invalid type: string, expected u16 at line 1 column 17";
        assert_eq!(refusal::<Shape>(r#"{"port": "secret"}"#), expected);
    }
}
