//! The parts of the settings that name an object or a value elsewhere.

use kubehook_cluster::{ObjectKey, Pointer};
use schemars::JsonSchema;
use serde::Deserialize;

/// One entry of `configMaps`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigMapRef {
    /// The ConfigMap's namespace.
    pub namespace: Name,
    /// The ConfigMap's name.
    pub name: Name,
    /// Whether the plugin starts while the ConfigMap does not exist. Otherwise the plugin waits for it.
    #[serde(default)]
    pub optional: bool,
}

/// Where a secret value comes from.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub enum ValueSource {
    /// The name of an environment variable of the host.
    Env(String),
    /// One key of a Secret.
    Secret {
        /// The Secret's namespace.
        namespace: Name,
        /// The Secret's name.
        name: Name,
        /// The key in the Secret's data.
        key: String,
    },
}

/// A place in `config`: a top-level key, or a JSON pointer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ConfigKey(pub(crate) Pointer);

impl TryFrom<String> for ConfigKey {
    type Error = kubehook_cluster::Invalid;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.starts_with('/') { text.parse() } else { Ok(Pointer::from_steps([text.as_str()])) }.map(Self)
    }
}

/// The name of an object or a namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Name(String);

impl Name {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The key of the object of this name in `namespace`.
    pub fn within(&self, namespace: &Self) -> ObjectKey {
        ObjectKey::new(Some(&namespace.0), &self.0)
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        };
        if text.len() <= 253 && text.split('.').all(is_label) {
            return Ok(Self(text));
        }
        Err(format!("{text:?} is not a name, which has only lower-case letters, digits, `-` and `.`"))
    }
}

/// A service account, as `NAMESPACE/NAME`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ServiceAccount {
    /// The account's namespace.
    pub namespace: Name,
    /// The account's name.
    pub name: Name,
}

impl ServiceAccount {
    /// The user that the API server knows the account as.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace.0, self.name.0)
    }
}

impl TryFrom<String> for ServiceAccount {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (namespace, name) = text
            .split_once('/')
            .ok_or_else(|| format!("{text:?} is not a service account, written as NAMESPACE/NAME"))?;
        Ok(Self { namespace: namespace.to_owned().try_into()?, name: name.to_owned().try_into()? })
    }
}
