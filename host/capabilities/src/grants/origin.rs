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
    /// Where a request to `uri` goes. `None` unless it is plain HTTP or HTTPS with no user name.
    pub fn of(uri: &Uri) -> Option<Self> {
        let (scheme, authority) = (uri.scheme_str()?, uri.authority()?);
        let usual_port = match scheme {
            "http" => 80,
            "https" => 443,
            _ => return None,
        };
        // What follows the host must be a port, and nothing may stand before it.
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
