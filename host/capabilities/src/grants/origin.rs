//! One entry of `allow.http`.

use std::fmt;

use http::Uri;
use schemars::JsonSchema;
use serde::Deserialize;

/// A scheme, a host and a port, such as `https://hooks.example.com`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Origin(String);

impl Origin {
    /// The origin of `uri`. `None` unless it is an HTTP or HTTPS URL with no user name.
    pub fn of(uri: &Uri) -> Option<Self> {
        let scheme = uri.scheme_str()?;
        let authority = uri.authority()?;
        let usual_port = match scheme {
            "http" => 80,
            "https" => 443,
            _ => return None,
        };
        // Only a port may follow the host, and nothing may precede it.
        let port = match authority.as_str().strip_prefix(authority.host())? {
            "" => usual_port,
            port => port.strip_prefix(':')?.parse::<u16>().ok()?,
        };
        let host =
            Some(authority.host().to_ascii_lowercase()).filter(|host| !host.is_empty() && !host.contains('*'))?;
        Some(Self(if port == usual_port { format!("{scheme}://{host}") } else { format!("{scheme}://{host}:{port}") }))
    }
}

impl TryFrom<String> for Origin {
    type Error = &'static str;

    // A webhook's URL is a secret, and is what people paste here by mistake, so the error does not quote it.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let uri = text.parse::<Uri>().ok().filter(|uri| uri.path() == "/" && uri.query().is_none());
        uri.as_ref()
            .and_then(Self::of)
            .ok_or("this is not an origin such as https://hooks.example.com:8443, which has no path, user or `*`")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn granted(text: &str) -> Result<String, &'static str> {
        Origin::try_from(text.to_owned()).map(|origin| origin.to_string())
    }

    fn requested(url: &str) -> Option<String> {
        Origin::of(&url.parse().unwrap()).map(|origin| origin.to_string())
    }

    #[test]
    fn case_and_the_default_port_make_no_difference() {
        assert_eq!(granted("https://Hooks.Example.com:443/").unwrap(), "https://hooks.example.com");
        assert_eq!(requested("http://EXAMPLE.com:80/path?query").unwrap(), "http://example.com");
    }

    #[test]
    fn any_other_port_is_part_of_the_origin() {
        for origin in ["http://example.com:443", "https://example.com:80", "http://[::1]:8080"] {
            assert_eq!(requested(&format!("{origin}/path")).unwrap(), origin);
        }
    }

    #[test]
    fn a_url_with_a_user_a_wildcard_a_bad_port_or_another_scheme_has_no_origin() {
        for url in [
            "https://example.com@other.example",
            "https://example.com:1@example.com",
            "https://*.example.com",
            "https://example.com:65536",
            "ftp://example.com",
            "example.com",
        ] {
            assert_eq!(requested(url), None, "{url}");
        }
    }

    #[test]
    fn a_grant_with_a_path_or_a_query_is_refused_without_being_quoted() {
        for url in ["https://example.com/s3cret", "https://example.com?s3cret"] {
            assert!(!granted(url).unwrap_err().contains("s3cret"));
        }
    }
}
