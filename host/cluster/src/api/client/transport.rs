//! Builds the HTTP client for one profile and one set of TLS files.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, header};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tower::{BoxError, ServiceBuilder};

use super::credentials::{self, TlsFiles};
use super::kubeconfig::Profile;
use super::tls;
use crate::USER_AGENT;
use crate::proxy::{Connector, Proxies};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const WRITE_TIMEOUT: Duration = Duration::from_secs(295);

/// To kubectl, a `server` with no scheme is plain HTTP.
pub fn server_url(server: &str) -> Result<Uri, String> {
    let url = if server.contains("://") { server.parse() } else { format!("http://{server}").parse::<Uri>() };
    let url = url.ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    url.ok_or_else(|| "`server` is not a URL such as https://HOST:PORT".to_owned())
}

pub fn build(profile: &Profile, url: &Uri, proxies: &Proxies, files: &TlsFiles) -> Result<kube::Client, String> {
    let mut config = kube::Config::new(url.clone());
    config.accept_invalid_certs = profile.cluster.insecure_skip_tls_verify.unwrap_or(false);
    let tls = tls::client_config(&config, files)?;
    let tcp = Connector::new(Connector::tcp(HttpConnector::new()), proxies.clone(), tls.clone());
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = profile.cluster.tls_server_name.clone() {
        let name = name.try_into().map_err(|_| "`tls-server-name` is not a host name or an address")?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    // There is no timeout on reading, since informers have their own deadline for a silent connection.
    let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(tcp));
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector.set_write_timeout(Some(WRITE_TIMEOUT));
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector);

    // kube renews the token of the `oidc` provider, which is the only provider that kubectl still has.
    config.auth_info.auth_provider = match &profile.user.auth_provider {
        Some(provider) if provider.name != "oidc" => {
            return Err(format!("the `auth-provider` {} no longer exists in kubectl; use `exec`", provider.name));
        }
        provider => provider.clone().filter(|_| !credentials::has_authorization(&profile.user)),
    };
    let proxy_authorization = proxies.header_for(url);
    let add_headers = move |mut request: Request<Body>| {
        request.headers_mut().insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        request.headers_mut().extend(proxy_authorization.clone().map(|value| (header::PROXY_AUTHORIZATION, value)));
        request
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().map_err(|error| error.to_string())?)
        .map_request(add_headers)
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, &profile.namespace))
}

/// The headers for `as` and its details.
pub fn impersonation(user: &AuthInfo) -> Result<HeaderMap, String> {
    let of_kind = |kind: &str, value| (format!("impersonate-{kind}"), value);
    let extra = user.impersonate_user_extra.iter().flatten().flat_map(|(key, values)| {
        values.iter().map(move |value| of_kind(&format!("extra-{}", utf8_percent_encode(key, NON_ALPHANUMERIC)), value))
    });
    let headers = (user.impersonate.iter().map(|name| of_kind("user", name)))
        .chain(user.impersonate_uid.iter().map(|uid| of_kind("uid", uid)))
        .chain(user.impersonate_groups.iter().flatten().map(|group| of_kind("group", group)))
        .chain(extra);
    let header = |(name, value): (String, &String)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::from_bytes(value.as_bytes()).ok()?))
    };
    let headers: Option<HeaderMap> = headers.map(header).collect();
    headers.ok_or_else(|| "`as`, or one of its details, holds a control character".to_owned())
}
