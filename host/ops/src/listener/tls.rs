//! The listener's certificate, which is read again when its files change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use kubehook_capabilities::http::certificates_in;
use kubehook_cluster::bounded::{self, MAX_CREDENTIALS_BYTES};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ConfigBuilder, ServerConfig, WantsVerifier};
use tokio_rustls::TlsAcceptor;
use tracing::warn;

use super::error::ListenError;

/// The PEM files that a listener serves TLS with.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The certificate, and after it any intermediate ones.
    pub certificate: PathBuf,
    /// The certificate's private key.
    pub key: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
struct ModifiedTimes {
    certificate: Option<SystemTime>,
    key: Option<SystemTime>,
}

pub struct ReloadingTls {
    files: TlsFiles,
    modified: ModifiedTimes,
    acceptor: TlsAcceptor,
}

impl ReloadingTls {
    pub fn open(files: TlsFiles) -> Result<Self, ListenError> {
        Ok(Self { modified: files.modified(), acceptor: files.read()?, files })
    }

    /// Reads the files again if they have changed. While they are invalid, as in the middle of a renewal, the last good
    /// certificate stays in use.
    pub fn acceptor(&mut self) -> TlsAcceptor {
        let modified = self.files.modified();
        if std::mem::replace(&mut self.modified, modified) != modified {
            match self.files.read() {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(error) => warn!("{error}\nthe last good certificate stays"),
            }
        }
        self.acceptor.clone()
    }
}

impl TlsFiles {
    fn modified(&self) -> ModifiedTimes {
        let modified = |path: &PathBuf| path.metadata().and_then(|metadata| metadata.modified()).ok();
        ModifiedTimes { certificate: modified(&self.certificate), key: modified(&self.key) }
    }

    fn read(&self) -> Result<TlsAcceptor, ListenError> {
        let unusable = |path: &PathBuf, problem: String| ListenError::Tls { path: path.clone(), problem };
        let chain = certificates_in(&self.certificate).map_err(|problem| unusable(&self.certificate, problem))?;
        // The PEM parser's error is left out, since it can quote a line of the key.
        let key = bounded::read_file(&self.key, MAX_CREDENTIALS_BYTES)
            .map_err(|error| unusable(&self.key, error.to_string()))?;
        let key = PrivateKeyDer::from_pem_slice(&key)
            .map_err(|_| unusable(&self.key, "it holds no PEM private key".to_owned()))?;
        let config = tls_builder().and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
        Ok(Arc::new(config.map_err(|error| unusable(&self.key, error.to_string()))?).into())
    }
}

/// The start of each listener's TLS configuration.
pub fn tls_builder() -> Result<ConfigBuilder<ServerConfig, WantsVerifier>, rustls::Error> {
    ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions()
}

#[expect(deprecated, reason = "kube uses ring too, and one provider is enough")]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
