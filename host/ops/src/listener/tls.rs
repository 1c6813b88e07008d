//! The listener's certificate, which is read again when its files change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use kubehook_capabilities::http::certificates_in;
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tokio_rustls::TlsAcceptor;
use tracing::warn;

use super::ListenError;

/// Two PEM files.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The certificate, and after it any intermediate ones.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

pub struct Tls {
    files: TlsFiles,
    modified: [Option<SystemTime>; 2],
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn open(files: TlsFiles) -> Result<Self, ListenError> {
        Ok(Self { modified: files.modified(), acceptor: files.read()?, files })
    }

    /// While the files are broken, as they are between the writes of a renewal, the last good pair serves.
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
    fn modified(&self) -> [Option<SystemTime>; 2] {
        [&self.certificate, &self.key].map(|path| path.metadata().and_then(|metadata| metadata.modified()).ok())
    }

    fn read(&self) -> Result<TlsAcceptor, ListenError> {
        let unusable = |path: &PathBuf, problem: String| ListenError::Tls { path: path.clone(), problem };
        let chain = certificates_in(&self.certificate).map_err(|problem| unusable(&self.certificate, problem))?;
        // A PEM error can quote a line of the file.
        let key = std::fs::read(&self.key).map_err(|error| unusable(&self.key, error.to_string()))?;
        let key = PrivateKeyDer::from_pem_slice(&key)
            .map_err(|_| unusable(&self.key, "it holds no PEM private key".to_owned()))?;
        #[expect(deprecated, reason = "kube uses ring too, and one provider is enough")]
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = config
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
        Ok(Arc::new(config.map_err(|error| unusable(&self.key, error.to_string()))?).into())
    }
}
