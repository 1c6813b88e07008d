use std::fmt;
use std::str::FromStr;

use http::Uri;
use serde::{Deserialize, Deserializer};

use super::HttpError;

/// An `http` or `https` URL. It displays as its origin alone, since a webhook's path is its password.
///
/// As a field of the plugin's configuration, it is checked when the plugin loads.
///
/// ```
/// # use kubehook_sdk::http::Url;
/// let url: Url = "https://hooks.example.com/T0/secret?token=1\n".parse()?;
/// assert_eq!(format!("{url} {url:?}"), "https://hooks.example.com https://hooks.example.com");
///
/// for bad in ["hooks.example.com/secret", "ftp://example.com/secret", "https://me:secret@example.com"] {
///     assert!(!bad.parse::<Url>().unwrap_err().to_string().contains("secret"));
/// }
/// # Ok::<(), kubehook_sdk::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    pub(super) is_https: bool,
    pub(super) authority: String,
    pub(super) path_and_query: String,
}

impl FromStr for Url {
    type Err = HttpError;

    /// Space around it is ignored, since a value from a Secret often ends in a newline.
    fn from_str(text: &str) -> Result<Self, HttpError> {
        let refuse = |why: &dyn fmt::Display| HttpError::Invalid(format!("not a usable URL: {why}"));
        let uri: Uri = text.trim().parse().map_err(|error| refuse(&error))?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(refuse(&"it must start with http:// or https://"));
        };
        if authority.as_str().contains('@') {
            return Err(refuse(&"it cannot hold a user name; send an `authorization` header"));
        }
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let path_and_query = format!("{}{query}", uri.path());
        Ok(Self { is_https: scheme == "https", authority: authority.to_string(), path_and_query })
    }
}

impl<'de> Deserialize<'de> for Url {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.is_https { "https" } else { "http" }, self.authority)
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
