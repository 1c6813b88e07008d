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

impl Url {
    /// Appends `path` to its path, with one slash between them, and keeps its query. `path` is not percent-encoded.
    ///
    /// ```
    /// # use kubehook_sdk::http::Url;
    /// let api: Url = "https://api.example.com/v1/?key=1".parse()?;
    /// assert_eq!(api.join("teams/a")?, "https://api.example.com/v1/teams/a?key=1".parse()?);
    /// # Ok::<(), kubehook_sdk::Error>(())
    /// ```
    pub fn join(&self, path: &str) -> Result<Self, HttpError> {
        let query_start = self.path_and_query.find('?').unwrap_or(self.path_and_query.len());
        let (base, query) = self.path_and_query.split_at(query_start);
        format!("{self}{}/{}{query}", base.trim_end_matches('/'), path.trim_start_matches('/')).parse()
    }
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
