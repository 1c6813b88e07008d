//! The real network as a [`Transport`].
//!
//! `User-Agent` is `kubehook/VERSION`, unless the plugin sets that header.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderValue, Request, Response, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kubehook_cluster::USER_AGENT;
use kubehook_cluster::bounded::{self, MAX_CREDENTIALS_BYTES};
use kubehook_cluster::proxy::{Connector, Proxies};
use kubehook_cluster::text::root_cause;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use super::resolver::Resolver;
use super::{MAX_BODY_BYTES, Transport};

struct Pool {
    client: Client<HttpsConnector<Connector<HttpConnector<Resolver>>>, Full<Bytes>>,
    proxies: Proxies,
}

/// HTTP/1.1, plain or over TLS, through the environment's proxies.
///
/// The default trusts the system's roots, and reads them at its first request.
#[derive(Default)]
pub struct Network {
    roots: Option<RootCertStore>,
    resolver: Resolver,
    /// `None` stands for the environment's.
    proxies: Option<Proxies>,
    pool: OnceLock<Result<Pool, String>>,
}

impl Network {
    /// Trusts the certificates in a PEM file, and no others.
    pub fn trusting(file: &Path) -> Result<Self, String> {
        let unusable =
            |problem: &dyn std::fmt::Display| format!("cannot use {} as `http.ca`: {problem}", file.display());
        let mut roots = RootCertStore::empty();
        for certificate in certificates_in(file).map_err(|problem| unusable(&problem))? {
            roots.add(certificate).map_err(|error| unusable(&error))?;
        }
        Ok(Self { roots: Some(roots), ..Self::default() })
    }

    /// For the user's own requests, whose host name may lead to a loopback or link-local address.
    pub fn unrestricted() -> Self {
        Self { resolver: Resolver { allows_local: true, ..Resolver::default() }, ..Self::default() }
    }

    fn build_pool(&self) -> Result<Pool, String> {
        let roots = self.roots.clone().unwrap_or_else(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            roots
        });
        #[expect(deprecated, reason = "kube uses ring too, and one provider is enough")]
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let tls = tls.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
        let tls = tls.with_root_certificates(roots).with_no_client_auth();
        let proxies = self.proxies.clone().unwrap_or_else(Proxies::from_environment);
        let direct = Connector::tcp(HttpConnector::new_with_resolver(self.resolver));
        let tcp = Connector::new(direct, proxies.clone(), tls.clone());
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
        Ok(Pool {
            client: Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector),
            proxies,
        })
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        let Pool { client, proxies } = self.pool.get_or_init(|| self.build_pool()).as_ref()?;
        request.headers_mut().entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
        if let Some(authorization) = proxies.header_for(request.uri()) {
            request.headers_mut().insert(header::PROXY_AUTHORIZATION, authorization);
        }
        let response = client.request(request.map(Full::new)).await.map_err(|error| root_cause(&error))?;
        let (head, body) = response.into_parts();
        match Limited::new(body, MAX_BODY_BYTES).collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(format!("the response is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20))
            }
            Err(error) => Err(root_cause(&*error)),
        }
    }
}

/// Reads the certificates in a PEM file. A file with none is an error.
pub fn certificates_in(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem = bounded::read_file(file, MAX_CREDENTIALS_BYTES).map_err(|error| error.to_string())?;
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem).collect();
    let found = found.map_err(|error| error.to_string())?;
    if found.is_empty() { Err("it holds no PEM certificate".to_owned()) } else { Ok(found) }
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;
    use std::net::{Ipv4Addr, TcpListener};

    use super::*;

    #[tokio::test]
    async fn a_public_name_that_resolves_to_loopback_gets_no_connection() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let resolver = Resolver { lookup: |_| Ok(vec![Ipv4Addr::LOCALHOST.into()]), ..Resolver::default() };
        let url = format!("http://hooks.example.com:{}/", listener.local_addr().unwrap().port());
        let request = Request::get(url).body(Bytes::new()).unwrap();
        let network = Network { resolver, proxies: Some(Proxies::default()), ..Network::default() };
        let refusal = network.send(request).await.unwrap_err();
        assert!(refusal.starts_with("hooks.example.com resolves to 127.0.0.1"), "{refusal}");
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}
