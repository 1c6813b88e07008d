//! HTTP and SOCKS5 proxies, chosen by the same rules as in Go, and so in kubectl.

mod connector;
mod rules;

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;

pub use self::connector::{Connector, Stream};
pub use self::rules::Proxies;
use crate::Invalid;

/// One proxy server.
#[derive(Clone)]
pub struct Proxy {
    /// The scheme, the host and the port.
    origin: Uri,
    login: Option<Login>,
}

#[derive(Clone)]
struct Login {
    user: String,
    password: String,
}

impl FromStr for Proxy {
    type Err = Invalid;

    /// The error does not quote the URL, which may hold a password.
    fn from_str(url: &str) -> Result<Self, Invalid> {
        let invalid =
            || Invalid("a proxy's URL is http://, https:// or socks5://, a host, and perhaps a port".to_owned());
        let (scheme, rest) = url.split_once("://").ok_or_else(invalid)?;
        let (scheme, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => ("http", 80),
            "https" => ("https", 443),
            "socks5" | "socks5h" => ("socks5", 1080),
            _ => return Err(invalid()),
        };
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let (login, address) =
            authority.rsplit_once('@').map_or((None, authority), |(login, rest)| (Some(login), rest));
        let address: http::uri::Authority = address.parse().map_err(|_| invalid())?;
        // Otherwise a password that holds a `/` would make the user's name pass for the host.
        let has_bad_port = address.port().is_none() && address.as_str().trim_end_matches(':') != address.host();
        if has_bad_port || rest[authority.len()..].contains('@') {
            return Err(invalid());
        }
        let origin = format!("{scheme}://{}:{}", address.host(), address.port_u16().unwrap_or(default_port));
        Ok(Self { origin: origin.parse().map_err(|_| invalid())?, login: login.map(Login::decode) })
    }
}

impl Login {
    fn decode(text: &str) -> Self {
        let (user, password) = text.split_once(':').unwrap_or((text, ""));
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        Self { user: decoded(user), password: decoded(password) }
    }
}

impl Proxy {
    /// The proxy's URL, with its user and password. It must not be shown.
    pub fn secret_url(&self) -> String {
        let encoded =
            |part: &str| percent_encoding::utf8_percent_encode(part, percent_encoding::NON_ALPHANUMERIC).to_string();
        let login = self.login.as_ref().map(|login| format!("{}:{}@", encoded(&login.user), encoded(&login.password)));
        self.origin.to_string().replacen("://", &format!("://{}", login.unwrap_or_default()), 1)
    }

    fn is_socks(&self) -> bool {
        self.origin.scheme_str() == Some("socks5")
    }

    /// Whether requests for `target` are sent to the proxy itself, and not through a tunnel.
    fn forwards(&self, target: &Uri) -> bool {
        !self.is_socks() && target.scheme_str() == Some("http")
    }

    fn authorization(&self) -> Option<HeaderValue> {
        let Login { user, password } = self.login.as_ref()?;
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}

fn port_of(target: &Uri) -> u16 {
    target.port_u16().unwrap_or(if target.scheme_str() == Some("http") { 80 } else { 443 })
}
