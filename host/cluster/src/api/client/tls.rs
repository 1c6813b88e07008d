//! Verifies the server and presents a client certificate as Go does, where that differs from rustls.
//!
//! Go trusts a server's own certificate if that is listed, checks the authority's certificate too, and presents a
//! version 1 certificate.

use std::sync::Arc;

use kube::client::ConfigExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::prelude::{FromDer, X509Certificate, X509Version};

use super::credentials::TlsFiles;

/// `config` says whether to verify at all. Without authorities, kube has the system verify the server.
pub fn client_config(config: &kube::Config, files: &TlsFiles) -> Result<ClientConfig, String> {
    let mut config = config.clone();
    let is_plain = config.cluster_url.scheme_str() == Some("http");
    if config.accept_invalid_certs && files.authorities.is_some() {
        return Err("keep either `insecure-skip-tls-verify` or the certificate authority".to_owned());
    }
    // An empty list keeps kube from loading the system's authorities, which a container may lack.
    if is_plain || config.accept_invalid_certs || files.authorities.is_some() {
        config.root_cert = Some(Vec::new());
    }
    let mut tls = config.rustls_client_config().map_err(|error| error.to_string())?;
    let provider = Arc::clone(tls.crypto_provider());
    if let Some(pem) = &files.authorities {
        let trusted = certificates(pem);
        if trusted.is_empty() {
            return Err("the certificate authority holds no PEM certificate".to_owned());
        }
        let verifier = Verifier { trusted, algorithms: provider.signature_verification_algorithms };
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    if let (Some(certificate), Some(key)) = (&files.certificate, &files.key) {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity(certificate, key, &provider)?));
    }
    Ok(tls)
}

/// The certificates in a PEM text. A block that cannot be read is left out.
pub fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().filter(|der| X509Certificate::from_der(der).is_ok()).collect()
}

fn identity(certificate: &[u8], key: &[u8], provider: &CryptoProvider) -> Result<CertifiedKey, &'static str> {
    let chain = certificates(certificate);
    let leaf = chain.first().and_then(|der| X509Certificate::from_der(der).ok());
    let (_, leaf) = leaf.ok_or("the client certificate holds no PEM certificate")?;
    let key =
        PrivateKeyDer::from_pem_slice(key).map_err(|_| "the client key holds no PEM key that is not encrypted")?;
    let key = provider.key_provider.load_private_key(key);
    let key = key.map_err(|_| "the client key is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")?;
    if key.public_key().is_some_and(|public| public.as_ref() != leaf.public_key().raw) {
        return Err("the client key does not belong to the client certificate");
    }
    Ok(CertifiedKey::new(chain, key))
}

#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn check_issuer(
        &self,
        authority: &CertificateDer<'static>,
        server: &ParsedCertificate<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        let parsed = parse(authority)?;
        let constraints = parsed.basic_constraints().map_err(|_| CertificateError::BadEncoding)?;
        let is_authority = constraints.as_ref().map_or(parsed.version() == X509Version::V1, |found| found.value.ca);
        let may_sign = parsed.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()));
        if !is_authority || !may_sign {
            return Err(CertificateError::UnknownIssuer.into());
        }
        let longest = constraints.and_then(|found| found.value.path_len_constraint).map_or(usize::MAX, |n| n as usize);
        let intermediates = &intermediates[..intermediates.len().min(longest)];
        let mut roots = RootCertStore::empty();
        roots.add(authority.clone()).map_err(|_| CertificateError::UnknownIssuer)?;
        verify_server_cert_signed_by_trust_anchor(server, &roots, intermediates, now, self.algorithms.all)?;
        check_dates_and_purpose(&parsed, now)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let server = ParsedCertificate::try_from(end_entity)?;
        if self.trusted.iter().any(|trusted| trusted.as_ref() == end_entity.as_ref()) {
            check_dates_and_purpose(&parse(end_entity)?, now)?;
        } else {
            let unknown = Err(CertificateError::UnknownIssuer.into());
            let results =
                self.trusted.iter().map(|authority| self.check_issuer(authority, &server, intermediates, now));
            // A success counts first, and then an error that says more than an unknown issuer.
            results.min_by_key(|result| (result.is_err(), *result == unknown)).unwrap_or(unknown)?;
        }
        verify_server_name(&server, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    Ok(X509Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?.1)
}

fn check_dates_and_purpose(certificate: &X509Certificate<'_>, now: UnixTime) -> Result<(), Error> {
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    let purposes = certificate.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    let problem = match certificate.validity() {
        validity if now < validity.not_before.timestamp() => CertificateError::NotValidYet,
        validity if now > validity.not_after.timestamp() => CertificateError::Expired,
        _ if purposes.is_some_and(|found| !found.value.server_auth && !found.value.any) => {
            CertificateError::InvalidPurpose
        }
        _ => return Ok(()),
    };
    Err(problem.into())
}
