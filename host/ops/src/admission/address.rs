//! How the API server reaches the host, and the path of each webhook.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use kubehook_capabilities::Phase;
use serde_json::{Value, json};

/// How the API server reaches the admission listener.
#[derive(Clone, Debug)]
pub enum WebhookAddress {
    /// An HTTPS URL.
    Url(Uri),
    /// A Service in the cluster.
    Service {
        /// The Service's namespace.
        namespace: String,
        /// The Service's name.
        name: String,
        /// The Service's port.
        port: u16,
    },
}

impl WebhookAddress {
    /// Reads a URL by the API server's rules.
    pub fn parse_url(text: &str) -> Result<Self, &'static str> {
        let url: Uri = text.parse().map_err(|_| "it is not a URL, such as https://127.0.0.1:9443")?;
        if url.scheme_str() != Some("https") || url.host().is_none_or(str::is_empty) {
            return Err("the API server calls only https URLs, such as https://127.0.0.1:9443");
        }
        if text.contains(['@', '?', '#']) {
            return Err("a webhook's URL has no user, query or fragment");
        }
        Ok(Self::Url(url))
    }

    /// The name or the IP address that the certificate must have.
    pub(super) fn server_name(&self) -> String {
        match self {
            Self::Url(url) => url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
            Self::Service { namespace, name, .. } => format!("{name}.{namespace}.svc"),
        }
    }

    pub(super) fn client_config(&self, path: &WebhookPath<'_>, ca_bundle: &str) -> Value {
        let ca_bundle = BASE64_STANDARD.encode(ca_bundle);
        match self {
            Self::Url(_) => json!({"url": format!("{self}{path}"), "caBundle": ca_bundle}),
            Self::Service { namespace, name, port } => {
                let service = json!({"namespace": namespace, "name": name, "port": port, "path": path.to_string()});
                json!({"service": service, "caBundle": ca_bundle})
            }
        }
    }
}

impl fmt::Display for WebhookAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => f.write_str(url.to_string().trim_end_matches('/')),
            Self::Service { namespace, name, port } => write!(f, "Service {namespace}/{name}:{port}"),
        }
    }
}

/// `/TOKEN/PHASE/PLUGIN`. Each part is a DNS label, as a Service's path requires.
pub struct WebhookPath<'a> {
    pub token: &'a str,
    pub phase: Phase,
    /// The id of the plugin's endpoint.
    pub plugin: &'a str,
}

impl<'a> WebhookPath<'a> {
    /// Reads the end of a path or a URL, which may start with a proxy's prefix.
    pub fn parse(path: &'a str) -> Option<Self> {
        let mut parts = path.rsplit('/');
        let (plugin, phase, token) = (parts.next()?, parts.next()?, parts.next()?);
        Some(Self { token, phase: Phase::ALL.into_iter().find(|known| known.as_str() == phase)?, plugin })
    }

    /// The path of an entry of a configuration's `webhooks`.
    pub fn of(webhook: &'a Value) -> Option<Self> {
        let client = &webhook["clientConfig"];
        Self::parse(client["url"].as_str().or_else(|| client["service"]["path"].as_str())?)
    }
}

impl fmt::Display for WebhookPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}/{}/{}", self.token, self.phase.as_str(), self.plugin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_its_prefix_and_one_that_the_api_server_would_refuse_is_an_error() {
        let address = WebhookAddress::parse_url("https://[::1]:9443/hooks/").unwrap();
        assert_eq!(address.server_name(), "::1");
        let config = address.client_config(&WebhookPath { token: "abc", phase: Phase::Mutate, plugin: "p" }, "");
        assert_eq!(config["url"], "https://[::1]:9443/hooks/abc/mutate/p");
        assert_eq!(WebhookPath::of(&json!({"clientConfig": config})).unwrap().token, "abc");
        for bad in ["http://a", "a:1", "https://", "https://u@a", "https://a/?b", "https://a/#b"] {
            assert!(WebhookAddress::parse_url(bad).is_err(), "{bad}");
        }
    }
}
