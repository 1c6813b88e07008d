//! The plugin's `config`.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue};
use kubehook_sdk::http::Url;
use kubehook_sdk::{Config, Error, Result};
use serde::Deserialize;

use crate::binding::{ATTRIBUTE_PREFIX, Mode};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub sink: Url,
    #[serde(default)]
    pub profile: Profile,
    #[serde(default)]
    pub mode: Mode,
    #[serde(default)]
    pub data: Data,
    pub source: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    initial: Option<bool>,
}

/// Whose types and extensions the events have.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    #[default]
    Knative,
    Ocm,
}

/// What an event's data holds.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Data {
    #[default]
    Object,
    Reference,
}

impl Settings {
    pub fn parse(config: &Config) -> Result<Self> {
        let mut settings: Self = config.parse()?;
        settings.check().map_err(|why| Error::permanent(format!("bad `config`: {why}")))?;
        Ok(settings)
    }

    /// Whether the objects that exist at the start are sent.
    pub fn sends_initial(&self) -> bool {
        self.initial.unwrap_or(self.profile == Profile::Ocm)
    }

    fn check(&mut self) -> Result<(), String> {
        let is_uri_like = |source: &str| !source.is_empty() && source.bytes().all(|byte| byte.is_ascii_graphic());
        if !self.source.as_deref().is_none_or(is_uri_like) {
            return Err("`source` must be a URI reference, such as /clusters/prod".to_owned());
        }
        for (name, value) in &mut self.headers {
            let known = HeaderName::try_from(name).map_err(|_| format!("{name:?} in `headers` is no header name"))?;
            if known.as_str().starts_with(ATTRIBUTE_PREFIX) || known.as_str().starts_with("content-") {
                return Err(format!("`headers` cannot set {name:?}, which belongs to the event"));
            }
            // A value from a Secret often ends in a newline.
            *value = value.trim().to_owned();
            HeaderValue::try_from(&*value).map_err(|_| format!("the value of {name:?} in `headers` cannot be sent"))?;
        }
        Ok(())
    }
}
